import { when, workflow } from 'stepward'

// An order over 100 waits up to a week for: npx stepward publish approved ORDER_ID
export const order = workflow({ id: 'order' })
  .step('quote', (_ctx, input: { id: string; amount: number }) => ({ total: input.amount + 5 }))
  .waitFor('approval', {
    event: 'approved',
    key: '${input.id}',
    timeoutMs: 7 * 24 * 60 * 60 * 1000,
    when: when('steps.quote.output.total', 'gt', 100),
  })
  // Call your payment provider here, and pass it ctx.idempotencyKey. Throw a RetryableError to try again.
  .step('charge', (_ctx, input: { total: number }) => ({ charged: input.total }), {
    input: { total: '${steps.quote.output.total}' },
    retry: { maxAttempts: 3 },
  })
  .output({ charged: '${steps.charge.output.charged}' })
