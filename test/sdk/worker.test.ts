import { setTimeout } from 'node:timers/promises'
import { Client, Worker, workflow } from 'stepward'
import { expect, onTestFinished, test, vi } from 'vitest'
import { MAX_BATCH_BYTES } from '../../src/common/limits.ts'
import { systemRuntime } from '../../src/sdk/runtime.ts'
import { spawnEngine } from '../support/engine-process.ts'
import { aborted, eventually, losingFirst, serve, useEngine } from './harness.ts'

const connect = useEngine()

function chain(length, body, options = {}) {
  const steps = workflow({ id: 'chain' })
  for (let index = 0; index < length; index++) steps.step(`s${index}`, body, options)
  return steps
}

const fanOut = (body) =>
  workflow({ id: 'fan_out' }).foreach('each', { over: 'input', maxItems: 10_000 }, (each) => each.step('item', body))

const range = (length) => Array.from({ length }, (_, index) => index)

test.each([
  ['at_least_once', ['complete']],
  ['at_most_once', ['started', 'complete']],
])('an %s step costs these round trips: %j', async (effect, trips) => {
  const { client, calls, reports } = connect()
  const steps = chain(10, () => 1, { effect })
  await serve(client, steps)
  await client.runs.startAndWait(steps)
  expect(reports().map(({ items }) => items.map(({ type }) => type).join())).toEqual(range(10).flatMap(() => trips))
  expect(calls.filter(({ path }) => path === '/steps/claim')).toHaveLength(2)
})

test('a fan-out fills every slot and no more, and its results share reports', async () => {
  const { client, reports } = connect()
  const full = Promise.withResolvers()
  let [running, most] = [0, 0]
  const wide = fanOut(async () => {
    most = Math.max(most, ++running)
    if (running === 150) full.resolve()
    await full.promise
    running--
  })
  await serve(client, wide, { concurrency: 150 })
  expect((await client.runs.startAndWait(wide, range(1_000))).steps_used).toBe(1_000)
  expect(most).toBe(150)
  expect(reports().length).toBeLessThan(100)
})

test('a lease that arrives after follow-ons have filled the slots is handed back', async () => {
  const { client, project, reports } = connect()
  const blocked = vi.fn((ctx) => aborted(ctx.signal))
  const filling = chain(1, () => 1).parallel('both', (branches) => branches.step('a', blocked).step('b', blocked))
  const late = workflow({ id: 'late' }).step('only', () => 1)
  await serve(client, [filling, late], { concurrency: 2 })
  await client.runs.start(filling)
  await eventually(() => expect(blocked).toHaveBeenCalledTimes(2))
  const { run_id } = await client.runs.start(late)
  await eventually(() => expect(reports().at(-1).items).toMatchObject([{ type: 'release' }]))

  await serve(connect({ project }).client, late, { id: 'other' })
  await client.runs.wait(run_id, { timeoutMs: 15_000 })
  expect((await client.runs.get(run_id)).attempts).toMatchObject([{ attempt: 0, lease_owner: 'other' }])
})

test('a report that hangs holds up no other run', async () => {
  const [sent, released] = [Promise.withResolvers(), Promise.withResolvers()]
  const { client } = connect({
    async fetch(url, init) {
      if (init.body?.includes('"output":"slow"')) await (sent.resolve() ?? released.promise)
      return fetch(url, init)
    },
  })
  const echo = chain(3, (_ctx, input) => input)
  await serve(client, echo)
  const slow = client.runs.startAndWait(echo, 'slow')
  await sent.promise
  expect((await client.runs.startAndWait(echo, 'quick', { timeoutMs: 15_000 })).status).toBe('succeeded')
  released.resolve()
  await slow
})

test('a small run gets a turn while a big one has every slot', async () => {
  const { client } = connect()
  const big = fanOut(() => setTimeout(10))
  const small = chain(1, () => 'done')
  await serve(client, [big, small], { concurrency: 4 })
  const { run_id } = await client.runs.start(big, range(10_000))
  await eventually(async () =>
    expect((await client.runs.get(run_id, { limit: 1 })).steps[0].members.ended).toBeGreaterThan(20),
  )
  await client.runs.startAndWait(small)
  expect((await client.runs.get(run_id, { limit: 1 })).steps[0].members.ended).toBeLessThan(1_000)
  await client.runs.cancel(run_id)
})

