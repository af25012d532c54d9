import { RetryableError, when, workflow } from 'stepward'

const WEEK_MS = 7 * 86_400_000

/** Stands in for a mail relay that is busy at the first try, so that the demo shows a retry. */
async function mail(_text: string, attempt: number): Promise<boolean> {
  return attempt > 0
}

export const supportTicket = workflow<{ ticket: string; text: string }>({ id: 'support_ticket' })
  .step('classify', (_ctx, { text }) => ({ kind: /crash|error|broken/i.test(text) ? 'bug' : 'question' }))
  .agent(
    'draft',
    (ctx, { kind }) =>
      // No model is called: the text and the token counts are scripted. The engine prices them as it would real ones.
      ctx.withSpan('model_call', (span) => {
        span.setModel('claude-sonnet-4', 'anthropic')
        span.setUsage({ inputTokens: 812, outputTokens: 37 })
        return `Thank you for writing. We are looking into your ${kind}.`
      }),
    { input: { kind: '${steps.classify.output.kind}' } },
  )
  .waitFor('approval', {
    event: 'approved',
    key: '${input.ticket}',
    timeoutMs: WEEK_MS,
    when: when('steps.classify.output.kind', 'eq', 'bug'),
  })
  .step(
    'send',
    async (ctx, { text }) => {
      if (!(await mail(text, ctx.attempt))) throw new RetryableError('the mail relay is busy')
      return { sent: true }
    },
    { input: { text: '${steps.draft.output}' }, effect: 'at_most_once', retry: { maxAttempts: 3, initialMs: 500 } },
  )
  .output({ reply: '${steps.draft.output}', sent: '${steps.send.output.sent}' })
