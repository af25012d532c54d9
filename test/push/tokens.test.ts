import { Webhook } from 'standardwebhooks'
import { expect, test } from 'vitest'
import { readToken, signToken } from '../../src/common/token.ts'
import { workflow } from '../../src/sdk/index.ts'
import { MINUTE, SECOND } from '../engine/nodes.ts'
import { engineWithHost, SECRET, silent, URL_OF_APP } from './engine.ts'
import { chain, gauge } from './workflows.ts'

const OTHER_SECRET = btoa('another secret, just as long')

/** A call that has been sent and has reached no handler. */
async function heldCall(flow = chain(1), options = {}) {
  const engine = engineWithHost()
  await engine.push([flow], options)
  engine.host.standIn = silent
  const id = await engine.start(flow.id)
  const [call] = engine.host.stepCalls()
  const { token } = call.message.callback
  const claim = (fields = {}, bearer = token) =>
    engine.as(bearer, 'POST', '/steps/claim', { worker_id: 'w', run_id: id, request_id: 'first', max: 9, ...fields })
  const report = (items, fields = {}) => engine.as(token, 'POST', '/steps/report', { worker_id: 'w', items, ...fields })
  async function deliver(init, handler = engine.host.handler) {
    const answer = engine.watch(handler(new Request(URL_OF_APP, init)))
    await engine.advance(SECOND)
    return answer.answer.status
  }
  return { engine, id, call, token, claim, report, deliver }
}

const withHeaders = (init, headers) => ({ ...init, headers: { ...init.headers, ...headers } })

function signed({ init, at }, secret, offsetMs = 0) {
  const time = new Date(at + offsetMs)
  return withHeaders(init, {
    'webhook-timestamp': String(Math.floor(time.getTime() / 1000)),
    'webhook-signature': new Webhook(secret).sign(init.headers['webhook-id'], time, init.body),
  })
}

test.each([
  { name: 'signed by the library', change: (call) => signed(call, SECRET), status: 200 },
  { name: 'unsigned', change: ({ init }) => ({ ...init, headers: {} }), status: 401 },
  { name: 'signed with another secret', change: (call) => signed(call, OTHER_SECRET), status: 401 },
  { name: 'signed long ago', change: (call) => signed(call, SECRET, -6 * MINUTE), status: 401 },
  { name: 'given another id', change: ({ init }) => withHeaders(init, { 'webhook-id': 'msg_1' }), status: 401 },
  {
    name: 'altered',
    change: ({ init }) => ({ ...init, body: init.body.replace('engine.test', 'other.test') }),
    status: 401,
  },
  { name: 'too long', change: ({ init }) => ({ ...init, body: ' '.repeat(70_000) }), status: 400 },
  { name: 'a GET', change: () => ({}), status: 400 },
])('a call that is $name is answered $status', async ({ change, status }) => {
  const { counts, body } = gauge(() => {})
  const { call, deliver } = await heldCall(chain(1, body))
  expect([await deliver(change(call)), counts.begun]).toEqual([status, Number(status === 200)])
})

test('a handler takes either of two secrets', async () => {
  const { call, deliver } = await heldCall(chain(1), { secret: [OTHER_SECRET, undefined, SECRET] })
  expect(await deliver(call.init)).toBe(200)
})

test.each([
  { name: 'while the call is open', before: () => {} },
  { name: 'after the engine has restarted', before: (engine) => engine.restart() },
])('a replay to another instance $name runs nothing, though a step is ready', async ({ before }) => {
  const { counts, body } = gauge(silent)
  const flow = workflow({ id: 'two' }).parallel('both', (b) => b.step('a', body).step('b', body))
  const { engine, call, deliver } = await heldCall(flow, { concurrency: 1 })
  engine.host.handler(new Request(URL_OF_APP, call.init))
  await engine.advance(SECOND)
  before(engine)
  expect(await deliver(call.init, engine.host.startHandler([flow], { concurrency: 1 }))).toBe(502)
  expect(counts.begun).toBe(1)
})

test('a token claims once, and a repeat of that request gets the same leases', async () => {
  const { claim } = await heldCall()
  const first = await claim()
  expect(first.leases).toHaveLength(1)
  expect(await claim()).toEqual(first)
  for (const request_id of ['second', undefined]) expect((await claim({ request_id })).http).toBe(409)
})

test("a token reaches only its run and the endpoint's pools", async () => {
  const flow = workflow({ id: 'two' }).parallel('both', (b) => b.step('a', () => 1).remote('b', { pool: 'payments' }))
  const { engine, claim } = await heldCall(flow)
  for (const fields of [
    { run_id: await engine.start('two') },
    { run_id: undefined },
    { project: 'other' },
    { pools: ['payments'] },
  ]) {
    expect((await claim(fields)).http).toBe(403)
  }
  expect((await claim({ pools: ['payments', 'default'] })).leases.map(({ step_id }) => step_id)).toEqual(['a'])
})

test('a token reports only on the leases that it was given, and takes none by way of a report', async () => {
  const { engine, id, report } = await heldCall(
    workflow({ id: 'two' }).parallel('both', (b) => b.step('a', () => 1).step('b', () => 1)),
  )
  const { lease_id } = await engine.lease({ run_id: id })
  const items = [lease_id, `${lease_id}.${'0'.repeat(32)}`].map((lease_id) => ({ lease_id, type: 'complete' }))
  expect(await report(items, { take: { [id]: 5 } })).toMatchObject({
    answers: [{ error: 'not_found' }, { error: 'not_found' }],
    leases: [],
  })
})

test("one call's lease is nothing to another call", async () => {
  const { engine, claim } = await heldCall()
  const [{ lease_id }] = (await claim()).leases
  await engine.start('chain')
  const { token } = engine.host.stepCalls()[1].message.callback
  const { answers } = await engine.as(token, 'POST', '/steps/report', {
    worker_id: 'w',
    items: [{ lease_id, type: 'complete' }],
  })
  expect(answers).toMatchObject([{ error: 'not_found' }])
})

test('a token opens no other route', async () => {
  const { engine, id, token, claim } = await heldCall()
  const [{ lease_id }] = (await claim()).leases
  const routes = [`GET /runs/${id}`, 'GET /endpoints', 'POST /runs', 'POST /keys', `POST /steps/${lease_id}/complete`]
  for (const route of routes) expect((await engine.as(token, ...route.split(' '))).http, route).toBe(403)
})

test("a token expires, and one made with the endpoint's secret is refused", async () => {
  const { engine, token, claim, report } = await heldCall()
  expect((await claim({}, signToken(SECRET, readToken(token).claims))).http).toBe(401)
  await engine.advance(31 * SECOND)
  expect((await claim()).http).toBe(409)
  await engine.advance(17 * MINUTE)
  expect(await report([])).toMatchObject({ http: 401, message: expect.stringContaining('expired') })
})

test("a token cannot reach another worker's lease as a step from code, or read its news", async () => {
  const flow = workflow({ id: 'two' }).parallel('both', (b) => b.step('a', () => 1).step('b', () => 1))
  const { engine, id, token, claim, report } = await heldCall(flow)
  const theirs = (await engine.lease({ run_id: id })).lease_id
  const [{ lease_id }] = (await claim()).leases
  const step = { name: 'a', after: 0, lease_id: theirs }
  expect((await report([{ lease_id, type: 'complete', step }])).answers).toMatchObject([{ error: 'not_found' }])
  const statusOfNews = async (lease) => (await engine.as(token, 'POST', `/steps/${lease}/news`, { after: 0 })).http
  expect([await statusOfNews(lease_id), await statusOfNews(theirs)]).toEqual([200, 404])
})
