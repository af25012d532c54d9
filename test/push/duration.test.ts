import { expect, test } from 'vitest'
import { RetryableError } from '../../src/sdk/index.ts'
import { MINUTE, range, SECOND } from '../engine/nodes.ts'
import { engineWithHost, silent } from './engine.ts'
import { chain, gauge } from './workflows.ts'

const LIMIT = { maxDurationMs: 100 * SECOND }

test('a long run goes on in further calls, each within maxDurationMs', async () => {
  const engine = engineWithHost()
  const durations = []
  await engine.push([chain(7, () => engine.call(30 * SECOND))], LIMIT)
  engine.host.standIn = ({ at }, pass) => pass().finally(() => durations.push((engine.now() - at) / SECOND))
  const id = await engine.start('chain')
  await engine.advance(210 * SECOND)
  expect((await engine.run(id)).status).toBe('succeeded')
  expect(durations).toEqual([90, 90, 30])
})

test.each([
  { name: 'an at_most_once body, early', afterSeconds: 10, options: { effect: 'at_most_once' }, calls: 1 },
  { name: 'an at_most_once body, later', afterSeconds: 11, options: { effect: 'at_most_once' }, calls: 2 },
  {
    name: 'one whose timeout fits',
    afterSeconds: 40,
    options: { effect: 'at_most_once', stepTimeoutMs: MINUTE },
    calls: 1,
  },
  { name: 'a body whose timeout does not fit', afterSeconds: 41, options: { stepTimeoutMs: MINUTE }, calls: 2 },
  { name: 'a body whose timeout fits no call', afterSeconds: 41, options: { stepTimeoutMs: 60 * MINUTE }, calls: 2 },
  { name: 'any other body', afterSeconds: 41, options: {}, calls: 1 },
])('$name, after $afterSeconds s of 100, begins in call $calls', async ({ afterSeconds, options, calls }) => {
  const engine = engineWithHost()
  const begunIn = []
  const flow = chain(1, () => engine.call(afterSeconds * SECOND))
  await engine.push(
    [flow.step('late', (ctx) => begunIn.push([engine.host.stepCalls().length, ctx.attempt]), options)],
    LIMIT,
  )
  await engine.start('chain')
  await engine.advance(afterSeconds * SECOND)
  expect(begunIn).toEqual([[calls, 0]])
})

test('a body that outlasts maxDurationMs fails, and is told why', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1, silent)], LIMIT)
  const id = await engine.start('chain')
  await engine.advance(101 * SECOND)
  expect(await engine.run(id)).toMatchObject({ status: 'failed', error: expect.stringContaining('maxDurationMs') })
  expect(await engine.endpoint()).toMatchObject({ status: 'ok', calls_in_flight: 0 })
})

test('a step of ten minutes finishes', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1, () => engine.call(10 * MINUTE))], { maxDurationMs: 14 * MINUTE })
  const id = await engine.start('chain')
  await engine.advance(10 * MINUTE)
  expect((await engine.run(id)).status).toBe('succeeded')
  expect(engine.host.stepCalls()).toHaveLength(1)
})

test.each([
  { maxStepsPerCall: 24, calls: 3 },
  { maxStepsPerCall: undefined, calls: 1 },
])('with maxStepsPerCall $maxStepsPerCall, 49 steps take $calls calls', async ({ maxStepsPerCall, calls }) => {
  const engine = engineWithHost()
  await engine.push([chain(49)], { maxStepsPerCall })
  const id = await engine.start('chain')
  await engine.advance(SECOND)
  expect((await engine.run(id)).status).toBe('succeeded')
  expect(engine.host.stepCalls()).toHaveLength(calls)
})

test("a body that finds the call's subrequests used up by those before it runs again in another call", async () => {
  const engine = engineWithHost()
  const made = new Map()
  function callOut() {
    const call = engine.host.stepCalls().length
    if (made.set(call, (made.get(call) ?? 0) + 1).get(call) > 3) throw new Error('Too many subrequests.')
  }
  await engine.push([chain(5, callOut)])
  const id = await engine.start('chain')
  await engine.advance(MINUTE)
  expect([(await engine.run(id)).status, [...made.values()]]).toEqual(['succeeded', [4, 2]])
})

test('once its caller has gone, a Worker is kept for the body that is running, and takes no more', async () => {
  const engine = engineWithHost()
  const kept = []
  const hangUp = new AbortController()
  await engine.push([chain(3, () => engine.call(SECOND))])
  engine.host.standIn = ({ url, init }) => {
    engine.host.standIn = undefined
    const context = { waitUntil: (work) => kept.push(engine.watch(work)) }
    return engine.host.handler(new Request(url, { ...init, signal: hangUp.signal }), {}, context)
  }
  await engine.start('chain')
  const began = engine.now()
  hangUp.abort()
  await engine.advance(3 * SECOND)
  expect(kept).toMatchObject([{ done: true, at: began + SECOND }])
  expect(engine.host.stepCalls()).toHaveLength(2)
})

test.each([
  { name: 'after a slow one', before: 0, first: 20 },
  { name: 'as the first of a body that began late', before: 20, first: 0 },
])('an at_most_once step from code, $name, waits for the next call', async ({ before, first }) => {
  const engine = engineWithHost()
  const begunIn = []
  const flow = chain(1, () => engine.call(before * SECOND)).step('body', async (ctx) => {
    if (first) await ctx.step('slow', () => engine.call(first * SECOND))
    await ctx.step('pay', () => begunIn.push(engine.host.stepCalls().length), { effect: 'at_most_once' })
  })
  await engine.push([flow], LIMIT)
  const id = await engine.start('chain')
  await engine.advance(21 * SECOND)
  expect([(await engine.run(id)).status, begunIn]).toEqual(['succeeded', [2]])
})

test('steps from code keep to the concurrency, and go on in further calls', async () => {
  const engine = engineWithHost()
  const { counts, body } = gauge(() => engine.call(2 * SECOND))
  await engine.push([chain(1, (ctx) => Promise.all(range(60).map((index) => ctx.step(`s${index}`, body))))], {
    ...LIMIT,
    maxStepsPerCall: 24,
  })
  const id = await engine.start('chain')
  await engine.advance(30 * SECOND)
  expect([(await engine.run(id)).status, counts]).toMatchObject(['succeeded', { most: 5, begun: 60 }])
  expect(engine.host.stepCalls()).toHaveLength(3)
})

test('more steps from code than one call may run back off together, and their body waits with them', async () => {
  const engine = engineWithHost()
  const work = ({ attempt }) => attempt || Promise.reject(new RetryableError('not yet'))
  const retry = { maxAttempts: 2, initialMs: 20 * SECOND }
  let passes = 0
  const body = (ctx) => ++passes > 20 || Promise.all(range(60).map((index) => ctx.step(`s${index}`, work, { retry })))
  await engine.push([chain(1, body)], { maxStepsPerCall: 24 })
  const id = await engine.start('chain')
  await engine.advance(10 * SECOND)
  expect([(await engine.run(id)).status, passes]).toEqual(['running', 3])
  await engine.advance(30 * SECOND)
  expect((await engine.run(id)).status).toBe('succeeded')
  expect(passes).toBeLessThan(20)
})
