import { createTestEngine } from 'stepward/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { orderWorkflow } from '../../examples/order/workflow.ts'
import { exportWorkflow } from '../../examples/rate-limited-export/workflow.ts'
import { billingWorkflow } from '../../examples/subscription-billing/workflow.ts'
import { replyWorkflow } from '../../examples/support-reply/workflow.ts'

const DAY_MS = 86_400_000

async function engineFor(workflow, worker = {}) {
  const engine = await createTestEngine({ workflows: [workflow], worker })
  onTestFinished(() => engine.stop())
  return engine
}

test('an order that cannot be shipped is refunded and released before its customer is told', async () => {
  const done = []
  const act = (action) => async (subject) => void done.push(`${action} ${subject}`)
  const order = orderWorkflow({
    reserve: async () => ({ reservationId: 'hold' }),
    requestPayment: async () => {},
    ship: () => Promise.reject(new Error('no such address')),
    refund: act('refund'),
    release: act('release'),
    tellCustomer: act('tell'),
  })
  const engine = await engineFor(order, { onStepFailure: () => {} })
  const { runs, events } = engine.client
  const { run_id } = await runs.start(order, { orderId: 'o-1', sku: 'lamp', cents: 1, payBy: '2027-01-02' })
  await events.publish({ event: 'payment_succeeded', key: 'o-1', payload: { data: { object: { id: 'pi_1' } } } })
  expect([(await runs.wait(run_id)).status, done]).toEqual(['failed', ['refund pi_1', 'release hold', 'tell o-1']])
})

describe('subscription billing', () => {
  test.each([
    ['paid at once', { 0: 'paid' }, 'paid', []],
    ['paid on day 2', { 0: 'payment_failed', 2: 'paid' }, 'paid', []],
    ['paid on day 5', { 0: 'payment_failed', 5: 'paid' }, 'paid', ['remind on day 3']],
    ['never paid', { 1: 'payment_failed' }, 'suspended', ['remind on day 3', 'remind on day 7', 'suspend on day 14']],
    ['never heard of', {}, 'suspended', ['remind on day 3', 'remind on day 7', 'suspend on day 14']],
    ['unsubscribed on day 4', { 0: 'payment_failed', 4: 'unsubscribed' }, 'cancelled', ['remind on day 3']],
    ['cancelled by an operator', { 1: 'cancel' }, 'cancelled', ['refund on day 1']],
  ])('%s', async (_name, eventsByDay, outcome, actions) => {
    const done = []
    const day = () => Math.floor((engine.now() - began) / DAY_MS)
    const act = (action) => async () => void done.push(`${action} on day ${day()}`)
    const charge = async () => ({ chargedAtMs: engine.now().getTime() })
    const billing = billingWorkflow({ charge, refund: act('refund'), remind: act('remind'), suspend: act('suspend') })
    const engine = await engineFor(billing)
    const began = engine.now()
    const { runs, events } = engine.client
    const { run_id } = await runs.start(billing, { customer: 'customer', invoice: 'invoice' })

    for (const [onDay, event] of Object.entries(eventsByDay)) {
      await engine.advance((onDay - day()) * DAY_MS)
      if (event === 'cancel') await runs.cancel(run_id)
      else await events.publish({ event, key: event === 'unsubscribed' ? 'customer' : 'invoice' })
    }
    await engine.advance(30 * DAY_MS)
    const { run } = await runs.get(run_id)
    expect([run.output ?? run.status, done]).toEqual([outcome, actions])
  })
})

describe('support reply', () => {
  async function startReview() {
    const [shown, reminded, sent] = [[], [], []]
    const reply = replyWorkflow({
      write: async (_ticket, notes) => notes ?? 'first',
      show: async (_id, text) => void shown.push(text),
      remind: async (id) => void reminded.push(id),
      send: async (_ticket, text) => void sent.push(text),
    })
    const engine = await engineFor(reply)
    const { run_id } = await engine.client.runs.start(reply, { ticket: 't' })
    const answer = async (round, event, payload) => {
      await engine.advance(1_000)
      await engine.client.events.publish({ event, key: `t/${round}`, payload })
      await engine.advance(1_000)
    }
    return { engine, shown, reminded, sent, answer, ended: () => engine.client.runs.wait(run_id) }
  }

  test('only the draft that was shown and approved is sent', async () => {
    const { shown, sent, answer, ended } = await startReview()
    await answer(0, 'reject', { notes: 'second' })
    await answer(0, 'approve')
    await answer(2, 'approve')
    await answer(1, 'edit', { text: 'third' })
    expect([shown, sent]).toEqual([['first', 'second', 'third'], []])
    await answer(2, 'approve')
    expect([(await ended()).status, sent]).toEqual(['succeeded', ['third']])
  })

  test('the reviewer is reminded once, of the draft that has waited for a day', async () => {
    const { engine, reminded, sent, answer, ended } = await startReview()
    await answer(0, 'reject', { notes: 'second' })
    await engine.advance(2 * DAY_MS)
    await answer(1, 'approve')
    expect([(await ended()).status, reminded, sent]).toEqual(['succeeded', ['t/1'], ['second']])
  })

  test.each([0, 5])('after %i rejections and no approval, nothing is sent', async (rejections) => {
    const { sent, answer, ended } = await startReview()
    for (let round = 0; round < rejections; round++) await answer(round, 'reject')
    expect([(await ended()).status, sent]).toEqual(['failed', []])
  })
})

test('two exports poll every 30 seconds, and together never pass the limit of the API', async () => {
  const polls = { a: [], b: [] }
  const arrivals = []
  const exporting = exportWorkflow({
    requestExport: async (table) => table,
    isReady: async (id) => polls[id].push(engine.now() - began) === 3,
    download: async (id) => Array.from({ length: 300 }, (_, index) => ({ email: `${id}${index}@example.com` })),
    upsert: async ({ email }) => void arrivals.push({ email, at: engine.now() - began }),
  })
  const engine = await engineFor(exporting)
  const began = engine.now()
  await Promise.all(['a', 'b'].map((table) => engine.client.runs.startAndWait(exporting, { table })))

  expect(polls.a.map((ms) => Math.round(ms / 1_000))).toEqual([0, 30, 60])
  expect([arrivals.length, new Set(arrivals.map(({ email }) => email)).size]).toEqual([600, 600])
  const shortestFor51 = Math.min(...arrivals.slice(50).map(({ at }, index) => at - arrivals[index].at))
  expect(shortestFor51).toBeGreaterThan(1_000)
  expect(arrivals.at(-1).at - arrivals[0].at).toBeLessThan(20_000)
})
