/** How a step's result becomes part of the run. */
import { RenderError } from '../common/errors.ts'
import { expected } from '../common/invariant.ts'
import { clip } from '../common/json.ts'
import type { ContainerNode, MemberNode, WorkflowNode } from '../definition/types.ts'
import type { StepError } from '../wire/steps.ts'
import type { RunState } from './state/run-state.ts'
import type { Outcome, Place, Step } from './state/types.ts'
import { bytesOf } from './state/values.ts'
import { type Ended, newSpanId, type Transition } from './transition.ts'

export const MAX_MESSAGE_CHARS = 4_096

export function updateStep(run: RunState, id: string, changes: Partial<Step>): void {
  run.steps.set(id, { ...expected(run.steps.get(id), `step ${id}`), ...changes })
}

export function failure({ values }: RunState, error: StepError): Outcome {
  return {
    status: 'failed',
    error: values.put({
      class: error.class,
      message: clip(error.message, MAX_MESSAGE_CHARS),
      ...(error.details !== undefined && { details: error.details }),
    }),
  }
}

export const INTERRUPTED: StepError = { class: 'cancelled', message: 'the run ended before this step did' }

/** Ends a step that is not a leased attempt: journals it and records its outcome. */
export function finishStep(tx: Transition, place: Place, outcome: Outcome, details: Partial<Ended> = {}): void {
  const { status, output, error, event } = outcome
  const span = details.span ?? newSpanId(tx)
  tx.entries.push({ ended: { place, attempt: 0, createdAt: tx.now, status, output, error, event, ...details, span } })
  conclude(tx, place, outcome)
}

/** Runs `begin`, and fails the step if its templates cannot be rendered. */
export function failOnRenderError(tx: Transition, place: Place, begin: () => void): void {
  try {
    begin()
  } catch (error) {
    if (!(error instanceof RenderError)) throw error
    finishStep(tx, place, failure(tx.run, { class: 'invalid_input', message: error.message }))
  }
}

/** Records the final outcome of a step that is already in the journal. */
export function conclude(tx: Transition, place: Place, outcome: Outcome): void {
  const { run } = tx
  const { node, container, undoes } = run.plan.position(place.node)
  if (undoes) {
    const { key } = expected(run.undo.at(run.undo.length - (run.head.undone ?? 0)), 'the step being undone')
    const { error } = outcome.status === 'skipped' ? failure(run, INTERRUPTED) : outcome
    run.undone.push({ key, node: node.id, by: place.key, error, unknown: outcome.unknown })
    return
  }
  const { status, output, origin, inDoubt } = outcome
  if ((status === 'succeeded' || inDoubt) && 'compensate' in node && node.compensate) {
    run.undo.push({
      key: place.key,
      node: node.id,
      index: place.index,
      own: { status, output, origin, inDoubt },
    })
  }
  if (container) concludeMember(run, container, node as MemberNode, place, outcome)
  else endStep(tx, node.id, outcome, stopsRun(node as WorkflowNode, outcome))
}

export function endStep(tx: Transition, id: string, outcome: Outcome, stops: boolean): void {
  updateStep(tx.run, id, {
    ...outcome,
    endedAt: tx.now,
    stopsRun: stops || undefined,
    dueAt: undefined,
    wait: undefined,
  })
}

function stopsRun(node: WorkflowNode, { status }: Outcome): boolean {
  if (status === 'timed_out' && node.kind === 'wait_event' && node.on_timeout === 'continue') return false
  return (status === 'failed' || status === 'timed_out') && node.on_error !== 'continue'
}

function concludeMember(
  run: RunState,
  container: ContainerNode,
  node: MemberNode,
  place: Place,
  outcome: Outcome,
): void {
  const members = { ...expected(run.steps.get(container.id)?.members, `the progress of ${container.id}`) }
  run.members(container.id).push({ ...outcome, index: place.index ?? 0 })
  members.ended++
  members.bytes += bytesOf(outcome.output) + bytesOf(outcome.error)
  if (outcome.error) {
    members.failed++
    const halts = (node.on_error ?? container.on_error) !== 'continue' && !members.halted
    if (halts || !members.failure) members.failure = { key: place.key, error: outcome.error }
    if (halts) members.halted = true
  }
  updateStep(run, container.id, { members })
}
