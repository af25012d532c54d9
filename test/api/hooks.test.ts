import { createHmac, randomUUID } from 'node:crypto'
import { sign as signAsGitHub } from '@octokit/webhooks-methods'
import { isValidSlackRequest } from '@slack/bolt/dist/receivers/verify-request.js'
import { Webhook } from 'standardwebhooks'
import Stripe from 'stripe'
import { afterAll, describe, expect, test } from 'vitest'
import { startTestEngine } from '../support/engine.ts'
import { echo, waiting } from './fixtures.ts'

const SECRET = `whsec_${Buffer.from('the secret that the tests share').toString('base64')}`
const OTHER_SECRET = `whsec_${Buffer.from('some other secret').toString('base64')}`
const FORM = { 'content-type': 'application/x-www-form-urlencoded' }

/** The headers that each sender would put on `body`. */
const SENDERS = {
  standard_webhooks: ({ body, secret, id, seconds }) => ({
    'webhook-id': id,
    'webhook-timestamp': `${seconds}`,
    'webhook-signature': new Webhook(secret).sign(id, new Date(seconds * 1000), body),
  }),
  stripe: ({ body, secret, seconds }) => ({
    'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload: body, secret, timestamp: seconds }),
  }),
  github: async ({ body, secret, id }) => ({
    'x-github-delivery': id,
    'x-hub-signature-256': await signAsGitHub(secret, body),
  }),
  slack({ body, secret, seconds }) {
    // Slack's package only verifies, so it vouches for the signature made here.
    const signature = `v0=${createHmac('sha256', secret).update(`v0:${seconds}:${body}`).digest('hex')}`
    const headers = { 'x-slack-signature': signature, 'x-slack-request-timestamp': seconds }
    expect(isValidSlackRequest({ signingSecret: secret, body, headers, nowMilliseconds: seconds * 1000 })).toBe(true)
    return headers
  },
  token: ({ secret, id }) => ({ 'x-sender-key': secret, 'idempotency-key': id }),
}

const engine = await startTestEngine()
await engine.api.post('/definitions', echo('echo'))
await engine.api.post('/definitions', waiting('order'))
const input_schema = { properties: { age: { type: 'number', maximum: 150 } }, additionalProperties: false }
await engine.api.post('/definitions', { id: 'typed', body: { steps: [], input_schema } })
afterAll(() => engine.stop())

async function post(path, body, headers = {}) {
  const response = await fetch(engine.url + path, { method: 'POST', headers, body })
  const text = await response.text()
  return { status: response.status, body: text && JSON.parse(text) }
}

async function hookFor(scheme, action) {
  const hook = await engine.api.put(`/hooks/${randomUUID()}`, { verify: { scheme, secret: SECRET }, ...action })
  const headersFor = (body, { secret = SECRET, id = randomUUID(), age = 0 } = {}) =>
    SENDERS[scheme]({ body, secret, id, seconds: Math.floor(Date.now() / 1000) - age })
  const deliver = async (body, options = {}) =>
    post(hook.path, body, { ...(await headersFor(body, options)), ...options.headers })
  return { ...hook, headersFor, deliver }
}

const outputOf = async (runId) => (await engine.api.get(`/runs/${runId}/result?wait_ms=30000`)).output
const toEvent = { event: 'paid', key: '${body.order}' }
const toRun = { start: { definition_id: 'echo' } }

