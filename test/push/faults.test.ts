import { expect, test } from 'vitest'
import { MINUTE, range, SECOND } from '../engine/nodes.ts'
import { doubled, inTurn, lost, once, replyLost } from '../runs/engine.ts'
import { down, engineWithHost, page, redirect, silent } from './engine.ts'
import { chain, gauge } from './workflows.ts'

const ONCE = { effect: 'at_most_once' }
const HOUR = 60 * MINUTE

const journalKinds = async (engine, id) => (await engine.journal(id)).map(({ kind }) => kind)

test.each([
  { name: 'down', standIn: down, says: 'could not be reached, or hung up: connection refused' },
  { name: 'silent', standIn: silent, says: 'did not come for its steps within 30 s' },
  { name: 'redirecting', standIn: redirect, says: 'a redirect (HTTP 308)' },
  { name: 'answering HTML', standIn: page(200), says: 'HTTP 200 with an HTML page' },
  { name: 'answering 503', standIn: page(503), says: 'HTTP 503' },
  { name: 'answering without end', standIn: () => new Response('x'.repeat(300_000)), says: 'with more than' },
  {
    name: 'answering as if it had worked',
    standIn: ({ message }) => Response.json({ digest: Object.keys(message.versions)[0] }),
    says: 'answered but took no step',
  },
])('an endpoint that is $name costs no attempt, is not hammered, and is waited out', async ({ standIn, says }) => {
  const engine = engineWithHost()
  const { counts, body } = gauge(() => {})
  await engine.push([chain(1, body, { ...ONCE, stepTimeoutMs: SECOND })])
  engine.host.standIn = standIn
  const ids = await inTurn(range(20), () => engine.start('chain'))
  await engine.advance(MINUTE)
  const before = engine.host.calls.length
  await engine.advance(HOUR)
  expect(engine.host.calls.length - before).toBeLessThan(70)
  expect(engine.host.calls.filter(({ signal }) => !signal.aborted).length).toBeLessThanOrEqual(1)
  const { failure } = await engine.endpoint()
  expect(failure.message).toContain(says)
  expect((await engine.detail(ids[0])).run.waiting_on).toMatchObject({
    reason: 'worker',
    endpoint: 'app',
    message: expect.stringContaining(says),
    until: failure.retry_at,
  })

  engine.host.standIn = undefined
  await engine.advance(91 * SECOND)
  expect(new Set(await engine.statuses(ids))).toEqual(new Set(['succeeded']))
  expect(counts.begun).toBe(20)
  expect(await journalKinds(engine, ids[0])).not.toContain('step_requeued')
  expect(await engine.endpoint()).toMatchObject({ status: 'ok', calls_in_flight: 0 })
})

test('the backoff outlasts the memory of the objects, and ends with the work', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1)])
  engine.host.standIn = down
  const id = await engine.start('chain')
  for (const _ of range(600)) {
    await engine.advance(SECOND)
    engine.restart()
  }
  expect(engine.host.stepCalls().length).toBeLessThan(25)
  await engine.control(id, 'cancel')
  await engine.advance(2 * MINUTE)
  expect(engine.busy()).toEqual([])
})

test('a cold start does not count against a step timeout, and brings no second call', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1, () => engine.call(500), { stepTimeoutMs: SECOND })])
  engine.host.standIn = (_, pass) => engine.call(20 * SECOND).then(pass)
  const ids = await inTurn(range(2), () => engine.start('chain'))
  await engine.advance(21 * SECOND)
  expect(await engine.statuses(ids)).toEqual(['succeeded', 'succeeded'])
  expect(engine.host.stepCalls()).toHaveLength(2)
})

test.each([
  { effect: 'at_least_once', status: 'succeeded', begun: 2 },
  { effect: 'at_most_once', status: 'failed', begun: 1 },
])('a host that is killed in an $effect body: the run has $status', async ({ effect, status, begun }) => {
  const engine = engineWithHost()
  const { counts, body } = gauge(() => engine.call(5 * SECOND))
  let firsts = 0
  await engine.push([chain(1, () => ++firsts).step('second', body, { effect })])
  const id = await engine.start('chain')
  await engine.advance(SECOND)
  engine.host.kill()
  await engine.advance(4 * MINUTE)
  expect([(await engine.run(id)).status, firsts, counts.begun]).toEqual([status, 1, begun])
  expect(engine.busy()).toEqual([])
})

