/** What an operator, or a parent, can tell a run to do. */
import { Refusal } from '../common/errors.ts'
import { returnUnusedSlots } from './attempts/slots.ts'
import { record, requestEnd, type Transition } from './context.ts'
import { claimDeadline } from './state/attempt-rules.ts'
import type { Stop } from './state/types/run.ts'

export interface ParentControl {
  revision: number
  paused: boolean
  stop?: Stop
}

export function stopRun(tx: Transition, stop: Stop): void {
  const { head } = tx.run
  if (tx.run.ended) return
  if (stop === 'drain') head.draining = true
  else requestEnd(tx, { status: 'cancelled', code: 'cancelled' })
  if (stop === 'abandon' && head.ending) head.ending = { ...head.ending, abandon: true }
}

/** An operator's pause or resume. Neither undoes a pause of the parent. */
export function pauseRun(tx: Transition, paused: boolean): Refusal | undefined {
  const { head, spec, ended } = tx.run
  if (ended) return undefined
  if (spec.parent && !paused && head.pausedByParent && !head.pausedItself) {
    const message = `Run ${spec.id} is paused because its parent is; resume ${spec.parent.runId}.`
    return new Refusal('conflict', message, { run_id: spec.parent.runId })
  }
  head.pausedItself = (spec.parent && paused) || undefined
  setPaused(tx, paused || head.pausedByParent === true)
  return undefined
}

function setPaused(tx: Transition, paused: boolean): void {
  const { run } = tx
  if (run.ended || paused === (run.head.paused ?? false)) return
  record(tx, paused ? 'run_paused' : 'run_unpaused')
  spreadPause(tx, paused)
}

/** Children that were stopped earlier must hear of it too: they may still have compensations or `on_failure` to run. */
export function spreadPause(tx: Transition, paused: boolean): void {
  const { run, effects, now } = tx
  if (paused === (run.head.paused ?? false)) return
  run.head.paused = paused || undefined
  if (paused) returnUnusedSlots(tx)
  if (!paused) run.head.pausedByParent = run.head.pausedItself = undefined
  for (const attempt of paused ? [] : [...run.attempts.values()]) {
    const claimBy = claimDeadline(run.plan, attempt, now)
    if (claimBy !== undefined) run.attempts.set(attempt.key, { ...attempt, claimBy })
  }
  for (const { key } of run.children.values()) effects.push({ type: 'child', key, action: 'pause' })
}

/** A pause and a resume can overtake each other; a stop counts whenever it comes. */
export function applyParentControl(tx: Transition, { revision, paused, stop }: ParentControl): void {
  const { head } = tx.run
  if (tx.run.ended) return
  if (revision > (head.controlled ?? 0)) {
    head.controlled = revision
    head.pausedByParent = paused || undefined
    // The parent may be waiting for this run to end.
    if (stop) head.pausedItself = undefined
    setPaused(tx, paused || head.pausedItself === true)
  }
  if (stop) stopRun(tx, stop)
}
