import { when, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test, vi } from 'vitest'

const MINUTE_MS = 60_000
const DAY_MS = 86_400_000

test('a chat of several turns is one run, and a stop ends only the turn that it interrupts', async () => {
  const aborted = []
  const reply = async (ctx, { text, history }) => {
    ctx.signal.addEventListener('abort', () => aborted.push(ctx.stepKey))
    await engine.sleep(ctx, 10 * MINUTE_MS)
    return `${text} after ${history.length}`
  }
  const listening = { key: '${run.run_id}', timeoutMs: DAY_MS }
  const chat = workflow({ id: 'chat' })
    .loop('turns', { maxIterations: 10, until: when('steps.message.output', 'eq', 'bye'), onMax: 'fail' }, (turn) =>
      turn
        .waitFor('message', { ...listening, event: 'message' })
        .parallel(
          'turn',
          (race) =>
            race
              .agent('reply', reply, {
                input: { text: '${steps.message.output}', history: '${steps.history.output ?? []}' },
              })
              .waitFor('stop', { ...listening, event: 'stop', acceptParked: false }),
          { endsWith: ['reply', 'stop'] },
        )
        .step('history', (_ctx, [before, latest]) => [...before, latest], {
          input: ['${steps.history.output ?? []}', '${steps.turn.reply.output ?? steps.turn.reply.status}'],
        }),
    )
    .output('${steps.turns.output}')
  const engine = await createTestEngine({ workflows: [chat] })
  const { runs } = engine.client
  const { run_id } = await runs.start(chat)
  const send = async (event, payload, thenMs) => {
    await runs.signal(run_id, { event, payload })
    await engine.advance(thenMs)
  }

  await send('message', 'hello', 11 * MINUTE_MS)
  await send('message', 'an essay', MINUTE_MS)
  await send('stop', null, MINUTE_MS)
  expect(aborted).toEqual(['turns[1]/turns_body/turn/reply'])
  // A stop between turns must not end the next one.
  await send('stop', null, MINUTE_MS)
  await send('message', 'bye', 0)

  expect(await runs.wait(run_id)).toMatchObject({
    status: 'succeeded',
    output: ['hello after 0', 'skipped', 'bye after 2'],
  })
  expect((await runs.list()).runs).toHaveLength(1)
})

const pack = vi.fn((_ctx, item) => item)
const orders = workflow({ id: 'orders' })
  .foreach('orders', { over: 'input' }, (order) =>
    order
      .step('pack', pack, { pool: 'warehouse' })
      .sequence('ship', (steps) => steps.remote('label', { pool: 'carrier' })),
  )
  .output('${steps.orders.outputs}')

test('a nested remote step is replaced by its id, and in one item by its key', async () => {
  const engine = await createTestEngine({ workflows: [orders] })
  engine.replace(orders, 'orders[1]/ship/label', () => 'by hand')
  engine.replace(orders, 'label', (_ctx, item) => `label ${item}`)
  const { output } = await engine.client.runs.startAndWait(orders, ['a', 'b', 'c'])
  expect(output).toEqual(['label a', 'by hand', 'label c'])
})

test('a lease is lost in the one item that the key names', async () => {
  const engine = await createTestEngine({ workflows: [orders] })
  pack.mockClear()
  engine.replace(orders, 'label', () => null)
  engine.loseLease(orders, 'orders[1]/pack')
  await engine.client.runs.startAndWait(orders, ['a', 'b', 'c'])
  expect(pack.mock.calls.map(([, item]) => item).sort()).toEqual(['a', 'b', 'b', 'c'])
})

test('a remote step with no stand-in fails, and says what to do', async () => {
  const engine = await createTestEngine({ workflows: [orders], worker: { onStepFailure: () => {} } })
  await expect(engine.client.runs.startAndWait(orders, ['a'])).rejects.toThrow(
    "engine.replace(workflow, 'label', body)",
  )
})

test.each(['ship', 'orders[0]/ship', 'orders[0]/label', 'orders/pack'])('%s names no body', async (step) => {
  const engine = await createTestEngine({ workflows: [orders] })
  expect(() => engine.replace(orders, step, () => 0)).toThrow(`no step orders/${step}; it serves orders/pack`)
})

test('a pool that a path gives is served once it is listed', async () => {
  const routed = workflow({ id: 'routed' }).step('work', () => 0, { pool: '${input}' })
  const engine = await createTestEngine({ workflows: [routed], worker: { pools: ['eu'] } })
  expect((await engine.client.runs.startAndWait(routed, 'eu')).status).toBe('succeeded')
  await expect(engine.client.runs.startAndWait(routed, 'us')).rejects.toThrow('or a pool')
})

test('onFailure runs in its own pool, after a paid wait is refunded', async () => {
  const done = []
  const record = (_ctx, what) => void done.push(what)
  const sale = workflow({ id: 'sale' })
    .waitFor('payment', { event: 'paid', key: 'k', timeoutMs: '${input.patienceMs}' })
    .compensate('refund', record, { input: 'refund ${steps.payment.output}' })
    .switch('stock', (cases) =>
      cases
        .step('ship', record, { when: when('input.inStock', 'eq', true) })
        .fail('sold_out', { message: 'no ${input.sku} left' }),
    )
    .onFailure((steps) =>
      steps
        .step('where', record, { input: '${run.failed_step}', pool: 'alerts' })
        .step('why', record, { input: '${run.error}' }),
    )
  const engine = await createTestEngine({ workflows: [sale] })
  const { run_id } = await engine.client.runs.start(sale, { sku: 'tea', patienceMs: DAY_MS })
  await engine.client.events.publish({ event: 'paid', key: 'k', payload: 'p-1' })
  expect((await engine.client.runs.wait(run_id)).status).toBe('failed')
  expect(done).toEqual(['refund p-1', 'stock/sold_out', expect.stringContaining('no tea left')])
})