test('large results that end together are split into reports that fit', async () => {
  const { client, reports } = connect()
  const heavy = fanOut(() => '€'.repeat(1_000_000))
  await serve(client, heavy)
  await client.runs.startAndWait(heavy, range(6))
  expect(Math.max(...reports().map((body) => Buffer.byteLength(JSON.stringify(body))))).toBeLessThan(MAX_BATCH_BYTES)
})

test.each(['/steps/claim', '/steps/report'])(
  'leases in a lost reply from %s come again, and run once',
  async (path) => {
    const { client, calls } = connect({
      fetch: losingFirst((url, reply) => url.endsWith(path) && reply.includes('lease_id')),
    })
    const body = vi.fn()
    const steps = chain(3, body)
    await serve(client, steps)
    await client.runs.startAndWait(steps, null, { timeoutMs: 15_000 })
    const [lost, repeat] = calls.filter((call) => call.path === path)
    expect(repeat).toEqual(lost)
    expect(body).toHaveBeenCalledTimes(3)
  },
)

test('an item that is answered unavailable is sent again under the same request id', async () => {
  let refused = false
  const { client, reports } = connect({
    async fetch(url, init) {
      const response = await fetch(url, init)
      if (refused || !url.endsWith('/report')) return response
      refused = true
      return Response.json({ answers: [{ error: 'unavailable', message: 'restarting' }], leases: [] })
    },
  })
  const steps = chain(2, () => 1)
  await serve(client, steps)
  await client.runs.startAndWait(steps, null, { timeoutMs: 15_000 })
  expect(reports()[1]).toMatchObject({ request_id: reports()[0].request_id, items: reports()[0].items })
})

test('a result that sinks its report fails alone', async () => {
  const { client } = connect({
    fetch: async (url, init) =>
      init.body?.includes('"output":"poison"')
        ? Response.json({ error: 'payload_too_large', message: 'no room' }, { status: 413 })
        : fetch(url, init),
  })
  const mixed = workflow({ id: 'mixed' })
    .foreach('each', { over: 'input', onError: 'continue' }, (each) => each.step('item', (_ctx, item) => item))
    .output('${steps.each.outputs}')
  await serve(client, mixed, { onError: () => undefined })
  expect((await client.runs.startAndWait(mixed, ['a', 'poison', 'b'])).output).toEqual(['a', null, 'b'])
})

test('heartbeats keep a step that outlasts its lease', async () => {
  const { client } = connect()
  const body = vi.fn(() => setTimeout(2_500))
  const slow = chain(1, body)
  await serve(client, slow, { leaseMs: 2_000, heartbeatMs: 200 })
  await client.runs.startAndWait(slow)
  expect(body).toHaveBeenCalledOnce()
})

test('a body whose lease went to another worker is aborted', async () => {
  const partition = Promise.withResolvers()
  const cutOff = connect({
    fetch: (url, init) =>
      (url.endsWith('/report') ? partition.promise : Promise.resolve()).then(() => fetch(url, init)),
  })
  const began = Promise.withResolvers()
  const stuck = chain(1, (ctx) => {
    began.resolve(ctx.signal)
    return aborted(ctx.signal)
  })
  await serve(cutOff.client, stuck, { leaseMs: 1_000, concurrency: 1 })
  const { run_id } = await cutOff.client.runs.start(stuck)
  const signal = await began.promise
  await serve(
    connect({ project: cutOff.project }).client,
    chain(1, () => 'taken over'),
  )
  expect((await cutOff.client.runs.wait(run_id)).status).toBe('succeeded')
  partition.resolve()
  await eventually(() => expect(signal.aborted).toBe(true))
})

test('a step in another pool is left to a worker of that pool', async () => {
  const { client, project } = connect()
  const steps = chain(1, () => 'cpu').step('render', () => 'gpu', { pool: 'gpu' })
  await serve(client, steps, { id: 'plain' })
  await serve(connect({ project }).client, steps, { id: 'gpu', pools: ['gpu'] })
  const { run_id } = await client.runs.startAndWait(steps)
  expect((await client.runs.get(run_id)).attempts).toMatchObject([{ lease_owner: 'plain' }, { lease_owner: 'gpu' }])
})

