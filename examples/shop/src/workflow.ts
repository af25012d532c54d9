import { when, workflow } from 'stepward'
import { mail, release, reserve, setStatus } from './orders.ts'
import { openCheckout, riskOf, undoCheckout } from './payments.ts'

const MINUTE_MS = 60_000
const DAY_MS = 86_400_000

/** Rides out about an hour's trouble at D1 or Stripe. */
const retry = { maxAttempts: 12, maxMs: 30 * MINUTE_MS, anyThrow: true }

export const order = workflow<{ id: string }>({ id: 'order' })
  .step('reserve', ({ env }, { id }) => reserve(env, id), { retry })
  // If the run fails or is cancelled, its compensations run, newest first.
  .compensate('release', ({ env }, { id }) => release(env, id), { input: '${input}', retry, whenUnknown: true })

  .step('checkout', (ctx, { id, line }) => openCheckout(ctx, id, line), {
    input: { id: '${input.id}', line: '${steps.reserve.output}' },
    retry,
  })
  .compensate('expire_or_refund', undoCheckout, { input: '${steps.checkout.output.id}', retry })
  .step('ask_to_pay', ({ env }, { id, url }) => setStatus(env, id, 'awaiting_payment', url), {
    input: { id: '${input.id}', url: '${steps.checkout.output.url}' },
    retry,
  })

  // The payment ends the race, and stops a reminder that is not yet due. With none in an hour, the run fails.
  .parallel(
    'paying',
    (race) =>
      race
        .waitFor('payment', { event: 'paid', key: '${steps.checkout.output.id}', timeoutMs: 60 * MINUTE_MS })
        .sequence('reminder', (steps) =>
          steps
            .sleep('a_while', { ms: 20 * MINUTE_MS })
            .step('remind', ({ env }, { id, url }) => mail(env, id, 'Your order is waiting', `Pay here: ${url}`), {
              input: { id: '${input.id}', url: '${steps.checkout.output.url}' },
              effect: 'at_most_once',
              onError: 'continue',
            }),
        ),
    { endsWith: ['payment'] },
  )
  .step('mark_paid', ({ env }, { id }) => setStatus(env, id, 'paid'), { retry })

  .step('risk', ({ env }, paymentId: string) => riskOf(env, paymentId), {
    input: '${steps.paying.payment.output.data.object.payment_intent}',
    retry,
  })
  .switch('fraud', (cases) =>
    cases
      .fail('blocked', { when: when('steps.risk.output', 'eq', 'highest'), message: 'the payment looks fraudulent' })
      .sequence(
        'review',
        (steps) =>
          steps
            .waitFor('verdict', { event: ['approve', 'reject'], key: '${input.id}', timeoutMs: 3 * DAY_MS })
            .fail('rejected', { when: when('steps.verdict.event', 'eq', 'reject'), message: 'rejected by staff' }),
        { when: when('steps.risk.output', 'ne', 'normal') },
      ),
  )

  .step('ship', ({ env }, { id }) => setStatus(env, id, 'ready_to_ship'), { retry })
  .step('thank', ({ env }, { id }) => mail(env, id, 'Thank you', `Order ${id} will be with you soon.`), {
    effect: 'at_most_once',
    onError: 'continue',
  })