describe.each(Object.keys(SENDERS))('%s', (scheme) => {
  // Odd spacing and non-ASCII text, which a check of anything but the raw bytes would get wrong.
  const bodyOf = (id) => `{ "id":"${id}",\r\n "event_id": "${id}", "order": "№ ${id}" }`

  test('a delivery ends the wait, and its redelivery is a duplicate', async () => {
    const { deliver } = await hookFor(scheme, toEvent)
    const id = randomUUID()
    const { run_id } = await engine.api.post('/runs', { definition_id: 'order', input: { order: `№ ${id}` } })
    expect((await deliver(bodyOf(id), { id })).body.event_id).toBe(id)
    expect(await outputOf(run_id)).toEqual(JSON.parse(bodyOf(id)))
    expect((await deliver(bodyOf(id), { id })).body.outcome).toBe('duplicate')
  })

  test('a delivery starts one run, however often it comes', async () => {
    const { deliver } = await hookFor(scheme, toRun)
    const id = randomUUID()
    const first = await deliver(bodyOf(id), { id })
    expect(await outputOf(first.body.run_id)).toEqual(JSON.parse(bodyOf(id)))
    expect(await deliver(bodyOf(id), { id })).toEqual(first)
    const reworded = bodyOf(id).replace('{', '{"pending_webhooks":2,')
    expect(await deliver(reworded, { id })).toEqual({ status: 200, body: { outcome: 'duplicate' } })
  })

  test('a delivery that is unsigned, forged, altered or stale is a 401 and stores nothing', async () => {
    const { path, deliver, headersFor } = await hookFor(scheme, toEvent)
    const id = randomUUID()
    const body = bodyOf(id)
    const refused = [await post(path, body), await deliver(body, { id, secret: OTHER_SECRET })]
    if (scheme !== 'token') refused.push(await post(path, `${body} `, await headersFor(body, { id })))
    if (scheme !== 'token' && scheme !== 'github') {
      refused.push(await deliver(body, { id, age: 400 }), await deliver(body, { id, age: -400 }))
    }
    expect(refused.map(({ status }) => status)).toEqual(refused.map(() => 401))
    expect((await deliver(body, { id, age: 200 })).body.outcome).toBe('parked')
  })

  test('during a rotation both secrets pass, and neither is shown', async () => {
    const verify = { scheme, secret: OTHER_SECRET, previous_secret: SECRET }
    const { deliver, ...hook } = await hookFor(scheme, {
      verify,
      start: { definition_id: 'echo', input: '${headers}' },
    })
    const answers = await Promise.all(
      [SECRET, OTHER_SECRET, 'whsec_dGhpcmQ='].map((secret) => deliver('{}', { secret })),
    )
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 401])
    expect(hook.verify).toEqual({ scheme, rotating: true })
    const shown = [hook, await outputOf(answers[0].body.run_id), await engine.api.get('/hooks')]
    expect(JSON.stringify(shown)).not.toContain('whsec_')
  })

  test('neither the secret nor a signature can be read back', async () => {
    const hook = await hookFor(scheme, { start: { definition_id: 'echo', input: '${headers}' } })
    const headers = { cookie: 'private', authorization: 'Basic private', 'x-kind': 'push' }
    const seen = await outputOf((await hook.deliver('{}', { headers })).body.run_id)
    expect(seen['x-kind']).toBe('push')
    const shown = JSON.stringify([
      seen,
      hook,
      await engine.api.get('/hooks'),
      await engine.api.get(`/hooks/${hook.name}`),
    ])
    expect(shown).not.toMatch(new RegExp(`signature|private|${SECRET.slice(6, 30)}`))
  })
})

test.each([
  ['stripe', 'stripe-signature', (old, fresh) => `${fresh.split(',')[0]},${old.split(',')[1]},${fresh.split(',')[1]}`],
  ['standard_webhooks', 'webhook-signature', (old, fresh) => `${old} ${fresh}`],
])('%s may sign with an old secret beside the new one', async (scheme, name, join) => {
  const { path, headersFor } = await hookFor(scheme, toRun)
  const [old, fresh] = [headersFor('{}', { secret: OTHER_SECRET }), headersFor('{}')]
  expect((await post(path, '{}', { ...fresh, [name]: join(old[name], fresh[name]) })).status).toBe(200)
})

test('a token may come in the URL, beside parameters of the sender, or as a bearer', async () => {
  const { path } = await hookFor('token', toRun)
  expect((await post(`${path}?source=crm&token=${encodeURIComponent(SECRET)}`, '{}')).status).toBe(200)
  expect((await post(path, '{}', { authorization: `Bearer ${SECRET}` })).status).toBe(200)
  expect((await post(`${path}?token=`, '{}', { authorization: `Bearer ${engine.key}` })).status).toBe(401)
})

test("Slack's URL check is answered whatever the hook's guard says, but only when signed", async () => {
  const { path, deliver } = await hookFor('slack', { ...toEvent, when: { path: 'body.order', op: 'exists' } })
  const body = JSON.stringify({ type: 'url_verification', challenge: 'say this back' })
  expect(await deliver(body)).toEqual({ status: 200, body: { challenge: 'say this back' } })
  expect((await post(path, body)).status).toBe(401)
})

