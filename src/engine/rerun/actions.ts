/** What a retry does with each step that began in the ended run, or in a run that it retried in its turn. */
import { Refusal } from '../../common/errors.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import type { RetryOptions } from '../state/types.ts'
import { isGiven } from './given.ts'
import { history, type PastStep, type Retry } from './history.ts'

/** `resume` runs it again under the same idempotency key, `redo` under a new one; `given` takes an output from the request. */
export type RetryAction = 'keep' | 'given' | 'resume' | 'redo'

export function* retryActions(run: RunState, options: RetryOptions): Generator<[PastStep, RetryAction]> {
  const retry: Retry = {
    run,
    from: options.redo ? 0 : restartIndex(run, options.from_step),
    undoneAtEnd: new Set(),
    wentPast: new Map(),
    repeated: new Set(),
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
    const staysUndone = state.undone || retry.wentPast.get(undone.get(step.key))
    const stands = succeeded ? !wasUndone || staysUndone : passed
    const isContainer = step.position.members.length > 0
    if (past.lost) yield* traceOfLost(past, wasUndone)
    else if (past.rejoined) yield [past, 'keep']
    else if (!isContainer && !past.settled && isGiven(options, step.key)) yield [past, 'given']
    else if (stands && step.position.top < retry.from)
      yield [wasUndone ? { ...past, state: { ...state, undone: true } } : past, 'keep']
    else if (!isContainer) {
      for (const { node } of [step, ...containersAround(step)]) retry.repeated.add(node.id)
      yield [past, succeeded || wasUndone || (options.redo && child) ? 'redo' : 'resume']
    }
  }
}

/** A loser keeps no result. But a later retry may run the race again, and must know what had begun under which key. */
function* traceOfLost(past: PastStep, wasUndone: boolean): Generator<[PastStep, RetryAction]> {
  const { step, state, lost } = past
  const succeeded = state.status === 'succeeded'
  const origin = succeeded || wasUndone ? undefined : state.origin
  const unknown =
    state.unknown || (succeeded && 'effect' in step.node && step.node.effect === 'at_most_once') || undefined
  const status = lost === 'branch' ? 'skipped' : 'running'
  const made = state.made && { ...state.made, discarded: state.made.discarded || origin === undefined }
  if (lost === 'branch' || origin || unknown || made)
    yield [{ ...past, state: { status, stopped: true, origin, unknown, made } }, 'keep']
}

function restartIndex({ plan }: RunState, fromStep: string | undefined): number {
  if (fromStep === undefined) return Infinity
  const index = plan.body.steps.findIndex(({ id }) => id === fromStep)
  if (index >= 0) return index
  throw new Refusal('bad_request', `from_step: the definition has no top-level step ${fromStep}.`, {
    field: 'from_step',
  })
}
