import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { createTestEngine } from 'stepward/testing'
import { expect, onTestFinished, test } from 'vitest'
import main from '../../examples/shop/src/index.ts'
import { order } from '../../examples/shop/src/workflow.ts'
import { ROOT } from '../support/files.ts'
import { SECRETS, shopAt, startStripe } from './shop-support.ts'

const MINUTE_MS = 60_000
const DAY_MS = 86_400_000

/** As much of D1 as the shop uses, on Node's SQLite. */
function standInForD1(database) {
  const statement = (sql, values = []) => {
    const rows = () =>
      database
        .prepare(sql)
        .all(...values)
        .map((row) => ({ ...row }))
    return {
      rows,
      bind: (...bound) => statement(sql, bound),
      run: async () => rows(),
      first: async (column) => (column ? rows()[0]?.[column] : rows()[0]) ?? null,
    }
  }
  return { prepare: statement, batch: async (statements) => statements.map(({ rows }) => ({ results: rows() })) }
}

async function openShop() {
  const stripe = await startStripe()
  onTestFinished(stripe.close)
  const database = new DatabaseSync(':memory:')
  database.exec(readFileSync(join(ROOT, 'examples/shop/migrations/0001_shop.sql'), 'utf8'))
  const mails = []
  const env = {
    ...SECRETS,
    STRIPE_URL: stripe.url,
    DB: standInForD1(database),
    MAIL: { send: async ({ subject }) => void mails.push(subject) },
    NEW_ORDERS: { limit: async () => ({ success: true }) },
  }
  const engine = await createTestEngine({ main, env, worker: { onStepFailure: () => {} } })
  const shop = shopAt(engine.fetch)
  const stock = () => database.prepare("SELECT stock FROM products WHERE sku = 'lamp'").get().stock
  /** Where the order stands after that much more time. */
  const after = (ms, id) => engine.advance(ms).then(() => shop.look(id))
  const pay = async (id, risk = 'normal') => stripe.pay((await after(0, id)).pay_url, { risk, nowMs: +engine.now() })
  const runId = async () => (await engine.client.runs.list()).runs[0].run_id
  return { engine, shop, stripe, mails, stock, after, pay, runId }
}

test.each([
  { paidAfterMs: 19 * MINUTE_MS, sent: ['Thank you'] },
  { paidAfterMs: 21 * MINUTE_MS, sent: ['Your order is waiting', 'Thank you'] },
])('a customer who pays after $paidAfterMs ms is sent $sent', async ({ paidAfterMs, sent }) => {
  const { shop, mails, stock, after, pay } = await openShop()
  const id = await shop.order()
  await after(paidAfterMs, id)
  await shop.deliver((await pay(id)).webhook)
  expect([await after(DAY_MS, id), mails, stock()]).toEqual([{ status: 'ready_to_ship', pay_url: null }, sent, 98])
})

test('an order that is not paid in an hour can no longer be, and its stock goes back', async () => {
  const { shop, stripe, stock, after } = await openShop()
  const id = await shop.order()
  expect([(await after(59 * MINUTE_MS, id)).status, stock()]).toEqual(['awaiting_payment', 98])
  expect([await after(2 * MINUTE_MS, id), stock()]).toEqual([{ status: 'cancelled', pay_url: null }, 100])
  expect([stripe.checkouts.get('cs_0').status, stripe.refunds]).toEqual(['expired', []])
})

test('a payment whose webhook comes too late is refunded, and ships nothing', async () => {
  const { engine, shop, stripe, after, pay } = await openShop()
  const id = await shop.order()
  const { checkout } = await pay(id)
  await after(61 * MINUTE_MS, id)
  expect((await shop.deliver(stripe.pay(checkout.url, { nowMs: +engine.now() }).webhook)).status).toBe(200)
  expect([(await after(DAY_MS, id)).status, stripe.refunds]).toEqual(['cancelled', ['pi_cs_0']])
})

test.each([
  { verdict: 'approve', status: 'ready_to_ship', refunds: [], left: 98 },
  { verdict: 'reject', status: 'cancelled', refunds: ['pi_cs_0'], left: 100 },
  { verdict: undefined, status: 'cancelled', refunds: ['pi_cs_0'], left: 100 },
])('a doubtful payment with the verdict $verdict ends $status', async ({ verdict, status, refunds, left }) => {
  const { shop, stripe, stock, after, pay } = await openShop()
  const id = await shop.order()
  await shop.deliver((await pay(id, 'elevated')).webhook)
  expect((await after(2 * DAY_MS, id)).status).toBe('paid')
  if (verdict) await shop.decide(id, verdict)
  expect([(await after(2 * DAY_MS, id)).status, stripe.refunds, stock()]).toEqual([status, refunds, left])
})

test('with every step and compensation run twice, there is one checkout and one refund', async () => {
  const { engine, shop, stripe, stock, after, pay } = await openShop()
  for (const step of order.bodies.keys()) engine.loseLease(order, step)
  const id = await shop.order()
  await after(10 * MINUTE_MS, id)
  expect(stock()).toBe(98)
  await shop.deliver((await pay(id, 'highest')).webhook)
  expect((await after(DAY_MS, id)).status).toBe('cancelled')
  expect([stripe.checkouts.size, stripe.refunds, stock()]).toEqual([1, ['pi_cs_0'], 100])
})

test('a double click is one order', async () => {
  const { engine, shop, stripe, stock } = await openShop()
  const id = crypto.randomUUID()
  await Promise.all([shop.order({ id }), shop.order({ id })])
  await engine.advance()
  expect([stripe.checkouts.size, stock()]).toEqual([1, 98])
})

test('a refunded order is not shipped by a retry of its run', async () => {
  const { engine, shop, after, pay, runId } = await openShop()
  const id = await shop.order()
  await shop.deliver((await pay(id, 'highest')).webhook)
  await after(MINUTE_MS, id)
  await expect(engine.client.runs.retry(await runId())).rejects.toMatchObject({ status: 409 })
})

test.each([
  [{ quantity: -1 }, 400],
  [{ quantity: 1.5 }, 400],
  [{ id: '1' }, 400],
  [{ email: 'ada@example.com\nbcc: eve@example.com' }, 400],
  [{ sku: "lamp' OR '1" }, 404],
  [{ sku: 'x'.repeat(2_000) }, 413],
])('a bad order starts no run (%#)', async (fields, status) => {
  const { engine, shop } = await openShop()
  expect((await shop.place(fields)).status).toBe(status)
  await engine.advance(MINUTE_MS)
  expect((await engine.client.runs.list()).runs).toEqual([])
})
