import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { createTestHarness } from 'wrangler'
import { buildIfStale } from '../../scripts/build.js'
import { ROOT } from '../support/files.ts'
import { ADMIN_KEY } from '../support/http.ts'
import { SECRETS, shopAt, startStripe } from './shop-support.ts'

const stripe = await startStripe()
const harness = createTestHarness({
  workers: [
    {
      configPath: join(ROOT, 'examples/shop/wrangler.toml'),
      vars: { STRIPE_URL: stripe.url },
      secrets: { ...SECRETS, STEPWARD_ADMIN_KEY: ADMIN_KEY },
    },
  ],
})
const shop = shopAt(harness.fetch)

beforeAll(async () => {
  await buildIfStale()
  await harness.listen()
  await harness.getWorker().applyD1Migrations('DB')
})
afterAll(() => harness.close().finally(stripe.close))

async function stockOf(sku) {
  const { DB } = await harness.getWorker().getEnv()
  return DB.prepare('SELECT stock FROM products WHERE sku = ?').bind(sku).first('stock')
}

async function reaches(id, status) {
  await expect.poll(() => shop.look(id), { timeout: 30_000 }).toMatchObject({ status })
  return shop.look(id)
}

async function paidOrder(options) {
  const id = await shop.order()
  const paid = stripe.pay((await reaches(id, 'awaiting_payment')).pay_url, options)
  return { id, ...paid, answer: await shop.deliver(paid.webhook) }
}

test('an order is priced from D1, paid by a signed webhook and made ready to ship', async () => {
  const before = await stockOf('lamp')
  const { id, checkout, webhook, answer } = await paidOrder({})
  expect([answer.status, checkout.amount_total]).toEqual([200, 9_800])
  await reaches(id, 'ready_to_ship')
  expect(await (await shop.deliver(webhook)).json()).toMatchObject({ outcome: 'duplicate' })
  expect(await stockOf('lamp')).toBe(before - 2)

  const asAdmin = { headers: { authorization: `Bearer ${ADMIN_KEY}` } }
  const read = async (path) => (await harness.fetch(`/v1/api${path}`, asAdmin)).json()
  const [{ run_id }] = (await read('/runs')).runs
  await read(`/runs/${run_id}/result?wait_ms=30000`)
  expect((await read(`/runs/${run_id}`)).attempts.at(-1)).toMatchObject({ step_key: 'thank', status: 'succeeded' })
})

test('a webhook with another secret pays for nothing', async () => {
  const { id, answer } = await paidOrder({ secret: 'whsec_other' })
  expect(answer.status).toBe(401)
  expect(await shop.look(id)).toMatchObject({ status: 'awaiting_payment' })
})

test('a fraudulent payment is refunded, and its stock goes back', async () => {
  const before = await stockOf('lamp')
  const { id, checkout } = await paidOrder({ risk: 'highest' })
  await reaches(id, 'cancelled')
  expect([stripe.refunds, await stockOf('lamp')]).toEqual([[checkout.payment_intent], before])
})

test('a doubtful payment waits for staff, and for nobody else', async () => {
  const { id } = await paidOrder({ risk: 'elevated' })
  await reaches(id, 'paid')
  expect((await shop.decide(id, 'reject', 'a-guess')).status).toBe(401)
  expect((await shop.decide(id, 'approved')).status).toBe(404)
  expect((await shop.decide(id, 'approve')).status).toBe(200)
  await reaches(id, 'ready_to_ship')
})

test('five customers at once get the three chairs that there are', async () => {
  const ids = await Promise.all(Array.from({ length: 5 }, () => shop.order({ sku: 'chair', quantity: 1 })))
  const statuses = async () => (await Promise.all(ids.map(shop.look))).map(({ status }) => status).sort()
  await expect
    .poll(statuses, { timeout: 30_000 })
    .toEqual([...Array(3).fill('awaiting_payment'), 'sold_out', 'sold_out'])
  expect(await stockOf('chair')).toBe(0)
})

test('one address cannot place orders without end', async () => {
  // The limit counts in windows of a minute, so these may fall into two.
  const answers = await Promise.all(Array.from({ length: 21 }, () => shop.place({ sku: 'none' }, '127.0.0.9')))
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([404, 429]))
})

test("the engine's API needs its key, and its dashboard is beside the shop", async () => {
  expect((await harness.fetch('/v1/api/runs')).status).toBe(401)
  expect((await harness.fetch('/_stepward/')).headers.get('content-type')).toContain('text/html')
})
