import { RetryableError, StepFailure, workflow } from '../../src/sdk/index.ts'

const DAY_MS = 86_400_000
const USAGE = { model: 'claude-sonnet-4', provider: 'anthropic', inputTokens: 10_000, outputTokens: 2_000 }
const untilAborted = ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject))

export const report = workflow({ id: 'report' }).step('write', () => 'written')

/** Steps from code of every kind. It waits for the signal `approved`, and fails if that has `refuse`. */
export const assistant = workflow({ id: 'assistant' })
  .step('plan', () => 'a node with the name of a step from code')
  .agent('chat', async (ctx) => {
    const plan = (step) => {
      step.addUsage(USAGE)
      step.stream.write(step.attempt === 0 ? 'Let me' : 'I will look up the order.')
      if (step.attempt === 0) throw new RetryableError('the model is overloaded')
      return { queries: ['order A-1'] }
    }
    await ctx.step('plan', plan, { retry: { maxAttempts: 2, initialMs: 0 } })
    await ctx.step('search', (step) => step.withSpan('query', () => ({ found: 1 })))
    await ctx.subworkflow('report', { definition: report })
    const { refuse } = await Promise.race([
      ctx.waitFor('approve', { event: 'approved', timeoutMs: DAY_MS }),
      ctx.waitFor('withdraw', { event: 'withdrawn', key: 'A-1', timeoutMs: DAY_MS }),
      ctx.sleep('remind', { ms: DAY_MS }),
    ])
    const refund = () => (refuse ? Promise.reject(new StepFailure('the bank said no')) : 'refunded')
    return Promise.race([ctx.step('hedge', untilAborted), ctx.step('refund', refund)])
  })
  .output('${steps.chat.output}')

/** Makes `input` steps, a hundred at a time, and then waits. */
export const crawler = workflow<number>({ id: 'crawler' }).agent('crawl', async (ctx, pages) => {
  for (let first = 0; first < pages; first += 100) {
    const numbers = Array.from({ length: Math.min(100, pages - first) }, (_, index) => first + index)
    await Promise.all(numbers.map((page) => ctx.step(`page_${page}`, () => ({ page }))))
  }
  await ctx.waitFor('more', { event: 'more', timeoutMs: DAY_MS })
})

/** Resolves to the run's id once its body has given up its worker at a wait. */
export async function startToWait({ runs }, flow, input = {}): Promise<string> {
  const { run_id } = await runs.start({ definitionId: flow.id, input })
  let waits = false
  for await (const { payload } of runs.watch(run_id, { values: false })) {
    waits ||= payload.reason === 'event'
    if (waits && payload.reason === 'suspended') break
  }
  return run_id
}
