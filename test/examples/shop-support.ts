import Stripe from 'stripe'
import { listenOnLoopback } from '../support/loopback.ts'

export const SECRETS = { STRIPE_KEY: 'sk_test_shop', STRIPE_WEBHOOK_SECRET: 'whsec_shop', STAFF_TOKEN: 'staff-token' }

/** As much of Stripe's API as the shop calls, on loopback. It keeps the first answer for an idempotency key. */
export async function startStripe() {
  const checkouts = new Map()
  const answers = new Map()
  const refunds = []
  const refuse = (status, message) => Response.json({ error: { message } }, { status })

  function route(method, { pathname, searchParams }, form) {
    const [, id, expire] = pathname.match(/^\/v1\/checkout\/sessions\/(\w+)(\/expire)?$/) ?? []
    if (id && !expire) return checkouts.get(id)
    if (id && checkouts.get(id).status !== 'open') return refuse(400, 'Only an open session can be expired.')
    if (id) return Object.assign(checkouts.get(id), { status: 'expired' })
    if (pathname === '/v1/checkout/sessions' && method === 'POST') {
      const id = `cs_${checkouts.size}`
      const amount_total = form.get('line_items[0][price_data][unit_amount]') * form.get('line_items[0][quantity]')
      const checkout = { id, url: `https://pay.invalid/${id}`, status: 'open', payment_intent: null, amount_total }
      return checkouts.set(id, checkout).get(id)
    }
    if (pathname === '/v1/refunds') return { id: `re_${refunds.push(form.get('payment_intent'))}` }
    const paid = [...checkouts.values()].find((one) => one.payment_intent === searchParams.get('payment_intent'))
    return { data: [{ paid: true, outcome: { risk_level: paid.risk } }] }
  }

  const server = await listenOnLoopback(({ method, url, headers, body }) => {
    if (headers.authorization !== `Bearer ${SECRETS.STRIPE_KEY}`) return refuse(401, 'Invalid API key.')
    const key = headers['idempotency-key']
    const answer = answers.get(key) ?? route(method, url, new URLSearchParams(body))
    if (key && !(answer instanceof Response)) answers.set(key, { ...answer })
    return answer
  })

  return {
    ...server,
    refunds,
    checkouts,
    /** The customer pays at `payUrl`. Gives the checkout, and the webhook that Stripe would send at `nowMs`. */
    pay(payUrl, { risk = 'normal', nowMs = Date.now(), secret = SECRETS.STRIPE_WEBHOOK_SECRET } = {}) {
      const checkout = checkouts.get(payUrl.split('/').at(-1))
      Object.assign(checkout, { status: 'complete', payment_intent: `pi_${checkout.id}`, risk })
      const event = { id: `evt_${checkout.id}`, type: 'checkout.session.completed', data: { object: checkout } }
      const payload = JSON.stringify(event)
      const signature = Stripe.webhooks.generateTestHeaderString({
        payload,
        secret,
        timestamp: Math.floor(nowMs / 1_000),
      })
      const headers = { 'content-type': 'application/json', 'stripe-signature': signature }
      return { checkout, webhook: { method: 'POST', headers, body: payload } }
    },
  }
}

/** The shop's routes, over any `fetch` that takes a path. */
export function shopAt(fetch) {
  const place = (fields = {}, address = crypto.randomUUID()) =>
    fetch('/orders', {
      method: 'POST',
      headers: { 'cf-connecting-ip': address },
      body: JSON.stringify({ id: crypto.randomUUID(), sku: 'lamp', quantity: 2, email: 'ada@example.com', ...fields }),
    })
  return {
    place,
    /** Gives the new order's id. */
    order: async (fields?) => (await (await place(fields)).json()).url.split('/').at(-1),
    look: async (id) => (await fetch(`/orders/${id}`)).json(),
    deliver: (webhook) => fetch('/v1/hooks/default/stripe', webhook),
    decide: (id, verdict, token = SECRETS.STAFF_TOKEN) =>
      fetch(`/staff/orders/${id}/${verdict}`, { method: 'POST', headers: { authorization: `Bearer ${token}` } }),
  }
}
