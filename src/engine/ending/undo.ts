/** Running compensations, one at a time and newest first: for a run that ends, or for a branch or item that did not finish. */
import { expected } from '../../common/invariant.ts'
import { type Step, stepAt } from '../../definition/plan.ts'
import type { Compensation } from '../../definition/types.ts'
import { makeFirstAttempt } from '../attempts/attempts.ts'
import type { RunState, Transition } from '../context.ts'
import { closeStep, recordEnd, updateFrame } from '../frames.ts'
import { renderFailure } from '../outcomes.ts'
import { frameOf, stateOf } from '../state/lookup.ts'
import { addToUndone, containersAround, isDealtWith } from './undo-list.ts'

export function compensationOfEntry(run: RunState, position: number): Step<Compensation> {
  const step = run.plan.step(expected(run.undo.at(position), `entry ${position} of the undo list`).key)
  return stepAt(
    expected(step.position.compensation, `the compensation of ${step.key}`),
    step.indices,
  ) as Step<Compensation>
}

/** True if the entry's compensation is under way, and false if it needs no more waiting. */
function undoEntry(tx: Transition, position: number, undoFor?: string): boolean {
  const { run } = tx
  const { key } = expected(run.undo.at(position), 'an entry of the undo list')
  const compensation = compensationOfEntry(run, position)
  if (run.attempts.get(compensation.key)) return true
  if (isDealtWith(run, key)) return false
  const { inDoubt, origin } = expected(stateOf(run, run.plan.step(key)), `the state of ${key}`)
  if (inDoubt && !compensation.node.when_unknown) {
    addToUndone(run, compensation, { inDoubt, undoFor })
    return false
  }
  try {
    // Undoing the same success has the same idempotency key in every retry that keeps it.
    makeFirstAttempt(tx, compensation, { origin, undoFor })
    return true
  } catch (error) {
    const outcome = renderFailure(run, error)
    recordEnd(tx, compensation, outcome)
    addToUndone(run, compensation, { error: outcome.error, undoFor })
    return false
  }
}

/** Undoes what is inside a step that has its outcome, and then closes it. */
export function advanceUndo(tx: Transition, step: Step): void {
  const { run } = tx
  const depth = containersAround(step).length
  let frame = frameOf(run, step)
  while (frame.lastUndo !== undefined && frame.stop !== 'abandon') {
    if (undoEntry(tx, frame.lastUndo, step.key)) return
    frame = updateFrame(run, step, { lastUndo: run.undo.at(frame.lastUndo)?.previous?.[depth] ?? undefined })
  }
  closeStep(tx, step, frame)
}

/**
 * For after an attempt has ended. If a step was waiting for that to close, it does so before the next result is taken in.
 * Otherwise a member that ended after it could win their container, or use up its tolerance.
 */
export function closeIfUndone(tx: Transition): void {
  const step = tx.revisits.at(-1)
  if (!step || !tx.run.frames.get(step.key)?.undoing || tx.run.head.ending) return
  tx.revisits.pop()
  advanceUndo(tx, step)
}

/** Undoes the whole run. True while there is more to wait for. */
export function undoRun(tx: Transition): boolean {
  const { head, undo, attempts } = tx.run
  while (attempts.size === 0 && (head.undone ?? 0) < undo.length) {
    head.undone = (head.undone ?? 0) + 1
    undoEntry(tx, undo.length - head.undone)
  }
  return attempts.size > 0
}
