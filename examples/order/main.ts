// Places two orders: one is paid through a signed webhook, and the other times out.
import { createHmac, randomUUID } from 'node:crypto'
import { Client, Worker, when } from 'stepward'
import { orderWorkflow } from './workflow.ts'

const client = new Client()
const secret = `whsec_${randomUUID()}`

// The engine checks Stripe's signature and turns the delivery into the event that the order waits for.
const hook = await client.hooks.put('payments', {
  verify: { scheme: 'stripe', secret },
  when: when('body.type', 'eq', 'payment_intent.succeeded'),
  event: 'payment_succeeded',
  key: '${body.data.object.metadata.order_id}',
})

/** Plays Stripe's part. */
async function deliverPayment(orderId: string): Promise<void> {
  const object = { id: 'pi_example', metadata: { order_id: orderId } }
  const body = JSON.stringify({ id: `evt_${randomUUID()}`, type: 'payment_intent.succeeded', data: { object } })
  const time = Math.floor(Date.now() / 1000)
  const signature = createHmac('sha256', secret).update(`${time}.${body}`).digest('hex')
  const headers = { 'content-type': 'application/json', 'stripe-signature': `t=${time},v1=${signature}` }
  const response = await fetch(new URL(hook.path, process.env.STEPWARD_URL), { method: 'POST', headers, body })
  if (!response.ok) throw new Error(`the webhook was refused: ${await response.text()}`)
}

const order = orderWorkflow({
  reserve: async (sku) => ({ reservationId: `hold-${sku}` }),
  release: async (reservationId) => console.log(`released ${reservationId}`),
  requestPayment: async ({ cents, sku }) => console.log(`asked for ${cents} cents for the ${sku}`),
  refund: async (paymentId) => console.log(`refunded ${paymentId}`),
  tellCustomer: async (_orderId, errorCode) => console.log(`told the customer: ${errorCode}`),
  ship: async (reservationId) => ({ tracking: `parcel-for-${reservationId}` }),
})
const worker = new Worker(client).register(order)
const serving = worker.serve()

const place = (orderId: string, sku: string, payWithinMs: number) =>
  client.runs.start(order, { orderId, sku, cents: 4_900, payBy: new Date(Date.now() + payWithinMs).toISOString() })

const paidOrderId = randomUUID()
const runs = [await place(paidOrderId, 'lamp', 1_800_000), await place(randomUUID(), 'chair', 500)]
await deliverPayment(paidOrderId)

for (const { run_id } of runs) {
  const run = await client.runs.wait(run_id)
  console.log(run.status, run.error_code ?? JSON.stringify(run.output))
}

await worker.stop()
await serving
