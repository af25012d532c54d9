/** The engine's own spans. They hold no inputs or outputs: those are workflow data, and are never redacted. */
import type { JsonObject } from '../../common/json-types.ts'
import { timestamp } from '../../common/time.ts'
import { type Step, stepAt } from '../../definition/plan.ts'
import type { Span } from '../../wire/steps.ts'
import { behaviourOf, type RunState } from '../context.ts'
import { shownStartOf, summaryOf } from '../nodes/container.ts'
import type { Entry } from '../state/journal.ts'
import { load } from '../state/values.ts'
import { type Activity, endedActivities, liveActivities, wasStopped } from './attempts.ts'
import { briefError, optionalTime, parentSpanOf, spanOfContainer } from './run.ts'

function statusOf(status: string): Span['status'] {
  if (status === 'succeeded' || status === 'skipped') return 'ok'
  return status === 'failed' || status === 'timed_out' || status === 'cancelled' ? 'error' : 'running'
}

/** The run's span, and one for each container outside items and rounds. */
export function outerSpans(run: RunState): Span[] {
  const { spec, head } = run
  const own: Span = {
    span_id: spec.span,
    parent_span_id: spec.parent?.span ?? spec.caller?.spanId,
    name: spec.definitionId,
    kind: 'run',
    status: statusOf(run.status),
    start_time: timestamp(spec.createdAt),
    end_time: optionalTime(head.endedAt),
    cost_usd: head.cost,
    attributes: { run_id: spec.id, definition_version: spec.version, status: run.status },
    error: run.ended ? head.ending?.error : undefined,
  }
  const outer = run.plan.positions().filter(({ iterations }) => iterations.length === 0)
  return [own, ...outer.flatMap((position) => spanOfFrame(run, stepAt(position)))]
}

/** The other spans that ended in a commit that was made `at` that time. */
export function endedSpans(run: RunState, journal: Entry[], at: number): Span[] {
  const containers = journal.flatMap((entry) => {
    if (!('kind' in entry) || entry.kind !== 'container_ended') return []
    const step = run.plan.step(String(entry.payload.step_key))
    return step.indices.length > 0 ? [containerSpan(run, step, entry.payload, entry.startedAt ?? at, at)] : []
  })
  return [...endedActivities(journal, at).map((activity) => activitySpan(run, activity)), ...containers]
}

export function liveSpans(run: RunState): Span[] {
  const containers = [...run.frames.entries()].flatMap(([key, { status, progress }]) =>
    status === 'running' && progress && key.includes('[') ? spanOfFrame(run, run.plan.step(key)) : [],
  )
  return [...containers, ...Array.from(liveActivities(run), (activity) => activitySpan(run, activity))]
}

function spanOfFrame(run: RunState, step: Step): Span[] {
  const frame = run.frames.get(step.key)
  return frame?.progress
    ? [containerSpan(run, step, summaryOf(step, frame), shownStartOf(frame) ?? 0, frame.endedAt)]
    : []
}

function containerSpan(run: RunState, step: Step, attributes: JsonObject, startedAt: number, endedAt?: number): Span {
  return {
    span_id: spanOfContainer(run, step),
    parent_span_id: parentSpanOf(run, step),
    name: step.key,
    kind: step.node.kind ?? 'task',
    status: statusOf(String(attributes.status)),
    start_time: timestamp(startedAt),
    end_time: optionalTime(endedAt),
    attributes,
  }
}

function activitySpan(run: RunState, activity: Activity): Span {
  const { key, attempt, status, childRunId } = activity
  const step = run.plan.step(key, activity.code)
  const stopped = wasStopped(run, activity)
  const error = stopped ? undefined : briefError(run, activity.error)
  return {
    span_id: activity.span,
    parent_span_id: parentSpanOf(run, step),
    name: key,
    kind: status === 'skipped' && !stopped ? 'skip' : (behaviourOf(run, step).spanKind ?? step.node.kind ?? 'task'),
    status: stopped ? 'ok' : statusOf(status),
    start_time: timestamp(activity.startedAt ?? activity.createdAt),
    end_time: optionalTime(activity.endedAt),
    usage: load(run.values, activity.usage),
    cost_usd: activity.cost,
    attributes: {
      step_key: key,
      attempt,
      status,
      ...(stopped && { stopped }),
      ...(childRunId && { child_run_id: childRunId }),
    },
    error: error && { class: error.class, message: error.message },
  }
}
