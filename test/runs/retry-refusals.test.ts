import { describe, expect, test } from 'vitest'
import { child, foreach, keysOf, MINUTE, ONCE, SECOND, task, wait } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { newEngine } from './engine.ts'

/** Serves a tree until it has ended or waits. */
async function serveTree(engine, resultOf = undefined) {
  const served = []
  for (let round = 0; round < 4; round++) {
    await engine.advance(SECOND)
    served.push(...(await engine.serve(resultOf)))
  }
  return served
}

describe('paid, refunded and retried', () => {
  const confirm = task('confirm', { compensate: { id: 'refund' } })
  async function refunded(steps) {
    const engine = newEngine()
    await engine.define('payment', [wait('paid')])
    await engine.define('order', [wait('paid'), confirm, task('ship')])
    await engine.publish()
    const id = await engine.launch(steps)
    await serveTree(engine, failing('ship'))
    return { engine, id }
  }

  test.each([
    { steps: [wait('paid'), confirm, task('ship')], step_keys: ['paid'], compensations: ['refund'] },
    { steps: [child('c', 'payment'), confirm, task('ship')], step_keys: ['c/paid'], compensations: ['refund'] },
    { steps: [child('c', 'order')], step_keys: ['c/paid'], compensations: ['c/refund'] },
  ])('is refused for $step_keys and $compensations, even when forced', async ({ steps, ...named }) => {
    const { engine, id } = await refunded(steps)
    expect(await refusal(engine.retry(id, { force: true }))).toMatchObject({ http: 409, ...named })
    await engine.retry(id, { keep_events: true })
    expect(keysOf(await serveTree(engine))).toEqual(['confirm', 'ship'])
  })

  test('waits for a new payment with from_step', async () => {
    const { engine, id } = await refunded([wait('paid'), confirm, task('ship')])
    expect((await engine.run(await engine.retry(id, { from_step: 'paid' }))).waiting_on.reason).toBe('event')
  })

  test('needs nothing where no compensation ran', async () => {
    const { engine, id } = await refunded([wait('paid'), task('ship')])
    await engine.retry(id)
    expect(keysOf(await engine.serve())).toEqual(['ship'])
  })
})

describe('a retry onto another version', () => {
  test.each([
    { name: 'renamed', steps: [task('pay', ONCE), task('ship')] },
    { name: 'of another kind', steps: [wait('charge'), task('ship')] },
    { name: 'moved into a container', steps: [foreach('f', task('charge')), task('ship')] },
  ])('is refused when a succeeded step is $name, unless forced', async ({ steps }) => {
    const engine = newEngine()
    await engine.define('order', [task('charge', ONCE), task('ship')])
    const id = await engine.start('order')
    await engine.serve(failing('ship'))
    await engine.define('order', steps)
    expect(await refusal(engine.retry(id, { version: 2 }))).toMatchObject({ http: 409, step_keys: ['charge'] })
    expect((await engine.run(await engine.retry(id, { version: 2, force: true }))).retry_of).toBe(id)
  })

  test('is refused for a child, whose version is pinned anew', async () => {
    const engine = newEngine()
    await engine.define('inner', [task('charge', ONCE), task('ship')])
    const id = await engine.launch([child('c', 'inner')])
    await serveTree(engine, failing('ship'))
    await engine.define('inner', [task('pay', ONCE), task('ship')])
    expect((await refusal(engine.retry(id))).step_keys).toEqual(['c/charge'])
  })
})

