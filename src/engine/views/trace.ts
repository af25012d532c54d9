/** The engine's own spans. They hold no inputs or outputs: those are workflow data, and are never redacted. */

import { timestamp } from '../../common/time.ts'
import type { Span } from '../../wire/steps.ts'
import type { RunState } from '../state/run-state.ts'
import type { Activity } from './attempts.ts'
import { load, optionalTime, parentSpanOf } from './run.ts'

function statusOf(status: string): Span['status'] {
  if (status === 'succeeded' || status === 'skipped') return 'ok'
  return status === 'failed' || status === 'timed_out' || status === 'cancelled' ? 'error' : 'running'
}

/** The run's span and one for each container. */
export function outerSpans(run: RunState): Span[] {
  const { spec, head } = run
  const spans: Span[] = [
    {
      span_id: spec.span,
      parent_span_id: spec.parent?.span,
      name: spec.definitionId,
      kind: 'run',
      status: statusOf(run.status),
      start_time: timestamp(spec.createdAt),
      end_time: optionalTime(head.endedAt),
      cost_usd: head.cost,
      attributes: { run_id: spec.id, definition_version: spec.version, status: run.status },
      error: run.ended ? head.ending?.error : undefined,
    },
  ]
  for (const { id, kind } of run.plan.body.steps) {
    const step = run.steps.get(id)
    if (!step?.members || !step.span) continue
    spans.push({
      span_id: step.span,
      parent_span_id: spec.span,
      name: id,
      kind,
      status: statusOf(step.status),
      start_time: timestamp(step.startedAt),
      end_time: optionalTime(step.endedAt),
      attributes: { step_key: id, status: step.status },
    })
  }
  return spans
}

export function activitySpan(run: RunState, activity: Activity): Span {
  const { place, attempt, status, childRunId } = activity
  const kind = run.plan.position(place.node).node.kind ?? 'task'
  const error = load(run, activity.error)
  return {
    span_id: activity.span,
    parent_span_id: parentSpanOf(run, place),
    name: place.key,
    kind: status === 'skipped' ? 'skip' : kind === 'wait_event' ? 'wait' : kind === 'sleep_until' ? 'sleep' : kind,
    status: statusOf(status),
    start_time: timestamp(activity.startedAt ?? activity.createdAt),
    end_time: optionalTime(activity.endedAt),
    usage: load(run, activity.usage),
    cost_usd: activity.cost,
    attributes: { step_key: place.key, attempt, status, ...(childRunId && { child_run_id: childRunId }) },
    error: error && { class: error.class, message: error.message },
  }
}
