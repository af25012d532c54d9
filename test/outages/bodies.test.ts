import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { engineWithHost } from '../push/engine.ts'
import { engineWithProxy, MINUTE_MS, page, payment, refused, swallowed } from './engine.ts'

describe('a body that ignores its abort', () => {
  const hanging = (body) => workflow({ id: 'hang' }).step('s', body, { stepTimeoutMs: 500 })

  test('is named, gives up its slot, and does not hold up stop()', async () => {
    const engine = engineWithProxy()
    const { errors, worker } = await engine.serve([hanging(swallowed), payment().order], { concurrency: 1 })
    const ids = [await engine.start('hang'), await engine.start('hang'), await engine.start()]
    await engine.advance(20_000)
    expect(await engine.statuses(ids)).toEqual(['failed', 'failed', 'succeeded'])
    expect(errors).toEqual(ids.slice(0, 2).map((id) => expect.stringContaining(`step s of hang (${id}) is still`)))
    const stopped = engine.watch(worker.stop())
    await engine.advance(1_000)
    expect(stopped.done).toBe(true)
  })

  test('is still charged for what it spends, and frees its slot only once', async () => {
    const engine = engineWithProxy()
    const slow = (ctx) => ctx.env.sleep(20_000).then(() => ctx.addUsage({ costUsd: 2 }))
    const { order, begun } = payment({}, MINUTE_MS)
    const spending = workflow({ id: 'hang' })
      .parallel('both', (both) => both.step('s', slow, { stepTimeoutMs: 500 }), { onError: 'continue' })
      .sleep('rest', { ms: MINUTE_MS })
    await engine.serve([spending, order], { concurrency: 1 })
    const id = await engine.start('hang')
    await engine.advance(25_000)
    expect((await engine.run(id)).cost_usd).toBe(2)
    await Promise.all([engine.start(), engine.start()])
    await engine.advance(5_000)
    expect(begun).toHaveLength(1)
  })
})

test('what a body spent is charged although a proxy refuses its result', async () => {
  const engine = engineWithProxy()
  const spend = (ctx) => ctx.addUsage({ costUsd: 3 }) ?? 'x'.repeat(20_000)
  await engine.serve(workflow({ id: 'order' }).step('pay', spend))
  engine.proxy.spoil('xxxx', page(413), Infinity)
  const id = await engine.start()
  await engine.advance(5_000)
  expect(await engine.run(id)).toMatchObject({ status: 'failed', cost_usd: 3 })
})

describe.each(Object.entries({ refused, swallowed }))('stop() while requests are %s', (_, fault) => {
  async function stopInOutage(outageMs, options) {
    const engine = engineWithProxy()
    const { worker, errors } = await engine.serve(payment({ effect: 'at_most_once' }).order)
    const id = await engine.start()
    await engine.advance(1_000)
    engine.proxy.cut(outageMs, fault)
    const since = engine.now()
    const stopped = engine.watch(worker.stop(options))
    await engine.advance(4 * MINUTE_MS)
    return { status: (await engine.run(id)).status, tookMs: stopped.at - since, errors }
  }

  test('uses all of its grace to deliver a result', async () => {
    expect((await stopInOutage(24_999, { graceMs: 25_000 })).status).toBe('succeeded')
  })

  test('ends with its grace, and says what it has lost', async () => {
    const { tookMs, errors } = await stopInOutage(10 * MINUTE_MS, { graceMs: 25_000 })
    expect(tookMs).toBeGreaterThanOrEqual(25_000)
    expect(tookMs).toBeLessThanOrEqual(27_000)
    expect(errors.at(-1)).toContain('results were not delivered')
  })

  test.each([
    { name: 'a checkpoint', save: (ctx) => ctx.saveCheckpoint(1) },
    { name: 'a chunk', save: (ctx) => ctx.stream.flush(ctx.stream.write(1)) },
  ])('$name that it gives up on does not fail the step', async ({ save }) => {
    const engine = engineWithProxy()
    const body = async (ctx) => {
      engine.proxy.cut(200_000, fault)
      void worker.stop()
      await save(ctx).catch((error) => engine.world.clock.sleep(2 * MINUTE_MS).then(() => Promise.reject(error)))
    }
    const { worker } = await engine.serve(workflow({ id: payment().order.id }).step('save', body))
    const id = await engine.start()
    await engine.advance(6 * MINUTE_MS)
    expect((await engine.run(id)).status).toBe('running')
  })

  test('with no grace tries for as long as the engine waits', async () => {
    const { tookMs } = await stopInOutage(10 * MINUTE_MS, {})
    expect(tookMs).toBeGreaterThanOrEqual(150_000)
    expect(tookMs).toBeLessThan(4 * MINUTE_MS)
  })
})

const many = Array.from({ length: 260 }, (_, index) => workflow({ id: `w${index}` }).step('s', () => index))

test('a worker serves 260 definitions', async () => {
  const engine = engineWithProxy()
  const { serving } = await engine.serve(many)
  await engine.advance(MINUTE_MS)
  const ids = [await engine.start('w0'), await engine.start('w259')]
  await engine.advance(2_000)
  expect([serving.done, ...(await engine.statuses(ids))]).toEqual([false, 'succeeded', 'succeeded'])
})

test('so does an endpoint', async () => {
  const engine = engineWithHost()
  await engine.push(many)
  const id = await engine.start('w259')
  await engine.advance(2_000)
  expect((await engine.run(id)).status).toBe('succeeded')
})
