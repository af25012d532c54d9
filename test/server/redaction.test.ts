import { expect, test } from 'vitest'
import { redactSpans } from '../../src/server/redaction.ts'

const span = {
  span_id: '4242424242424242',
  name: 'call',
  kind: 'model',
  status: 'ok',
  start_time: '2027-01-01T00:00:00Z',
}
const redact = (input) => redactSpans([{ ...span, input }])[0].input
const filler = 'a1B2'.repeat(9)
const pem = (edge) => `-----${edge} RSA PRIVATE KEY-----`

test.each([
  ['write to ada.l+x@mail.example.co.uk.', 'write to [redacted].'],
  ['zoë@example.com', '[redacted]'],
  ['card 4242424242424242.', 'card [redacted].'],
  ['4111 1111 1111 1111 12/29', '[redacted] 12/29'],
  ['5555-5555-5555-4444', '[redacted]'],
  ['3782 822463 10005', '[redacted]'],
  [`key sk-ant-${filler} failed`, 'key [redacted] failed'],
  [`sk_live_${filler} ghp_${filler} xoxb-${filler} AIza${filler}`, '[redacted] [redacted] [redacted] [redacted]'],
  [`AKIA${'A'.repeat(16)}`, '[redacted]'],
  [`eyJ${filler}.${filler}.${filler}`, '[redacted]'],
  ['Authorization: Bearer abc123.def', 'Authorization: Bearer [redacted]'],
  ['Authorization: Basic dXNlcjpwYXNz', 'Authorization: Basic [redacted]'],
  ['Cookie: a=1; b=2\nHost: x', 'Cookie: [redacted]\nHost: x'],
  ['postgres://app:hunter2@localhost/db', 'postgres://app:[redacted]@localhost/db'],
  ['/v1?api_key=abc&page=2', '/v1?api_key=[redacted]&page=2'],
  ['{"password":"two words","n":1}', '{"password":"[redacted]","n":1}'],
  [`a ${pem('BEGIN')}\nMIIB\n${pem('END')} b`, 'a [redacted] b'],
])('hides what is in %j', (text, shown) => {
  expect(redact(text)).toBe(shown)
})

test.each([
  '4242424242424241',
  '1798761600002',
  '20270102081841',
  '0.4242424242424242',
  '42424242-4242-4242-4242-424242424242',
  'order_4242424242424242',
  '2027-01-02T08:18:41.000Z',
  'hono@4.1.0',
  'task-management-for-everyone',
  'the bearer instrument',
  'input_tokens: 812, max_tokens=100',
])('leaves %j alone', (text) => {
  expect(redact(text)).toBe(text)
})

test.each(['password', 'apiKey', 'X-Api-Key', 'Authorization', 'client_secret', 'refresh_token', 'credentials'])(
  'hides whatever is named %s, at any depth',
  (name) => {
    expect(redact([{ a: { [name]: { b: 'c' } } }, [name, 'v']])).toEqual([
      { a: { [name]: '[redacted]' } },
      [name, '[redacted]'],
    ])
  },
)

test('leaves ids, times and token counts alone', () => {
  const input = { order_id: '4242424242424242', at: 1798761600002, max_tokens: 5, time_to_first_token: 3, key: 'k-1' }
  const whole = { ...span, input, usage: { model: 'm', input_tokens: 812 }, output: null }
  expect(redactSpans([whole])).toEqual([whole])
})

test('covers the name, attributes, output and error, and changes only its copy', () => {
  const given = {
    ...span,
    name: 'mail a@example.com',
    attributes: { pan: 4242424242424242 },
    output: ['a@example.com'],
    error: { message: 'token=abc' },
  }
  const before = structuredClone(given)
  expect(redactSpans([given])).toEqual([
    {
      ...span,
      name: 'mail [redacted]',
      attributes: { pan: '[redacted]' },
      output: ['[redacted]'],
      error: { message: 'token=[redacted]' },
    },
  ])
  expect(given).toEqual(before)
})

test('hides keys without merging them, and keeps __proto__ as data', () => {
  const input = JSON.parse('{"a@example.com":1,"b@example.com":2,"__proto__":{"n":3}}')
  expect(JSON.stringify(redact(input))).toBe('{"[redacted] 0":1,"[redacted] 1":2,"__proto__":{"n":3}}')
})

test.each(['a', 'a@', '4', '4242 ', 'eyJ', 'eyJa-', '://a:', 'a.'])('gets through a megabyte of %j', (unit) => {
  expect(typeof redact(unit.repeat(1_000_000 / unit.length))).toBe('string')
})
