import { isRefusal, Refusal } from '../../definition/errors.ts'
import type { RetryReview } from '../../engine/retry/export.ts'
import { retryIdOf } from '../../protocol/retry-id.ts'
import type { RetryRequest, Run } from '../../protocol/runs.ts'
import { runOf } from '../addresses.ts'
import type { Platform } from '../platform.ts'
import type { Caller } from './caller.ts'
import { prepareStart } from './starts.ts'
import { MAX_TREE_VISITS, walkTree } from './tree.ts'

const KEYS_LISTED = 20

export async function retryRun(
  { platform, project }: Caller,
  runId: string,
  { version, ...options }: RetryRequest,
): Promise<Run> {
  const source = runOf(platform, runId)
  const id = retryIdOf(runId)
  const existing = await runOf(platform, id)
    .result({ project, waitMs: 0 })
    .catch((error: unknown) => {
      if (!isRefusal(error, 'not_found')) throw error
    })
  if (existing) return existing
  const { run, review } = await source.reviewRetry({ project, options })
  if (run.parent_run_id) throw new Refusal('conflict', `Run ${runId} is a child; retry its root, ${run.root_run_id}.`)
  if (run.status === 'succeeded' && options.from_step === undefined) {
    throw new Refusal('conflict', `Run ${runId} succeeded; name the step to run again from, with from_step.`)
  }
  await checkTree(platform, review, options.force ?? false)
  const { project: _, run_id: __, ...correlation } = run.correlation
  const prepared = await prepareStart(platform, id, run.project, run.definition_id, version ?? run.definition_version)
  const start = {
    ...prepared,
    input: run.input,
    correlation,
    retry: { runId, options },
    firstCreatedAt: review.firstCreatedAt,
  }
  return runOf(platform, id).start({ start, waitMs: 0 })
}

async function checkTree(platform: Platform, root: RetryReview, force: boolean): Promise<void> {
  const unsafe = [...root.unsafe]
  const strays = [...root.strays]
  const children = force ? root.children.filter(({ options }) => options.outputs) : root.children
  const checked = await walkTree(children, async ({ key, runId, options }) => {
    const { review } = await runOf(platform, runId).reviewRetry({ options })
    for (const step of review.unsafe) unsafe.push({ ...step, key: `${key}/${step.key}` })
    for (const stray of review.strays) strays.push(`${key}/${stray}`)
    return review.children.map((child) => ({ ...child, key: `${key}/${child.key}` }))
  })
  if (strays[0] !== undefined) {
    throw new Refusal('bad_request', `outputs: no step with the key ${JSON.stringify(strays[0])} began in this run.`, {
      field: 'outputs',
    })
  }
  if (force) return
  if (!checked)
    throw new Refusal(
      'conflict',
      `Over ${MAX_TREE_VISITS} child runs would have to be checked for at_most_once steps; pass force: true.`,
    )
  if (unsafe.length === 0) return
  const listed = unsafe.slice(0, KEYS_LISTED)
  const steps = listed
    .map(({ key, succeeded }) => `${key} (${succeeded ? 'it succeeded' : 'its outcome is unknown'})`)
    .join(', ')
  const message = `A retry would run at_most_once steps again: ${steps}. Settle them with outputs, or pass force: true.`
  throw new Refusal('conflict', message, { step_keys: listed.map(({ key }) => key) })
}