describe('what a retry takes over', () => {
  test('the checkpoint, wherever the idempotency key is kept', async () => {
    const engine = newEngine()
    const id = await engine.launch([task('a', { compensate: { id: 'undo' } }), task('b')])
    for (const end of [engine.complete, engine.fail]) {
      const lease = await engine.lease()
      await engine.send(lease, 'heartbeat', { checkpoint: lease.step_key })
      await end(lease)
    }
    await engine.serve()
    const second = await engine.retry(id)
    await engine.control(second, 'cancel')
    await engine.retry(second)
    expect((await engine.serve()).map(({ checkpoint }) => checkpoint)).toEqual([undefined, 'b'])
  })

  const spend = (cost_usd) => () => ({ error: { class: 'fatal', message: 'boom' }, usage: { cost_usd } })
  const capped = { steps: [task('a')], limits: { max_cost_usd: 0.3 } }

  test.each(['own', 'child'])('what was spent under its %s ceiling, unless it names a new one', async (whose) => {
    const engine = newEngine()
    await engine.define('inner', capped)
    const first = await engine.launch(whose === 'own' ? capped : [child('c', 'inner')])
    await serveTree(engine, spend(0.25))
    const second = await engine.retry(first)
    await serveTree(engine, spend(0.1))
    expect(await engine.run(second)).toMatchObject({
      cost_usd: 0.1,
      earlier_cost_usd: 0.25,
      error: expect.stringContaining('$0.35'),
    })
    expect(await refusal(engine.retry(second))).toMatchObject({ http: 409, field: 'max_cost_usd' })
    const third = await engine.retry(second, { max_cost_usd: 0.2 })
    await serveTree(engine, spend(0.15))
    expect(await engine.run(third)).toMatchObject({ max_cost_usd: 0.2, error_code: 'step_failed' })
    const fourth = await engine.retry(third)
    await serveTree(engine, spend(0.1))
    await engine.advance(MINUTE)
    expect(await engine.run(fourth)).toMatchObject({ max_cost_usd: 0.2, error_code: 'max_cost_usd' })
  })
})

describe('what nobody knows the outcome of', () => {
  test('a refund that timed out must be settled or forced, whatever its effect', async () => {
    const engine = newEngine()
    const id = await engine.launch([
      task('charge', { compensate: { id: 'refund', step_timeout_ms: SECOND } }),
      task('ship'),
    ])
    await engine.complete(await engine.lease())
    await engine.fail(await engine.lease())
    await engine.lease()
    await engine.advance(SECOND)
    expect(await refusal(engine.retry(id))).toMatchObject({ http: 409, step_keys: ['refund'] })
    await engine.retry(id, { outputs: { refund: null } })
    expect(keysOf(await engine.serve())).toEqual(['charge', 'ship'])
  })

  test('an at_most_once body that reports its own doubt is in doubt, and is not run again', async () => {
    const engine = newEngine()
    const id = await engine.launch([
      task('charge', { ...ONCE, retry: { max_attempts: 3 }, compensate: { id: 'refund' } }),
    ])
    await engine.serve(() => ({ error: { class: 'retryable', message: 'timed out', in_doubt: true } }))
    expect(await engine.run(id)).toMatchObject({
      error: expect.stringContaining('is at_most_once'),
      compensations: [{ status: 'in_doubt' }],
    })
    expect((await refusal(engine.retry(id))).step_keys).toEqual(['charge'])
  })

  test('a step in doubt may not lose its idempotency key to a rename', async () => {
    const engine = newEngine()
    await engine.define('order', [task('charge', { step_timeout_ms: SECOND })])
    const id = await engine.start('order')
    await engine.lease()
    await engine.advance(SECOND)
    await engine.define('order', [task('pay')])
    expect((await refusal(engine.retry(id, { version: 2 }))).step_keys).toEqual(['charge'])
  })

  test('unpriced usage has spent an unknown part of the ceiling', async () => {
    const engine = newEngine()
    const id = await engine.launch({ steps: [task('a'), task('b')], limits: { max_cost_usd: 1 } })
    await engine.serve(() => ({ usage: { model: 'unheard-of', input_tokens: 9 } }))
    expect(await refusal(engine.retry(id))).toMatchObject({
      field: 'max_cost_usd',
      message: expect.stringContaining('unheard-of'),
    })
  })
})
