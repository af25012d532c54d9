import { jsonBytes } from '../../common/json.ts'
import type { JsonObject } from '../../common/json-types.ts'
import { timestamp } from '../../common/time.ts'
import { type Position, type Step, stepAt } from '../../definition/plan.ts'
import { formatLeaseId } from '../../wire/lease-id.ts'
import type { Lease } from '../../wire/steps.ts'
import { formatTraceparent } from '../../wire/trace-context.ts'
import { mustAskFirst, stepsSoFar } from '../code/news.ts'
import type { RunState } from '../context.ts'
import { SKIPPED, viewStep } from '../scope.ts'
import { readState } from '../shared-state.ts'
import { aloneMs, workOf } from '../state/attempt-rules.ts'
import { idempotencyKeyOf } from '../state/renames.ts'
import type { HeldLease, LiveAttempt } from '../state/types/attempts.ts'
import type { StepState } from '../state/types/steps.ts'
import { bytesOf, load } from '../state/values.ts'
import { briefError, correlationOf, parentSpanOf } from './run.ts'

const MAX_PRIOR_OUTPUT_BYTES = 1024 * 1024
const MAX_PRIOR_BYTES = 3 * MAX_PRIOR_OUTPUT_BYTES

export interface Prior {
  steps: JsonObject
  bytes: number
}

export function viewLease(
  run: RunState,
  step: Step,
  attempt: LiveAttempt,
  held: HeldLease,
  given: Pick<Lease, 'input' | 'prior' | 'approvals'>,
): Lease {
  const { spec, head, values } = run
  const work = workOf(run.plan, attempt)
  return {
    lease_id: formatLeaseId({ runId: spec.id, commit: held.commit, token: held.token }),
    run_id: spec.id,
    project: spec.project,
    definition_id: spec.definitionId,
    definition_version: spec.version,
    step_key: step.key,
    step_id: work.id,
    kind: work.kind ?? 'task',
    attempt: attempt.attempt,
    effect: work.effect ?? 'at_least_once',
    expires_at: timestamp(held.until),
    idempotency_key: idempotencyKeyOf(run, step.key, attempt.origin),
    input: given.input,
    state: readState(values, head.state),
    prior: given.prior,
    correlation: correlationOf(spec),
    trace_id: spec.traceId,
    span_id: attempt.span,
    parent_span_id: parentSpanOf(run, step),
    traceparent: formatTraceparent({
      traceId: spec.traceId,
      spanId: attempt.span,
      sampled: spec.caller?.sampled ?? true,
    }),
    deadline_ms: work.step_timeout_ms,
    checkpoint: load(values, attempt.checkpoint),
    code_version: held.codeVersion,
    lapsed: held.returned,
    alone_ms: held.alone ? aloneMs(attempt) : undefined,
    ask_first: attempt.code ? undefined : mustAskFirst(run, step.key),
    steps: stepsSoFar(run, step.key),
    stored_chunks: run.attempts.get(step.key)?.chunks,
    approvals: given.approvals,
    retry_any_throw: work.retry?.any_throw,
  }
}

/** The top-level steps that have ended, for workers that read them from the lease. */
export function priorOf(run: RunState, shown: 'results' | 'statuses' | 'nothing'): Prior {
  const ended = shown === 'nothing' ? [] : run.plan.root.members.slice(0, run.head.index)
  const stateAt = ({ pattern }: Position): StepState => run.frames.get(pattern) ?? SKIPPED
  const outputBytes = ended
    .map(stateAt)
    .reduce((sum, { output, progress }) => sum + bytesOf(output) + (progress?.bytes ?? 0), 0)
  const brief = (position: Position): JsonObject => {
    const { status, error, progress } = stateAt(position)
    const branches = position.node.kind === 'parallel' && progress ? position.members : []
    return {
      status,
      ...(error && { error: { ...briefError(run, error) } }),
      ...Object.fromEntries(branches.map((branch) => [branch.node.id, brief(branch)])),
    }
  }
  const priorBy = (view: (position: Position) => JsonObject): Prior => {
    const steps = Object.fromEntries(ended.map((position) => [position.node.id, view(position)]))
    return { steps, bytes: jsonBytes(steps) }
  }
  if (shown !== 'results') return priorBy((position) => ({ status: stateAt(position).status }))
  if (outputBytes > MAX_PRIOR_OUTPUT_BYTES) return priorBy(brief)
  const whole = priorBy((position) => JSON.parse(JSON.stringify(viewStep(run, stepAt(position), stateAt(position)))))
  // A container shows each output more than once, and so again at each level.
  return whole.bytes > MAX_PRIOR_BYTES ? priorBy(brief) : whole
}
