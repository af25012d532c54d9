import { RenderError } from '../../common/errors.ts'
import type { Json } from '../../common/json-types.ts'
import { timestamp } from '../../common/time.ts'
import type { Step } from '../../definition/plan.ts'
import type { Attempt, AttemptStatus } from '../../wire/runs.ts'
import type { RunState } from '../context.ts'
import { isAwaited } from '../nodes/subworkflow.ts'
import { inputAt } from '../scope.ts'
import type { Ended, Entry } from '../state/journal.ts'
import type { CodeNode } from '../state/types/steps.ts'
import { load } from '../state/values.ts'
import { optionalTime } from './run.ts'

/** An attempt, sleep, wait or child run, ended or not. */
export interface Activity extends Omit<Ended, 'status'> {
  status: AttemptStatus
  endedAt?: number
  leaseUntil?: number
  suspended?: boolean
}

export function* liveActivities(run: RunState): Generator<Activity> {
  if (run.ended) return
  for (const { lease, ...attempt } of run.attempts.values()) {
    const held = attempt.status === 'pending' ? undefined : lease
    yield { ...attempt, owner: held?.owner, leaseUntil: held?.until }
  }
  for (const child of run.children.values()) {
    const { key, span, createdAt, runId, cost } = child
    const code = run.frames.get(key)?.code
    if (isAwaited(run, child))
      yield { key, attempt: 0, status: 'pending', span, createdAt, code, childRunId: runId, cost: cost || undefined }
  }
  for (const key of run.frameIndex.timed) {
    const { span, startedAt = 0, progress, code } = run.frames.get(key) ?? {}
    if (span && !progress) yield { key, attempt: 0, status: 'pending', span, createdAt: startedAt, code }
  }
}

/** What ended in a commit that was made `at` that time. */
export function endedActivities(journal: Entry[], at: number): Activity[] {
  return journal.flatMap((entry) => ('ended' in entry ? [{ ...entry.ended, endedAt: at }] : []))
}

export function viewAttempt(run: RunState, activity: Activity, withValues: boolean): Attempt {
  const { key, status } = activity
  const step = run.plan.step(key, activity.code)
  const { node } = step
  const kind = node.kind ?? 'task'
  const worked = kind === 'task' || kind === 'agent'
  // Of the steps from code only a child has an input, and a retry does not take that over.
  const knowsInput = activity.code ? kind === 'subworkflow' && !activity.kept : worked || kind === 'subworkflow'
  const hasInput = withValues && knowsInput && status !== 'skipped'
  return {
    run_id: run.spec.id,
    step_key: key,
    attempt: activity.attempt,
    kind: worked ? kind : 'wait',
    effect: ('effect' in node && node.effect) || 'at_least_once',
    status,
    span_id: activity.span,
    created_at: timestamp(activity.createdAt),
    input: hasInput ? renderedInput(run, step) : undefined,
    output: withValues ? load(run.values, activity.output) : undefined,
    error: load(run.values, activity.error),
    usage: load(run.values, activity.usage),
    cost_usd: activity.cost,
    lease_owner: activity.owner,
    lease_until: optionalTime(activity.leaseUntil),
    started_at: optionalTime(activity.startedAt),
    ended_at: optionalTime(activity.endedAt),
    child_run_id: activity.childRunId,
    kept: activity.kept,
    settled: activity.settled,
    node: activity.code && viewNode(activity.code),
    stopped: wasStopped(run, activity),
    suspended: activity.suspended,
  }
}

function viewNode({ id, under, follows, given, ...node }: CodeNode): Attempt['node'] {
  return { ...node, key: ('key' in node && node.key) || undefined } as Attempt['node']
}

/** A step from code has no guard to skip it, and a body that is skipped after it began had given up its worker. */
export function wasStopped(run: RunState, { code, status, error, startedAt }: Activity): true | undefined {
  if (status === 'skipped') return code !== undefined || startedAt !== undefined || undefined
  return (code && load(run.values, error)?.class === 'cancelled') || undefined
}

/** Nothing for the attempt that failed because its input could not be rendered. */
function renderedInput(run: RunState, step: Step): Json | undefined {
  try {
    return inputAt(run, step)
  } catch (error) {
    if (error instanceof RenderError) return undefined
    throw error
  }
}
