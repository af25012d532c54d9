import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { HOUR, SECOND } from '../engine/nodes.ts'
import { agent, inWorker } from './places.ts'

const payment = workflow({ id: 'payment' })
  .step('charge', () => 1)
  .compensate('refund', () => {
    throw new Error('the bank is closed')
  })
  .waitFor('approve', { event: 'go', key: 'k', timeoutMs: HOUR })

async function waitingForChild() {
  const engine = await inWorker([agent((ctx) => ctx.subworkflow('pay', { definition: payment })), payment])
  return { engine, id: (await engine.runFor(5 * SECOND)).run_id }
}

test('a cancelled run shows what its child from code did not undo', async () => {
  const { engine, id } = await waitingForChild()
  await engine.control(id, 'cancel')
  await engine.advance(5 * SECOND)
  expect(await engine.run(id)).toMatchObject({
    status: 'cancelled',
    compensations: [{ step_key: 'chat/pay/charge', status: 'failed', error: { message: 'the bank is closed' } }],
  })
  expect(await engine.list()).toMatchObject([{ steps_not_undone: 1 }, { steps_not_undone: 1 }])
})

test('a signal can name a wait in a child from code', async () => {
  const { engine, id } = await waitingForChild()
  expect((await engine.signal(id, { step_key: 'chat/pay/approve' })).outcome).toBe('delivered')
  await engine.advance(5 * SECOND)
  expect((await engine.run(id)).status).toBe('succeeded')
})
