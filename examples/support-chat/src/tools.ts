import { tool } from 'ai'
import type { AttemptContext } from 'stepward'
import { stepOf } from 'stepward/ai'
import { z } from 'zod'

/** Sample data, in place of your shop's. */
const ORDERS = new Map([
  ['A-1', { item: 'desk lamp', usd: 40, status: 'delivered' }],
  ['A-2', { item: 'floor lamp', usd: 120, status: 'shipped' }],
])

const inputSchema = z.object({ order: z.string().describe('Such as A-1') })

function find(order: string) {
  const found = ORDERS.get(order)
  if (!found) throw new Error(`There is no order ${order}.`)
  return { order, ...found }
}

/** With no webhook it gives the text back, which the dashboard then shows in the step's output. */
export async function tellStaff({ env, idempotencyKey, signal }: AttemptContext, text: string) {
  if (!env.STAFF_WEBHOOK_URL) return text
  const headers = { 'content-type': 'application/json', 'idempotency-key': idempotencyKey }
  const { ok, status } = await fetch(env.STAFF_WEBHOOK_URL, {
    method: 'POST',
    headers,
    body: JSON.stringify({ text }),
    signal,
  })
  if (!ok) throw Object.assign(new Error(`Staff could not be reached (HTTP ${status}).`), { status })
}

export const tools = {
  lookUpOrder: tool({
    description: "Gives an order's item, price and status.",
    inputSchema,
    execute: ({ order }) => find(order),
  }),
  refund: tool({
    description: 'Refunds an order in full, once staff have approved.',
    inputSchema,
    async execute({ order }, options) {
      const { usd } = find(order)
      // No money moves here. Call your payment provider in its place, with the step's idempotency key.
      await tellStaff(stepOf(options), `Refunded $${usd} for ${order}.`)
      return { order, refundedUsd: usd }
    },
  }),
}
