import type { CompensationOutcome, Correlation, Run } from '../../protocol/runs.ts'
import { runDeadline } from '../deadlines.ts'
import { readState } from '../shared-state.ts'
import type { RunState } from '../state/run-state.ts'
import type { Place, Spec } from '../state/types.ts'
import type { Ref } from '../state/values.ts'
import { timestamp } from '../transition.ts'
import { waitingOn } from './waiting-on.ts'

const COMPENSATIONS_SHOWN = 1_000

export function correlationOf({ correlation, project, id }: Spec): Correlation {
  return { ...correlation, project, run_id: id }
}

export function parentSpanOf(run: RunState, place: Place): string {
  const { container, undoes } = run.plan.position(place.node)
  return (container && !undoes && run.steps.get(container.id)?.span) || run.spec.span
}

export function optionalTime(atMs: number | undefined): string | undefined {
  return atMs === undefined || atMs === Infinity ? undefined : timestamp(atMs)
}

export function load<Value>({ values }: RunState, ref: Ref<Value> | undefined): Value | undefined {
  return ref && values.get(ref)
}

/** The run as lists show it: without its input, output, state and compensations. */
export function summarize(run: RunState): Run {
  const { spec, head, plan } = run
  const node = plan.body.steps[head.index]
  const ending = run.ended ? head.ending : undefined
  return {
    run_id: spec.id,
    project: spec.project,
    definition_id: spec.definitionId,
    definition_version: spec.version,
    status: run.status,
    cursor: { index: head.index, construct: node?.kind ?? 'end', step_key: node?.id },
    correlation: correlationOf(spec),
    trace_id: spec.traceId,
    steps_used: head.steps,
    cost_usd: head.cost,
    root_run_id: spec.root.id,
    depth: spec.depth,
    created_at: timestamp(spec.createdAt),
    updated_at: timestamp(head.updatedAt),
    error: ending?.error,
    error_code: ending?.code,
    waiting_on: waitingOn(run),
    max_steps: plan.body.limits?.max_steps,
    max_cost_usd: plan.body.limits?.max_cost_usd,
    deadline_at: optionalTime(runDeadline(run)),
    idempotency_key: spec.idempotencyKey,
    parent_run_id: spec.parent?.runId,
    parent_step_key: spec.parent?.key,
    ended_at: optionalTime(head.endedAt),
    paused: head.paused,
    retry_of: spec.retry?.runId,
    ending_as: run.ended ? undefined : head.ending?.status,
  }
}

export function viewRun(run: RunState, withValues = true): Run {
  const view = summarize(run)
  if (withValues) {
    view.input = load(run, run.spec.input)
    view.output = run.status === 'succeeded' ? load(run, run.head.output) : undefined
    view.state = run.head.state && readState(run.values, run.head.state)
  }
  if (run.undone.length > 0) view.compensations = compensationsOf(run)
  return view
}

function compensationsOf(run: RunState): CompensationOutcome[] {
  const all = [...run.undone]
  if (all.length > COMPENSATIONS_SHOWN) all.sort((a, b) => Number(!a.error) - Number(!b.error))
  return all.slice(0, COMPENSATIONS_SHOWN).map(({ key, node, error }) => ({
    step_key: key,
    compensation: node,
    status: error ? 'failed' : 'succeeded',
    error: load(run, error),
  }))
}
