/** What a retry does with each step that began in the ended run, or in a run that it retried in its turn. */
import { Refusal } from '../../common/errors.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import type { ChildRetry, RetryOptions } from '../state/types/run.ts'
import type { MadeStep } from '../state/types/steps.ts'
import { AnsweredSteps } from './answered-steps.ts'
import type { FailedItems } from './failed-items.ts'
import { isGiven } from './given.ts'
import { history, type PastStep, type Retry } from './history.ts'
import { keptFor, wasAnswered } from './kept.ts'
import { causeOfFailure, judgeMade } from './made-steps.ts'

/** `resume` runs it again under the same idempotency key, `redo` under a new one; `given` takes an output from the request. */
export type RetryAction = 'keep' | 'given' | 'resume' | 'redo'

export interface PlannedStep extends PastStep {
  action: RetryAction
  /** It resumes with nothing but its key: no checkpoint, no steps from code, and a child from its start. */
  restarts?: boolean
  /** For a subworkflow: how its child is retried. */
  retryAs?: ChildRetry
  /** For a wait that would be kept: the step that it answered, if that is not. Then the wait is not either. */
  waitsAgainFor?: string
}

export function* planRetry(run: RunState, options: RetryOptions, failedItems: FailedItems): Generator<PlannedStep> {
  const retry: Retry = {
    run,
    from: options.redo ? 0 : restartIndex(run, options.from_step),
    failedItems,
    undoneAtEnd: new Set(),
    wentPast: new Map(),
    answered: new AnsweredSteps(run.plan),
  }
  /** By step key, for whose sake it was undone. */
  const undone = new Map<string, string | undefined>()
  for (const { key, by, error, inDoubt, undoFor } of run.undone) {
    if ((error || inDoubt) && !isGiven(options, by)) continue
    undone.set(key, undoFor)
    if (undoFor !== undefined) retry.wentPast.set(undoFor, false)
    else
      for (const step of [run.plan.step(key), ...containersAround(run.plan.step(key))]) retry.undoneAtEnd.add(step.key)
  }
  for (const past of history(retry)) {
    const { step, state, passed, child } = past
    const succeeded = state.status === 'succeeded'
    const wasUndone = undone.has(step.key) || state.undone === true
    const staysUndone = state.undone ? !failedItems.isInReopened(step) : retry.wentPast.get(undone.get(step.key))
    const reason = failedItems.reasonFor(step)
    const again = reason || failedItems.hasItemsInChild(step) || failedItems.reopens(step)
    const stands = !again && !past.outdated && (succeeded ? !wasUndone || staysUndone : passed)
    const isContainer = step.position.members.length > 0
    if (past.lost) yield* traceOfLost(past, wasUndone)
    else if (past.rejoined) yield { ...past, action: 'keep' }
    else if (!isContainer && !past.final && isGiven(options, step.key)) {
      retry.answered.noteNewResult(step)
      yield { ...past, action: 'given' }
    } else if (stands && step.position.top < retry.from) {
      const waitsAgainFor = wasAnswered(state) && !past.final ? retry.answered.repeatedFor(step) : undefined
      if (waitsAgainFor) retry.answered.noteRepeat(step)
      yield { ...past, state: wasUndone ? { ...state, undone: true } : state, action: 'keep', waitsAgainFor }
    } else if (!isContainer) {
      retry.answered.noteRepeat(step)
      // What it did for a failed item still stands, and only its old key keeps that from being done twice.
      const keepsKey = again && reason !== 'stale' && step.position.top < retry.from && step.node.kind !== 'wait_event'
      if ((succeeded && !keepsKey) || wasUndone || (options.redo && child)) yield { ...past, action: 'redo' }
      else yield resumed(retry, past, reason !== undefined)
    }
  }
}

function resumed({ run, failedItems }: Retry, past: PastStep, restarts: boolean): PlannedStep {
  const { step, child } = past
  const planned = { ...past, action: 'resume', restarts } as const
  if (child === undefined) return planned
  // This run may itself have been a retry that ended before it could start that child again.
  const earlier = keptFor(run, step.key)
  const inherited = earlier?.child === child ? earlier.retryAs : undefined
  return { ...planned, retryAs: childRetry(failedItems, step.key, restarts) ?? inherited }
}

function childRetry(failedItems: FailedItems, key: string, restarts?: boolean): ChildRetry | undefined {
  const items = failedItems.inChild(key)
  return restarts ? { restart: true } : items && { failed_items: true, children: items.children }
}

export interface PlannedMade {
  key: string
  made: MadeStep
  action: RetryAction
  /** Its body went on from its failure, and then threw it. */
  handled: boolean
}

/** The steps from code of a body that runs again. */
export function* planMade(
  run: RunState,
  { step, state, action, restarts }: PlannedStep,
  options: RetryOptions,
  failedItems: FailedItems,
): Generator<PlannedMade> {
  const resumes = action === 'resume' && !state.made?.discarded
  const cause = causeOfFailure(run, state)
  // A body that was itself kept has the outputs of none of its steps.
  let trusted = restarts || (state.status === 'succeeded' && keptFor(run, step.key)?.outcome) ? -1 : Infinity
  let position = 0
  for (const [made, kept] of judgeMade(run, state.made)) {
    const key = `${step.key}/${made.name}`
    const retryAs = made.lineage && childRetry(failedItems, key, restarts)
    // One that the body asked for after that child had answered may have read it.
    if (retryAs) trusted = Math.min(trusted, position)
    position++
    const rethrown = made.name === cause || undefined
    const stopped = retryAs !== undefined || made.follows > trusted || made.stopped
    const planned = { key, made: { ...made, rethrown, stopped, retryAs: retryAs ?? made.retryAs }, handled: false }
    if (!resumes) yield { ...planned, action: 'redo' }
    else if ((made.status !== 'succeeded' || stopped) && isGiven(options, key)) yield { ...planned, action: 'given' }
    else yield { ...planned, action: kept && !rethrown && !stopped ? 'keep' : 'resume', handled: kept && !!rethrown }
  }
}

/** A loser keeps no result. But a later retry may run the race again, and must know what had begun under which key. */
function* traceOfLost(past: PastStep, wasUndone: boolean): Generator<PlannedStep> {
  const { step, state, lost } = past
  const succeeded = state.status === 'succeeded'
  const origin = succeeded || wasUndone ? undefined : state.origin
  const unknown =
    state.unknown || (succeeded && 'effect' in step.node && step.node.effect === 'at_most_once') || undefined
  const status = lost === 'branch' ? 'skipped' : 'running'
  const made = state.made && { ...state.made, discarded: state.made.discarded || origin === undefined }
  if (lost === 'branch' || origin || unknown || made)
    yield { ...past, state: { status, stopped: true, origin, unknown, made }, action: 'keep' }
}

function restartIndex({ plan }: RunState, fromStep: string | undefined): number {
  if (fromStep === undefined) return Infinity
  const index = plan.body.steps.findIndex(({ id }) => id === fromStep)
  if (index >= 0) return index
  throw new Refusal('bad_request', `from_step: the definition has no top-level step ${fromStep}.`, {
    field: 'from_step',
  })
}
