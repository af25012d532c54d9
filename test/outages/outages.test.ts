import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { engineWithHost } from '../push/engine.ts'
import { answerSwallowed, EFFECTS, engineWithProxy, MINUTE_MS, payment, refused, swallowed } from './engine.ts'

const KINDS = [
  { name: 'an at_least_once', options: {} },
  { name: 'an at_most_once', options: { effect: 'at_most_once' } },
  { name: 'a timed', options: { stepTimeoutMs: 20_000 } },
]

describe.each(KINDS)('the result of $name step outlasts an outage of two minutes', ({ options }) => {
  test.each(Object.entries({ refused, swallowed }))('on a worker whose requests are %s', async (_, fault) => {
    const engine = engineWithProxy()
    const { order, begun } = payment(options)
    await engine.serve(order)
    const id = await engine.start()
    await engine.advance(1_000)
    engine.proxy.cut(2 * MINUTE_MS, fault)
    await engine.advance(3 * MINUTE_MS)
    expect([(await engine.run(id)).output, begun.length]).toEqual(['paid', 1])
  })

  test('as a step from code', async () => {
    const engine = engineWithProxy()
    let begun = 0
    const pay = (ctx) => ctx.step('pay', () => ctx.env.sleep(3_000).then(() => ++begun), options)
    await engine.serve(workflow({ id: 'order' }).agent('body', pay).output('${steps.body.output}'))
    const id = await engine.start()
    await engine.advance(2_000)
    engine.proxy.cut(2 * MINUTE_MS)
    await engine.advance(3 * MINUTE_MS)
    expect([(await engine.run(id)).output, begun]).toEqual([1, 1])
  })

  test('at an endpoint', async () => {
    const engine = engineWithHost()
    const { order, begun } = payment(options)
    await engine.push([order], { env: { sleep: engine.call } })
    const id = await engine.start('order', 'paid')
    await engine.advance(1_000)
    const { wayBack } = engine.host
    engine.host.wayBack = refused
    await engine.advance(2 * MINUTE_MS)
    engine.host.wayBack = wayBack
    await engine.advance(MINUTE_MS)
    expect([(await engine.run(id)).output, begun.length]).toEqual(['paid', 1])
  })
})

test.each(EFFECTS)(
  "an %s step's timeout begins with its body, not while the engine is out of reach",
  async (effect) => {
    const engine = engineWithProxy()
    const { order } = payment({ effect, stepTimeoutMs: 4_000 })
    await engine.serve(order)
    engine.proxy.spoil('"items"', swallowed, 2)
    const id = await engine.start()
    await engine.advance(MINUTE_MS)
    expect((await engine.run(id)).status).toBe('succeeded')
  },
)

describe.each(
  Object.entries({
    'saves a checkpoint': (ctx) => ctx.saveCheckpoint(1),
    'flushes its stream': (ctx) => ctx.stream.write(1) ?? ctx.stream.flush(),
    'asks for a step': (ctx) => ctx.step('charge', () => 1, { effect: 'at_most_once' }),
  }),
)('an outage while a body %s does not count toward its timeout', (_, ask) => {
  test.each([
    { afterMs: 8_000, status: 'succeeded' },
    { afterMs: 10_000, status: 'failed' },
  ])('and with $afterMs ms of work after it, the run has $status', async ({ afterMs, status }) => {
    const engine = engineWithProxy()
    const body = async (ctx) => {
      await ctx.env.sleep(1_000)
      engine.proxy.cut(MINUTE_MS)
      await ask(ctx)
      await ctx.env.sleep(afterMs)
    }
    await engine.serve(workflow({ id: 'order' }).agent('pay', body, { stepTimeoutMs: 10_000 }))
    const id = await engine.start()
    await engine.advance(2 * MINUTE_MS)
    expect((await engine.run(id)).status).toBe(status)
  })
})

test('an outage while a later pass reads its finished steps does not count toward its timeout', async () => {
  const engine = engineWithProxy()
  const nap = (ctx) => ctx.sleep('nap', { ms: 5_000 })
  const { errors } = await engine.serve(workflow({ id: 'order' }).agent('body', nap, { stepTimeoutMs: 10_000 }))
  const id = await engine.start()
  await engine.advance(3_000)
  engine.proxy.spoil('/news', () => engine.proxy.cut(MINUTE_MS) ?? refused())
  await engine.advance(2 * MINUTE_MS)
  expect(errors[0]).toContain('connection refused')
  expect((await engine.run(id)).status).toBe('succeeded')
})

test('a step from code is charged once when the answer that opened it is lost in an outage', async () => {
  const engine = engineWithProxy()
  const think = (ctx) => ctx.step('think', (step) => step.addUsage({ costUsd: 1 }) ?? ctx.env.sleep(5_000))
  await engine.serve(workflow({ id: 'order' }).agent('body', think))
  engine.proxy.spoil('"think"', (request) => engine.proxy.cut(MINUTE_MS) ?? answerSwallowed(request))
  const id = await engine.start()
  await engine.advance(2 * MINUTE_MS)
  expect(await engine.run(id)).toMatchObject({ status: 'succeeded', cost_usd: 1 })
})

test('a body that never returns times out on time', async () => {
  const engine = engineWithProxy()
  await engine.serve(workflow({ id: 'order' }).step('pay', swallowed, { stepTimeoutMs: 4_000 }))
  const id = await engine.start()
  await engine.advance(5_000)
  expect((await engine.get(`/runs/${id}`)).attempts).toMatchObject([{ status: 'timed_out' }])
})

test('a clock that jumps ahead times nothing out', async () => {
  const engine = engineWithProxy()
  const worker = await engine.serve(payment({ stepTimeoutMs: 4_000 }).order)
  const id = await engine.start()
  await engine.advance(1_000)
  worker.clockOffsetMs = 10 * MINUTE_MS
  await engine.advance(5_000)
  expect((await engine.run(id)).status).toBe('succeeded')
})

describe('a body that blocks its process for longer than its lease', () => {
  async function blocking(workers, blockMs, options = {}) {
    const engine = engineWithProxy()
    let begun = 0
    const order = workflow({ id: 'order' }).step('pay', (ctx) => ++begun && ctx.env.freeze(blockMs), options)
    for (let left = workers; left > 0; left--) await engine.serve(order)
    // The result is overtaken by the claim, as it is when the claim's answer has been waiting.
    if (workers === 1) engine.proxy.spoil('"complete"', ({ pass, process }) => process.sleep(500).then(pass), Infinity)
    const id = await engine.start()
    await engine.advance(10 * MINUTE_MS)
    return { run: await engine.run(id), begun }
  }

  test.each(EFFECTS)('is not fenced by its own worker (%s)', async (effect) => {
    expect(await blocking(1, 35_000, { effect })).toMatchObject({ run: { status: 'succeeded' }, begun: 1 })
  })

  test.each([35_000, 100_000])('for %i ms is not passed between workers for ever', async (blockMs) => {
    const { run, begun } = await blocking(2, blockMs)
    expect(run.status).toBe('succeeded')
    expect(begun).toBeLessThanOrEqual(3)
  })

  test('and its timeout has timed out', async () => {
    expect((await blocking(1, 35_000, { stepTimeoutMs: 10_000 })).run.error).toContain('ran past step_timeout_ms')
  })
})
