import { workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test } from 'vitest'
import { range, SECOND } from '../engine/nodes.ts'
import { SECRET } from '../push/loopback.ts'
import { refusal } from '../runs/driver.ts'
import { engineWithReceiver, expectSigned, status } from './engine.ts'

const SLACK_URL = 'https://hooks.slack.com/services/T0/B0/PRIVATE'
const ON = ['run.failed']

test.each([
  { field: 'on', fields: { on: [] } },
  { field: 'on[0]', fields: { on: ['run.faild'] } },
  { field: 'url', fields: { url: undefined } },
  { field: 'url', fields: { url: 'PRIVATE' } },
  { field: 'url', fields: { url: 'http://receiver.test/PRIVATE' } },
  { field: 'url', fields: { url: 'https://ann:PRIVATE@receiver.test/' } },
  { field: 'secret', fields: { secret: undefined } },
  { field: 'secret', fields: { secret: 'PRIVATE' } },
  { field: 'unclaimed_after_ms', fields: { unclaimed_after_ms: 9_999 } },
])('$fields is refused, and nothing is stored', async ({ field, fields }) => {
  const engine = engineWithReceiver()
  const answer = await refusal(engine.alert(ON, fields))
  expect(answer).toMatchObject({ http: 400, field })
  expect(answer.message).not.toContain('PRIVATE')
  expect(await engine.get('/alerts')).toEqual({ alerts: [] })
  expect(engine.holders('')).toEqual([])
})

test('a project has up to 20 alerts, and one that is deleted takes its messages along', async () => {
  const engine = engineWithReceiver()
  engine.receiver.answer = status(500)
  for (const index of range(19)) await engine.alert(['run.succeeded'], {}, `a${index}`)
  await engine.alert(ON)
  expect(await refusal(engine.alert(ON, {}, 'more'))).toMatchObject({ http: 409 })
  await engine.failRun()
  await engine.advance(SECOND / 2)
  await engine.delete('/alerts/ops')
  expect(await refusal(engine.deliveries())).toMatchObject({ http: 404 })
  await engine.alert(ON)
  await engine.advance(10 * SECOND)
  expect([engine.receiver.calls.length, await engine.deliveries()]).toEqual([1, []])
})

test('an edit keeps the address and the secret, and a test says how the receiver answered', async () => {
  const engine = engineWithReceiver()
  await engine.alert(ON, { url: 'https://receiver.test/a?key=PRIVATE' })
  const edited = await engine.put('/alerts/ops', { on: ['run.timed_out'] })
  expect(edited).toMatchObject({ on: ['run.timed_out'], url: 'https://receiver.test/a?[redacted]', format: 'json' })
  expect(await engine.post('/alerts/ops/test', {})).toMatchObject({
    status: 'delivered',
    message: { type: 'alert.test' },
  })
  expect(engine.receiver.calls[0].url).toBe('https://receiver.test/a?key=PRIVATE')
  expectSigned(engine.receiver.calls[0])
  engine.receiver.answer = status(404)
  expect(await engine.post('/alerts/ops/test', {})).toMatchObject({ failure: 'The receiver answered HTTP 404.' })
  await engine.advance(60 * SECOND)
  expect(await engine.deliveries()).toMatchObject([{ status: 'given_up', tries: 1 }, { status: 'delivered' }])
})

test("no answer shows a secret or a Slack address, even when the runtime's error quotes it", async () => {
  const engine = engineWithReceiver()
  engine.receiver.answer = ({ url }) => Promise.reject(new Error(`cannot load ${url}`))
  const answers = [
    await engine.alert(ON, { url: SLACK_URL }),
    await engine.post('/alerts/ops/test', {}),
    await engine.alert(ON, { url: SLACK_URL, format: 'json' }, 'as-json'),
    await engine.alert(ON, { url: 'https://chat.test/hooks/PRIVATE', format: 'slack' }, 'elsewhere'),
    await refusal(engine.put('/alerts/elsewhere', { on: ON, format: 'json' })),
    await engine.put('/alerts/elsewhere', { on: ON }),
    await engine.get('/alerts'),
    await engine.deliveries(),
  ]
  expect(answers[0]).toMatchObject({ format: 'slack', url: 'https://hooks.slack.com/[redacted]' })
  expect(JSON.stringify(answers)).not.toMatch(/PRIVATE|whsec/)
})

test("in Slack, users' text stays text, and the only markup is a link to the run", async () => {
  const engine = engineWithReceiver()
  await engine.put('/alerts/ops', { on: ON, url: SLACK_URL })
  const id = await engine.failRun(`<!channel> <https://other.test|here> *bold* ${'&'.repeat(2_000)}`)
  await engine.advance(SECOND)
  const [{ message }] = engine.receiver.calls
  const texts = message.blocks.flatMap(({ text, elements }) => elements ?? text)
  expect(texts.filter(({ type }) => type !== 'plain_text')).toEqual([
    { type: 'mrkdwn', text: `<http://engine.test/_stepward/#/runs/${id}?project=default|${id}>`, verbatim: true },
  ])
  for (const { text } of [message, ...texts.filter(({ type }) => type === 'plain_text')]) {
    expect(text).not.toMatch(/[<>]/)
    expect(text.length).toBeLessThanOrEqual(3_000)
  }
  expect(message).toMatchObject({ mrkdwn: false, text: expect.stringContaining('&lt;!channel&gt;') })
})

test("the test kit hands messages to the user's own receiver", async () => {
  const charge = workflow({ id: 'charge' }).step('pay', () => Promise.reject(new Error('card declined')))
  const engine = await createTestEngine({ workflows: [charge], worker: { onStepFailure() {} } })
  const url = 'https://example.com/alerts'
  const messages = engine.receive(url, async (request) => {
    await new Promise((resolve) => setTimeout(resolve, 20))
    return new Response(null, { status: request.headers.has('webhook-signature') ? 204 : 401 })
  })
  await engine.client.alerts.put('on-call', { on: ['run.failed'], url, secret: SECRET })
  await engine.client.runs.start(charge)
  await engine.advance(60_000)
  expect(messages).toMatchObject([{ type: 'run.failed', data: { error: expect.stringContaining('card declined') } }])
  expect((await engine.client.alerts.deliveries('on-call')).deliveries).toMatchObject([{ status: 'delivered' }])
})