test('a host that dies in every body is given few steps to die in', async () => {
  const engine = engineWithHost()
  const { counts, body } = gauge(() => engine.call(10).then(engine.host.kill))
  await engine.push([chain(1, body)])
  await engine.start('chain')
  await engine.advance(100)
  await inTurn(range(100), () => engine.start('chain'))
  await engine.advance(MINUTE)
  expect(counts.begun).toBeLessThan(15)
})

test('a handler whose connection a proxy has cut finishes its steps, and keeps its slot meanwhile', async () => {
  const engine = engineWithHost()
  const { counts, body } = gauge(() => engine.call(3 * MINUTE))
  await engine.push([chain(1, body, ONCE)], { maxDurationMs: 5 * MINUTE }, { max_concurrency: 1 })
  engine.host.standIn = (_, pass) => Promise.race([pass(), engine.call(29 * SECOND).then(page(504))])
  const ids = await inTurn(range(2), () => engine.start('chain'))
  await engine.advance(8 * MINUTE)
  expect(await engine.statuses(ids)).toEqual(['succeeded', 'succeeded'])
  expect(counts).toMatchObject({ most: 1, begun: 2 })
})

test('a handler that cannot reach the engine says so', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1)])
  engine.host.wayBack = down
  const id = await engine.start('chain')
  await engine.advance(10 * SECOND)
  expect((await engine.run(id)).waiting_on.message).toMatch(/could not work with the engine.*STEPWARD_PUBLIC_URL/)
})

const MESSAGES = [
  'Queue.offer',
  'Endpoint.notify',
  'Catalog.planChecks',
  'Queue.pull',
  'Relay.post',
  'Endpoint.permit',
  'Endpoint.admit',
  'Run.exchange',
  'Queue.settle',
]

test.each(
  MESSAGES.flatMap((target) => Object.entries({ lost, replyLost, doubled }).map((fault) => [target, ...fault])),
)('a run loses nothing when %s is %s', async (target, _, fault) => {
  const engine = engineWithHost()
  const { counts, body } = gauge(() => engine.call(100))
  await engine.push([chain(2, body, ONCE)])
  await engine.advance(6 * MINUTE)
  await engine.post('/sweep')
  engine.intercept(target, once(fault))
  const id = await engine.start('chain')
  await engine.advance(5 * SECOND)
  expect([(await engine.run(id)).status, counts.begun]).toEqual(['succeeded', 2])
  await engine.advance(MINUTE)
  expect(engine.busy()).toEqual([])
})

test.each(range(8).flatMap((nth) => ['reset_before', 'reset_after'].map((side) => ({ nth, side }))))(
  'a run loses nothing with a $side commit $nth of its Queue and Endpoint',
  async ({ nth, side }) => {
    const engine = engineWithHost()
    const { counts, body } = gauge(() => engine.call(100))
    await engine.push([chain(2, body, ONCE)])
    let commits = 0
    engine.world.faults.commit = ({ kind }) =>
      ['Queue', 'Endpoint'].includes(kind) && commits++ === nth ? side : undefined
    const ids = await inTurn(range(2), () => engine.start('chain'))
    await engine.advance(2 * MINUTE)
    expect(commits).toBeGreaterThan(nth)
    expect([await engine.statuses(ids), counts.begun]).toEqual([['succeeded', 'succeeded'], 4])
    expect(engine.busy()).toEqual([])
  },
)

test('the sweep repairs a lost alarm, and stops looking once the endpoint is idle', async () => {
  const engine = engineWithHost()
  const sweepLater = () => engine.advance(6 * MINUTE).then(() => engine.costOf(() => engine.post('/sweep')))
  await engine.push([chain(1)])
  await sweepLater()
  engine.world.faults.alarm = (object, fire) => (object.kind === 'Endpoint' ? object.dropAlarm() : fire())
  const id = await engine.start('chain')
  engine.restart()
  await sweepLater()
  engine.world.faults.alarm = undefined
  engine.restart()
  expect(engine.host.stepCalls()).toEqual([])
  await sweepLater()
  expect((await engine.run(id)).status).toBe('succeeded')
  await sweepLater()
  expect((await sweepLater()).requests).toBe(1)
})

test('a run can be started and read while its Endpoint object does not answer', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1)])
  await engine.advance(MINUTE)
  engine.world.faults.carry = ({ to }, deliver) => (to.kind === 'Endpoint' ? silent() : deliver())
  expect((await engine.run(await engine.start('chain'))).waiting_on.reason).toBe('worker')
})
