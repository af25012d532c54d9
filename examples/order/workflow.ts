import { workflow } from 'stepward'

export interface Order {
  orderId: string
  sku: string
  cents: number
  /** The stock is held until then, and for a day at most. */
  payBy: string
}

/** Each call gets a key that stays the same when a step is tried again. */
export interface Shop {
  reserve(sku: string, idempotencyKey: string): Promise<{ reservationId: string }>
  release(reservationId: string): Promise<void>
  requestPayment(order: Order, idempotencyKey: string): Promise<void>
  refund(paymentId: string, idempotencyKey: string): Promise<void>
  ship(reservationId: string, idempotencyKey: string): Promise<{ tracking: string }>
  tellCustomer(orderId: string, errorCode: string): Promise<void>
}

const retry = { maxAttempts: 5 }

export const orderWorkflow = (shop: Shop) =>
  workflow<Order>({ id: 'order' })
    .step('reserve', (ctx, { sku }) => shop.reserve(sku, ctx.idempotencyKey), { retry })
    // Runs if anything below fails, such as the wait timing out.
    .compensate('release', (_ctx, id) => shop.release(id), { input: '${steps.reserve.output.reservationId}', retry })
    .step('request_payment', (ctx, order) => shop.requestPayment(order, ctx.idempotencyKey), { retry })
    // A webhook that arrives before this wait opens is kept for it.
    .waitFor('payment', {
      event: 'payment_succeeded',
      key: '${input.orderId}',
      timeoutAt: '${input.payBy}',
      timeoutMs: 86_400_000,
    })
    // The event is the only record of the payment, so its refund belongs to the wait.
    .compensate('refund', (ctx, id: string) => shop.refund(id, ctx.idempotencyKey), {
      input: '${steps.payment.output.data.object.id}',
      retry,
    })
    .step('ship', (ctx, id) => shop.ship(id, ctx.idempotencyKey), {
      input: '${steps.reserve.output.reservationId}',
      retry,
    })
    // Runs last, once the payment and the stock have been given back.
    .onFailure((steps) =>
      steps.step('tell_customer', (_ctx, { orderId, code }) => shop.tellCustomer(orderId, code), {
        input: { orderId: '${input.orderId}', code: '${run.error_code}' },
        retry,
      }),
    )
    .output({ tracking: '${steps.ship.output.tracking}', payment: '${steps.payment.output.data.object.id}' })