test.each([
  ['command=%2Fship&text=caf%C3%A9+now&tag=a&tag=b', { command: '/ship', text: 'café now', tag: ['a', 'b'] }],
  [`payload=${encodeURIComponent('{"type":"block_actions"}')}`, { type: 'block_actions' }],
  [`payload=${encodeURIComponent('{"type":"view_submission"}')}`, { type: 'view_submission' }],
])("Slack's form %s is used, and gets an empty 200", async (body, expected) => {
  const order = randomUUID()
  const { deliver } = await hookFor('slack', { event: 'paid', key: order })
  const { run_id } = await engine.api.post('/runs', { definition_id: 'order', input: { order } })
  expect(await deliver(body, { headers: FORM })).toEqual({ status: 200, body: '' })
  expect(await outputOf(run_id)).toEqual(expected)
})

test("a sender's test of the URL is answered, and the hook does not act on it", async () => {
  // Acting on one would show as an unusable delivery.
  const hooks = await Promise.all(['github', 'stripe', 'slack'].map((scheme) => hookFor(scheme, toEvent)))
  const [github, stripe, slack] = hooks
  const [ignored, empty] = [{ outcome: 'ignored' }, ''].map((body) => ({ status: 200, body }))
  expect(await github.deliver('{"zen":"?"}', { headers: { 'x-github-event': 'ping' } })).toEqual(ignored)
  expect(await stripe.deliver('{"type":"v2.core.event_destination.ping"}')).toEqual(ignored)
  expect(await slack.deliver('ssl_check=1&token=t', { headers: FORM })).toEqual(empty)
  expect(await post(slack.path, 'ssl_check=1&order=unsigned', FORM)).toEqual(empty)
  expect((await post(slack.path, 'order=unsigned', FORM)).status).toBe(401)
  for (const { name } of hooks) expect(await engine.api.get(`/hooks/${name}`)).not.toHaveProperty('unusable')
})

test('numbers that JSON would change reach the key and the payload as text', async () => {
  const { deliver } = await hookFor('github', toEvent)
  const order = '712345678901234567'
  const { run_id } = await engine.api.post('/runs', { definition_id: 'order', input: { order } })
  await deliver(`{"order":${order},"lines":[{"wei":1.000000000000000001,"price":19.99}]}`)
  expect(await outputOf(run_id)).toEqual({ order, lines: [{ wei: '1.000000000000000001', price: 19.99 }] })
})

test.each([
  ['github', `payload=${encodeURIComponent('{"ref":"main"}')}`, { ref: 'main' }],
  ['token', '\ufeff{"sent":"by curl -d"}', { sent: 'by curl -d' }],
])('%s: the form %s', async (scheme, body, expected) => {
  const { deliver } = await hookFor(scheme, toRun)
  expect(await outputOf((await deliver(body, { headers: FORM })).body.run_id)).toEqual(expected)
})

test('a guard filters on headers, and templates fill in the start', async () => {
  const { deliver } = await hookFor('github', {
    when: { path: 'headers.x-github-event', op: 'eq', value: 'push' },
    start: {
      definition_id: 'echo',
      input: { ref: '${body.ref}' },
      correlation: { user_id: '${body.sender.id}', release: '${body.release}' },
    },
  })
  const body = '{"ref":"main","sender":{"id":42}}'
  const as = (event) => deliver(body, { headers: { 'x-github-event': event } })
  expect(await as('ping')).toEqual({ status: 200, body: { outcome: 'ignored' } })
  const { run_id } = (await as('push')).body
  const run = await engine.api.get(`/runs/${run_id}/result`)
  expect([run.input, run.correlation]).toEqual([{ ref: 'main' }, { project: 'default', run_id, user_id: '42' }])
})

test.each([
  [undefined, ''],
  ['${body.data}', '{"other":1}'],
])('the input %s is {} for the body %j', async (input, body) => {
  const { deliver } = await hookFor('token', { start: { definition_id: 'echo', input } })
  expect(await outputOf((await deliver(body)).body.run_id)).toEqual({})
})

test('two hooks that get the same delivery each start a run', async () => {
  const start = async () => (await (await hookFor('stripe', toRun)).deliver('{"id":"evt_shared"}')).body.run_id
  expect(new Set([await start(), await start(), undefined]).size).toBe(3)
})

const toTyped = { start: { definition_id: 'typed' } }

