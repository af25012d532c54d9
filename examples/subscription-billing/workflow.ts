import { when, workflow } from 'stepward'

export interface Billing {
  /** Begins a charge. Its outcome comes later, as a `paid` or `payment_failed` event keyed by the invoice. */
  charge(invoice: string, idempotencyKey: string): Promise<{ chargedAtMs: number }>
  refund(invoice: string): Promise<void>
  remind(invoice: string, day: number): Promise<void>
  suspend(customer: string): Promise<void>
}

const DAY_MS = 86_400_000
const payment = { event: 'paid', key: '${input.invoice}', timeoutMs: 14 * DAY_MS, onTimeout: 'continue' } as const
const paid = <Id extends string>(id: Id) => when(`steps.${id}.event`, 'eq', 'paid')

export const billingWorkflow = (billing: Billing) =>
  workflow<{ customer: string; invoice: string }>({
    id: 'bill_subscription',
    // Unsubscribing stops the run wherever it is, with no refund. An operator's cancel does refund.
    cancelOn: [{ event: 'unsubscribed', key: '${input.customer}', compensate: false }],
  })
    .step('charge', async (ctx, { invoice }) => {
      const { chargedAtMs } = await billing.charge(invoice, ctx.idempotencyKey)
      return { day3: chargedAtMs + 3 * DAY_MS, day7: chargedAtMs + 7 * DAY_MS, day14: chargedAtMs + 14 * DAY_MS }
    })
    .compensate('refund', (_ctx, { invoice }) => billing.refund(invoice))
    .waitFor('outcome', {
      ...payment,
      event: ['paid', 'payment_failed'],
      timeoutAt: '${steps.charge.output.day3}',
      endWhen: paid('outcome'),
    })
    .waitFor('by_day_3', { ...payment, timeoutAt: '${steps.charge.output.day3}', endWhen: paid('by_day_3') })
    .step('remind_day_3', (_ctx, { invoice }) => billing.remind(invoice, 3), { onError: 'continue' })
    .waitFor('by_day_7', { ...payment, timeoutAt: '${steps.charge.output.day7}', endWhen: paid('by_day_7') })
    .step('remind_day_7', (_ctx, { invoice }) => billing.remind(invoice, 7), { onError: 'continue' })
    .waitFor('by_day_14', { ...payment, timeoutAt: '${steps.charge.output.day14}', endWhen: paid('by_day_14') })
    .step('suspend', (_ctx, { customer }) => billing.suspend(customer).then(() => 'suspended'))
    .output('${steps.suspend.output ?? "paid"}')
