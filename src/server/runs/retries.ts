import { isRefusal, Refusal } from '../../common/errors.ts'
import { retryIdOf } from '../../wire/retry-id.ts'
import type { RetryRequest, Run } from '../../wire/runs.ts'
import { definitionFormat } from '../definitions/format.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import { runOf } from './client.ts'
import { prepareStart } from './prepare.ts'
import { checkRetry, reviewOf } from './retry-checks.ts'

export async function retryRun(caller: Caller, runId: string, { version, ...options }: RetryRequest): Promise<Run> {
  const { platform } = caller
  const id = retryIdOf(runId)
  const existing = await runOf(platform, id)
    .result({ ...scopeOf(caller), waitMs: 0 })
    .catch((error: unknown) => {
      if (!isRefusal(error, 'not_found')) throw error
    })
  if (existing) return existing
  const { run, review } = await reviewOf(platform, runId, { ...scopeOf(caller), options })
  if (run.parent_run_id) throw new Refusal('conflict', `Run ${runId} is a child; retry its root, ${run.root_run_id}.`)
  if (run.status === 'succeeded' && options.from_step === undefined) {
    throw new Refusal('conflict', `Run ${runId} succeeded; name the step to run again from, with from_step.`)
  }
  const prepared = await prepareStart(platform, id, run.project, run.definition_id, version ?? run.definition_version)
  await checkRetry(platform, { run, review }, prepared, options)
  const { project: _, run_id: __, ...correlation } = run.correlation
  const start = {
    ...prepared,
    input: run.input ?? null,
    correlation,
    scheduledFor: run.scheduled_for,
    retry: { runId, options },
    firstCreatedAt: review.firstCreatedAt,
    restartedAt: options.from_step !== undefined || review.compensated.length > 0 ? platform.now() : review.restartedAt,
  }
  return runOf(platform, id, definitionFormat(start.body)).start({ start, waitMs: 0 })
}
