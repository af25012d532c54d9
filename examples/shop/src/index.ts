import { when } from 'stepward'
import { createEngine } from 'stepward/server'
import { app } from './routes.ts'
import { order } from './workflow.ts'

export * from 'stepward/server'

export default createEngine({
  workflows: [order],
  fetch: app.fetch,
  // Stripe posts to /v1/hooks/default/stripe. The engine checks the signature, and wakes the order that waits.
  hooks: (env) => ({
    stripe: {
      verify: { scheme: 'stripe', secret: env.STRIPE_WEBHOOK_SECRET },
      when: when('body.type', 'eq', 'checkout.session.completed'),
      event: 'paid',
      key: '${body.data.object.id}',
    },
  }),
})
