import type { StepContext, StepwardEnv } from 'stepward'
import Stripe from 'stripe'
import type { Line } from './orders.ts'

function stripe(env: StepwardEnv): Stripe {
  const { hostname, port, protocol } = new URL(env.STRIPE_URL)
  return new Stripe(env.STRIPE_KEY, { host: hostname, port, protocol: protocol === 'http:' ? 'http' : 'https' })
}

export async function openCheckout({ env, idempotencyKey }: StepContext, orderId: string, line: Line) {
  const price_data = { currency: 'usd', unit_amount: line.cents, product_data: { name: line.name } }
  const { id, url } = await stripe(env).checkout.sessions.create(
    {
      mode: 'payment',
      // A card is paid the moment the checkout completes. A bank debit is not.
      allowed_payment_method_types: ['card'],
      line_items: [{ price_data, quantity: line.quantity }],
      success_url: `${env.SHOP_URL}/orders/${orderId}`,
    },
    { idempotencyKey },
  )
  return { id, url }
}

/** It asks Stripe what happened, so a payment whose webhook came late or never is refunded too. */
export async function undoCheckout({ env, idempotencyKey }: StepContext, checkoutId: string): Promise<void> {
  const { checkout, refunds } = stripe(env)
  const { status, payment_intent } = await checkout.sessions.retrieve(checkoutId)
  // If the customer pays just now, this throws, and the next attempt refunds.
  if (status === 'open') await checkout.sessions.expire(checkoutId)
  if (status === 'complete') await refunds.create({ payment_intent: String(payment_intent) }, { idempotencyKey })
}

/** How Stripe Radar rates the payment: `normal`, `elevated` or `highest`, if it can tell. */
export async function riskOf(env: StepwardEnv, paymentId: string): Promise<string> {
  const { data } = await stripe(env).charges.list({ payment_intent: paymentId })
  return data.find(({ paid }) => paid)?.outcome?.risk_level ?? 'unknown'
}
