/** Ways for a step to end, and what they mean for the container around it. */
import { RenderError } from '../common/errors.ts'
import { clip } from '../common/json.ts'
import type { Position } from '../definition/plan.ts'
import type { StepError } from '../wire/steps.ts'
import type { RunRecords } from './state/run-records.ts'
import type { Stop } from './state/types/run.ts'
import type { Outcome, StepState } from './state/types/steps.ts'

export const MAX_MESSAGE_CHARS = 4_096

const FIRMNESS: (Stop | undefined)[] = [undefined, 'drain', 'cancel', 'abandon']

export const isFirmer = (stop: Stop, than: Stop | undefined): boolean => FIRMNESS.indexOf(stop) > FIRMNESS.indexOf(than)

/** Told to stop more firmly than `drain`, which lets what is under way finish. */
export const isCancelled = (stop: Stop | undefined): boolean => stop === 'cancel' || stop === 'abandon'

export function failure({ values }: RunRecords, { class: errorClass, message, details }: StepError): Outcome {
  const error = {
    class: errorClass,
    message: clip(message, MAX_MESSAGE_CHARS),
    ...(details !== undefined && { details }),
  }
  return { status: 'failed', error: values.put(error) }
}

/** The failure that a `RenderError` stands for. Any other error is thrown on. */
export function renderFailure(run: RunRecords, error: unknown, prefix = ''): Outcome {
  if (!(error instanceof RenderError)) throw error
  return failure(run, { class: 'invalid_input', message: prefix + error.message })
}

/** The error of a step that was stopped while a worker or a child had it. */
export function stopError({ head }: RunRecords): StepError {
  return { class: 'cancelled', message: head.ending ? 'the run ended before this step did' : 'the step was stopped' }
}

/** How a sleep, a wait or a container ends when it is stopped. In a run that goes on, that is no failure. */
export function stoppedOutcome(run: RunRecords, { onFailure }: Position): Outcome {
  const { ending } = run.head
  return ending && (!onFailure || ending.abandon) ? failure(run, stopError(run)) : { status: 'skipped' }
}

export function isFailure({ node }: Position, { status }: Pick<StepState, 'status'>): boolean {
  if (status === 'timed_out') return !('on_timeout' in node) || node.on_timeout !== 'continue'
  return status === 'failed'
}

/** The steps of a sequence and the branches of a switch depend on each other, so they inherit no `on_error`. */
export const runsMembersApart = ({ node }: Position): boolean =>
  node.kind === 'parallel' || node.kind === 'foreach' || node.kind === 'loop'

export function continuesOnError(position: Position): boolean {
  const own = ({ node }: Position) => ('on_error' in node ? node.on_error : undefined)
  const { parent } = position
  return (own(position) ?? (parent && runsMembersApart(parent) ? own(parent) : undefined)) === 'continue'
}