test.each([
  ['a template with no value', toEvent, '{"name":"Ada"}', '${body.order} is missing'],
  ['a key that is an object', toEvent, '{"order":{"name":"Ada"}}', 'The key is an object'],
  ['text that fails the schema', toTyped, '{"age":"Ada \\"L\\""}', 'input.age must be a number, but is "…".'],
  ['a number that fails the schema', toTyped, '{"age":1815.5}', 'input.age must be at most 150, but is a number.'],
  ['an unknown field', toTyped, '{"Ada Lovelace":1}', 'input["…"] is not a known field'],
  ['a missing definition', { start: { definition_id: 'gone' } }, '{}', 'Project "default" has no definition "gone"'],
  ['a definition that the body names', { start: { definition_id: '${body.a}' } }, '{"a":"Ada"}', 'no definition "…"'],
  ['broken JSON', toEvent, '{"order": Ada}', 'not valid JSON.'],
  ['deep nesting', toEvent, `${'['.repeat(101)}${']'.repeat(101)}`, 'nested deeper'],
  ['a body over 4 MiB', toRun, `"${'Ada '.repeat(2 ** 20)}"`, 'body is 4194306 bytes'],
])('%s is answered 200 and recorded without its data', async (_, action, body, reason) => {
  const { name, deliver } = await hookFor('github', action)
  const message = expect.stringContaining(reason)
  expect(await deliver(body, { id: 'd1' })).toEqual({ status: 200, body: { outcome: 'unusable', message } })
  const hook = await engine.api.get(`/hooks/${name}`)
  expect(hook.unusable).toEqual([{ at: expect.any(String), delivery_id: 'd1', message }])
  expect(hook.unusable[0].message).not.toMatch(/Ada|1815/)
  expect((await engine.api.get('/hooks')).hooks).toContainEqual(hook)
})

test('a hook lists its last 20 unusable deliveries once each, until it is deleted', async () => {
  const { name, deliver } = await hookFor('github', toEvent)
  const ids = Array.from({ length: 22 }, (_, index) => `d${index}`)
  for (const id of [...ids, 'd21']) await deliver('{}', { id })
  await deliver('{}', { secret: OTHER_SECRET })
  const listedAfterPut = async () => {
    await engine.api.put(`/hooks/${name}`, { verify: { scheme: 'github', secret: SECRET }, ...toRun })
    return (await engine.api.get(`/hooks/${name}`)).unusable?.map(({ delivery_id }) => delivery_id)
  }
  expect(await listedAfterPut()).toEqual(ids.slice(2).reverse())
  await engine.api.delete(`/hooks/${name}`)
  expect(await listedAfterPut()).toBeUndefined()
})

test('a new secret, and then a deletion, hold from the next delivery on', async () => {
  const { name, deliver } = await hookFor('github', toRun)
  expect((await deliver('{}')).status).toBe(200)
  await engine.api.put(`/hooks/${name}`, { verify: { scheme: 'github', secret: OTHER_SECRET }, ...toRun })
  expect([(await deliver('{}')).status, (await deliver('{}', { secret: OTHER_SECRET })).status]).toEqual([401, 200])
  await engine.api.delete(`/hooks/${name}`)
  expect((await deliver('{}', { secret: OTHER_SECRET })).status).toBe(404)
})

test.each([
  [{ event: 'paid' }, 'key'],
  [{ ...toEvent, ...toRun }, 'event'],
  [{ ...toEvent, key: '${input.order}' }, 'key'],
  [{ start: { definition_id: 'echo', input: { a: '${bdy.a}' } } }, 'start.input.a'],
  [{ ...toEvent, when: { path: 'body.a', op: 'matches', value: '(' } }, 'when.value'],
  [{ ...toEvent, when: { all: [] } }, 'when.all'],
  [{ ...toEvent, verify: { scheme: 'paypal', secret: 'private' } }, 'verify.scheme'],
  [{ ...toEvent, verify: { scheme: 'standard_webhooks', secret: 'private!' } }, 'verify.secret'],
  [{ ...toEvent, verify: { scheme: 'github', secret: 'private\n' } }, 'verify.secret'],
  [{ ...toEvent, verify: { scheme: 'github', secret: 's', previous_secret: 'private\n' } }, 'verify.previous_secret'],
  [{ ...toEvent, user_id: '${input.user}' }, 'user_id'],
  [{ ...toRun, user_id: '${body.user}' }, 'user_id'],
])('the hook %j is refused', async (fields, field) => {
  const hook = { verify: { scheme: 'token', secret: 'private' }, ...fields }
  const { status, body } = await engine.api.request('PUT', '/hooks/refused', hook)
  expect([status, body.field]).toEqual([400, field])
  expect(body.message).not.toContain('private')
})