test('stop finishes the running body, begins no other, and leaves no timer', async () => {
  const timers = new Set()
  const setTimer = (callback, ms) => {
    const cancel = systemRuntime.setTimer(() => timers.delete(cancel) && callback(), ms)
    timers.add(cancel)
    return () => timers.delete(cancel) && cancel()
  }
  const { client, project } = connect({ runtime: { ...systemRuntime, setTimer } })
  const [began, mayEnd] = [Promise.withResolvers(), Promise.withResolvers()]
  const first = chain(2, () => began.resolve() ?? mayEnd.promise)
  const worker = await serve(client, first)
  const { run_id } = await client.runs.start(first)
  await began.promise
  const stopping = worker.stop()
  mayEnd.resolve('first')
  await stopping
  expect(timers.size).toBe(0)
  expect((await client.runs.get(run_id)).attempts).toMatchObject([{ output: 'first' }, { status: 'pending' }])

  await serve(
    connect({ project }).client,
    chain(2, () => 'second'),
  )
  expect((await client.runs.wait(run_id, { timeoutMs: 15_000 })).status).toBe('succeeded')
})

test('stop with a grace period aborts a body that goes on, and does not wait for it', async () => {
  const { client } = connect()
  const began = Promise.withResolvers()
  const deaf = chain(1, (ctx) => new Promise(() => began.resolve(ctx.signal)))
  const worker = await serve(client, deaf)
  await client.runs.start(deaf)
  const signal = await began.promise
  await worker.stop({ graceMs: 10 })
  expect(signal.reason.message).toContain('10 ms of grace')
})

test('an at_most_once step that is started as the worker stops is handed back unrun', async () => {
  const stopping = Promise.withResolvers()
  const { client, project } = connect({
    fetch(url, init) {
      if (init.body?.includes('"type":"started"')) stopping.resolve(worker.stop())
      return fetch(url, init)
    },
  })
  const body = vi.fn()
  const once = chain(1, body, { effect: 'at_most_once' })
  const worker = await serve(client, once)
  const { run_id } = await client.runs.start(once)
  await stopping.promise
  expect(body).not.toHaveBeenCalled()

  await serve(connect({ project }).client, once)
  expect((await client.runs.wait(run_id, { timeoutMs: 15_000 })).status).toBe('succeeded')
  expect(body).toHaveBeenCalledOnce()
})

test('serve rejects on a wrong key, a bad definition and terms that the engine refuses', async () => {
  const { client } = connect()
  const serving = (client, steps, options) => new Worker(client, options).register(steps).serve()
  await expect(serving(connect({ key: 'wrong' }).client, chain(1, vi.fn()))).rejects.toMatchObject({ status: 401 })
  await expect(serving(client, chain(1, vi.fn(), { stepTimeoutMs: 0 }))).rejects.toThrow('step_timeout_ms')
  await expect(serving(client, chain(1, vi.fn()), { pools: [''] })).rejects.toThrow('pools')
  expect(() => new Worker(client, { concurrency: 0 })).toThrow(
    'concurrency must be a whole number of at least 1; got 0',
  )
})

test('a worker and a waiting client outlive an engine that is killed in the middle of a step', async () => {
  const engine = await spawnEngine()
  onTestFinished(() => engine.stop())
  const client = new Client({ url: engine.url, key: engine.key, retries: 0 })
  const killed = Promise.withResolvers()
  const body = vi.fn().mockImplementationOnce(() => engine.kill().then(killed.resolve))
  const steps = chain(3, body, { effect: 'at_most_once' })
  const outage = Promise.withResolvers()
  await serve(client, steps, { onError: outage.resolve })
  const finished = client.runs.startAndWait(steps)
  await killed.promise
  expect((await outage.promise).message).toContain('no answer from the engine')
  await engine.restart()
  await finished
  expect(body).toHaveBeenCalledTimes(3)
})
