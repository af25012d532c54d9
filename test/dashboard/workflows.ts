import { setTimeout as pause } from 'node:timers/promises'
import { RetryableError, StepFailure, when, workflow } from '../../src/sdk/index.ts'

export interface Claim {
  claim: string
  amount: number
  documents: string[]
}

const think = (ctx, name, ms, inputTokens, outputTokens) =>
  ctx.withSpan(name, async (span) => {
    span.setModel('claude-sonnet-4', 'anthropic')
    span.setUsage({ inputTokens, outputTokens })
    await pause(ms)
  })

/** One of most things that a run can hold: branches, items, a retry, spans, a wait and a compensation. */
export const claims = (paceMs = 0) =>
  workflow<Claim>({ id: 'insurance_claim' })
    .step('reserve', (_, { amount }) => pause(paceMs * 2, { reserved: amount }))
    .compensate('release', () => ({ released: true }))
    .parallel('checks', (branches) =>
      branches
        .step('policy', () => pause(paceMs * 3, { covered: true }))
        .step(
          'fraud',
          async (ctx) => {
            await pause(paceMs * 2)
            if (ctx.attempt === 0) throw new RetryableError('the scoring service answered 503')
            return { score: 0.04 }
          },
          { retry: { maxAttempts: 3, initialMs: paceMs } },
        ),
    )
    .foreach('documents', { over: 'input.documents', concurrency: 8 }, (body) =>
      body.step('read', (_, name) => pause(paceMs * (1 + (name.length % 3)), { name })),
    )
    .agent('assess', async (ctx) => {
      await think(ctx, 'plan', paceMs * 3, 4_812, 237)
      await ctx.withSpan('look_up_prices', () => pause(paceMs))
      await think(ctx, 'write_verdict', paceMs * 5, 6_140, 912)
      return {
        verdict: 'pay',
        confidence: 0.93,
        reasons: ['Water damage is covered', 'The invoice matches the photos'],
      }
    })
    .waitFor('approval', {
      event: ['approved', 'rejected'],
      key: '${input.claim}',
      timeoutMs: 604_800_000,
      when: when('input.amount', 'gt', 500),
    })
    .step('pay', (_, { amount }) => {
      if (amount < 0) throw new StepFailure('the bank refused a negative amount', { details: { code: 'AM02' } })
      return { paid: amount }
    })
    .output({ paid: '${steps.pay.output.paid}', by: '${steps.approval.output.by}' })

export const claim = (id: string, amount = 1_840): Claim => ({
  claim: id,
  amount,
  documents: ['invoice.pdf', 'kitchen-photo.jpg', 'report.pdf'],
})

/** Item 7,777 fails, and the rest go on. */
export const manyItems = workflow<number[]>({ id: 'many_items' }).foreach(
  'rows',
  { over: 'input', maxItems: 10_000, onError: 'continue' },
  (body) =>
    body.step('row', (_, item) => {
      if (item === 7_777) throw new Error('row 7777 has no date')
      return { doubled: item * 2 }
    }),
)

export const TEN_THOUSAND = Array.from({ length: 10_000 }, (_, index) => index)

export const manyNodes = {
  id: 'many_nodes',
  body: { steps: Array.from({ length: 1_000 }, (_, index) => ({ id: `nap_${index}`, kind: 'sleep', ms: 0 })) },
}

export const echo = workflow({ id: 'echo' })
  .step('echo', (_, input) => input)
  .output('${steps.echo.output}')

/** Just under 4 MiB of JSON, in 125,000 objects. */
export const largeValue = () => Array.from({ length: 125_000 }, (_, id) => ({ id, name: 'a record' }))
