import { when, workflow } from 'stepward'

// The type of ctx.env. Add each variable, secret and binding of wrangler.toml that a step uses, such as DB: D1Database.
declare module 'stepward' {
  interface StepwardEnv {
    CURRENCY: string
  }
}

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
  .step('charge', (ctx, input: { total: number }) => ({ charged: input.total, currency: ctx.env.CURRENCY }), {
    input: { total: '${steps.quote.output.total}' },
    retry: { maxAttempts: 3 },
  })
  .output({ charged: '${steps.charge.output.charged}' })
