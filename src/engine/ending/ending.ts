/** From the reason to end to the end itself: stopping live work, then compensations, then `on_failure`. */
import { expected, invariant } from '../../common/invariant.ts'
import { ROOT, stepAt } from '../../definition/plan.ts'
import { dropAttempt } from '../attempts/attempts.ts'
import { record, type Transition } from '../context.ts'
import { spreadPause } from '../controls.ts'
import { announceCancelOn } from '../events/cancel-on.ts'
import { openStep, stopStep } from '../frames.ts'
import { stopChild } from '../nodes/subworkflow.ts'
import { isFirmer } from '../outcomes.ts'
import { isLive } from '../state/frame-index.ts'
import { undoRun } from './undo.ts'
import { hasStepsToUndo } from './undo-list.ts'

/** Acts once on a reason to end, and once more if the run is then abandoned. */
export function stopLiveWork(tx: Transition): void {
  const { head, plan, attempts, children } = tx.run
  const stop = head.ending?.abandon ? 'abandon' : 'cancel'
  if (!head.ending || !isFirmer(stop, head.stopSent)) return
  if (!head.stopSent) announceCancelOn(tx, 'close')
  // It will never begin, and its `on_failure` needs no slot.
  if (head.phase === 'queued') tx.effects.push({ type: 'slot', release: true })
  head.stopSent = stop
  // A pause of the compensations stands: a run that 0.1.0 left compensating comes here once more.
  if (head.phase !== 'compensating') spreadPause(tx, false)
  stopStep(tx, stepAt(plan.root), stop)
  if (head.ending.status === 'succeeded') return
  if (plan.onFailure) stopStep(tx, stepAt(plan.onFailure), stop)
  for (const child of children.values()) stopChild(tx, child, stop)
  if (stop === 'abandon') for (const compensation of [...attempts.values()]) dropAttempt(tx, compensation)
}

/** True if it has opened a step, which must be advanced before it is asked again. */
export function advanceEnding(tx: Transition): boolean {
  const { run } = tx
  const { head, plan, frames } = run
  if (!head.ending) return false
  const { status, abandon } = head.ending
  if (head.phase === 'on_failure') {
    if (isLive(plan.onFailure && frames.get(plan.onFailure.node.id))) return false
  } else if (status !== 'succeeded' && !abandon) {
    if (compensate(tx)) return false
    if (plan.onFailure && status !== 'cancelled') {
      head.phase = 'on_failure'
      openStep(tx, stepAt(plan.onFailure))
      return true
    }
  }
  invariant(run.attempts.size === 0 && !isLive(frames.get(ROOT)), 'a run ends with no step under way')
  finish(tx)
  return false
}

/** True while there is more to wait for. Children go first: their steps are the newest. */
function compensate(tx: Transition): boolean {
  const { run } = tx
  const awaitsSteps = isLive(run.frames.get(ROOT))
  if (run.head.phase !== 'compensating') {
    // A child from code has no pin to say whether it compensates, and what it leaves undone must show on this run.
    const mayUndo = [...run.children.values()].some(({ version }) => version !== undefined)
    if (!awaitsSteps && !mayUndo && !hasStepsToUndo(run)) return false
    run.head.phase = 'compensating'
    record(tx, 'run_compensating', { ending_as: run.head.ending?.status ?? null })
  }
  return awaitsSteps || run.children.size > 0 || undoRun(tx)
}

/** Children's records stay until they have ended too: that is how the run knows that its whole tree has. */
export function finish(tx: Transition): void {
  const { head, spec } = tx.run
  const { status, error, code } = expected(head.ending, 'the reason to end')
  head.phase = 'ended'
  head.endedAt = tx.now
  spreadPause(tx, false)
  for (const [key] of tx.run.holds.entries()) tx.effects.push({ type: 'leave_rate', key })
  // A budget is still charged for what a stopped step reports late.
  for (const table of [tx.run.holds, tx.run.refusals, ...(spec.budgets ? [] : [tx.run.charges])])
    for (const [key] of table.entries()) table.delete(key)
  if (spec.slots) tx.effects.push({ type: 'slot', release: true })
  if (spec.parent) tx.effects.push({ type: 'ended' })
  record(tx, 'run_ended', { status, ...(error !== undefined && { error }), ...(code && { error_code: code }) })
}
