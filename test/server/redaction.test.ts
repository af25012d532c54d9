import { expect, test } from 'vitest'
import { redactText } from '../../src/common/redact-text.ts'
import { redactErrors, redactSpans } from '../../src/server/redaction.ts'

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
  ['https://h/x?key=abc&sig=d%2Bf&page=2', 'https://h/x?key=[redacted]&sig=[redacted]&page=2'],
  ['/x?a=1&amp;sig=abc', '/x?a=1&amp;sig=[redacted]'],
  ['"/x?a=1\\u0026key=abc"', '"/x?a=1\\u0026key=[redacted]"'],
  ['next=%2Fx%3Fkey%3Dabc', 'next=%2Fx%3Fkey%3D[redacted]'],
  [`/api/f?code=${filler}`, '/api/f?code=[redacted]'],
  ['?X-Amz-Signature=ab12&X-Amz-Expires=60', '?X-Amz-Signature=[redacted]&X-Amz-Expires=60'],
  ['SignedHeaders=host, Signature=ab12', 'SignedHeaders=host, Signature=[redacted]'],
  ['Stripe-Signature: t=1,v1=ab12', 'Stripe-Signature: [redacted]'],
  ['AccountName=a;AccountKey=ab+1==;x', 'AccountName=a;AccountKey=[redacted];x'],
  ['curl -u bob:hunter2 https://h', 'curl -u bob:[redacted] https://h'],
  ["curl --user 'bob:two words' -v", "curl --user 'bob:[redacted]' -v"],
  ['psql --password hunter2 --db-password "two words"', 'psql --password [redacted] --db-password "[redacted]"'],
  ["{ password: 'two words', n: 1 }", "{ password: '[redacted]', n: 1 }"],
  ["'secret' => 'two words'", "'secret' => '[redacted]'"],
  ['{"password":"a \\"b\\" c"}', '{"password":"[redacted]"}'],
  ['"{\\"password\\":\\"two words\\"}"', '"{\\"password\\":\\"[redacted]\\"}"'],
  ['password: three plain words, user: bob', 'password: [redacted], user: bob'],
  ['DB_PASS=hunter2 node app', 'DB_PASS=[redacted] node app'],
  ['redis://:p@ss@localhost:6379/0', 'redis://:[redacted]@localhost:6379/0'],
  ['sent Basic dXNlcjpwYXNzd29yZA==', 'sent Basic [redacted]'],
  ['Authorization: ApiKey abc', 'Authorization: ApiKey [redacted]'],
  ['https://hooks.slack.com/services/T0/B0/abc failed', 'https://hooks.slack.com/services/[redacted] failed'],
])('hides what is in %j', (text, shown) => {
  expect(redact(text)).toBe(shown)
  // An error is redacted when it is filed, and again when it is listed.
  expect([redactText(text), redactText(shown)]).toEqual([shown, shown])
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
  'Basic authentication failed',
  'duplicate key=7, sort_key=a, /x?monkey=1&code=404',
  'invalid signature: expected 2 arguments',
  'docker run -u 1000:1000 app',
  'login --password --verbose',
  'at run (file:///app/node_modules/@scope/pkg/index.js:10:5)',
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

test.each([
  'a',
  'a@',
  '4',
  '4242 ',
  'eyJ',
  'eyJa-',
  '://a:',
  'a.',
  '?key',
  '&code=a',
  ' -u a',
  ' -u "',
  '--a-',
  'token="',
  "token='\\",
  'password:  ',
  'Basic aaaaaaaaaaaa',
])('gets through a megabyte of %j', (unit) => {
  expect(typeof redact(unit.repeat(1_000_000 / unit.length))).toBe('string')
})

test("covers a run's error and the whole of each compensation's, and leaves its values alone", () => {
  const runWith = (secret) => ({
    input: 'token=abc',
    error: `token=${secret}`,
    compensations: [{ error: { class: 'fatal', message: `token=${secret}`, details: { token: secret } } }, {}],
  })
  expect(redactErrors(runWith('abc'))).toEqual(runWith('[redacted]'))
})
