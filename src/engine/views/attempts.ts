import { RenderError } from '../../common/errors.ts'
import type { Json } from '../../common/json-types.ts'
import { timestamp } from '../../common/time.ts'
import type { Attempt, AttemptStatus } from '../../wire/runs.ts'
import { inputAt } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import type { Place } from '../state/types.ts'
import type { Ended } from '../transition.ts'
import { load, optionalTime } from './run.ts'

/** An attempt, sleep, wait or child run, ended or not. */
export interface Activity extends Omit<Ended, 'status'> {
  status: AttemptStatus
  endedAt?: number
  leaseUntil?: number
}

export function* liveActivities(run: RunState): Generator<Activity> {
  if (run.ended) return
  for (const { lease, ...attempt } of run.attempts.values()) {
    const held = attempt.status === 'pending' ? undefined : lease
    yield { ...attempt, owner: held?.owner, leaseUntil: held?.until }
  }
  for (const { place, span, createdAt, runId, cost } of run.children.values()) {
    yield { place, attempt: 0, status: 'pending', span, createdAt, childRunId: runId, cost: cost || undefined }
  }
  const id = run.plan.body.steps[run.head.index]?.id
  const step = run.current
  if (id && step?.span && step.dueAt !== undefined && !step.members) {
    yield { place: { key: id, node: id }, attempt: 0, status: 'pending', span: step.span, createdAt: step.startedAt }
  }
}

export function viewAttempt(run: RunState, activity: Activity, withValues: boolean): Attempt {
  const { place, status } = activity
  const { node } = run.plan.position(place.node)
  const kind = node.kind ?? 'task'
  const worked = kind === 'task' || kind === 'agent'
  const hasInput = withValues && (worked || kind === 'subworkflow') && status !== 'skipped'
  return {
    run_id: run.spec.id,
    step_key: place.key,
    attempt: activity.attempt,
    kind: worked ? kind : 'wait',
    effect: ('effect' in node && node.effect) || 'at_least_once',
    status,
    span_id: activity.span,
    created_at: timestamp(activity.createdAt),
    input: hasInput ? renderedInput(run, place) : undefined,
    output: withValues ? load(run, activity.output) : undefined,
    error: load(run, activity.error),
    usage: load(run, activity.usage),
    cost_usd: activity.cost,
    lease_owner: activity.owner,
    lease_until: optionalTime(activity.leaseUntil),
    started_at: optionalTime(activity.startedAt),
    ended_at: optionalTime(activity.endedAt),
    child_run_id: activity.childRunId,
    kept: activity.kept,
  }
}

/** Nothing for the attempt that failed because its input could not be rendered. */
function renderedInput(run: RunState, place: Place): Json | undefined {
  try {
    return inputAt(run, place)
  } catch (error) {
    if (error instanceof RenderError) return undefined
    throw error
  }
}
