/** Time passing. Every command checks this first, since whoever should wake the run can be late. */
import { expireAttempt } from './attempts/expiry.ts'
import { isSpent, requestEnd, revisit, type Transition } from './context.ts'
import { beginIfDue, debounceDeadline } from './debounce.ts'
import { closeIfUndone } from './ending/undo.ts'
import type { RunRecords } from './state/run-records.ts'

const MAX_FRAMES_WOKEN = 1_000

/** The time that a debounced run was pending does not count, or a key that is never quiet would lose its starts. */
export function runDeadline({ spec, head, plan }: RunRecords): number {
  return (head.debounce?.until ?? spec.createdAt) + (plan.body.limits?.run_timeout_ms ?? Infinity)
}

/** When the run next needs a `tick`. */
export function nextDeadline(run: RunRecords): number {
  if (run.ended) return Infinity
  return Math.min(run.timers.next?.at ?? Infinity, debounceDeadline(run), run.head.ending ? Infinity : runDeadline(run))
}

export function fireTimers(tx: Transition): void {
  const { run, now } = tx
  beginIfDue(tx)
  while (!isSpent(tx) && tx.revisits.length < MAX_FRAMES_WOKEN) {
    const timer = run.timers.takeDue(now)
    if (!timer) break
    if (timer.of === 'hold') run.holds.delete(timer.key)
    else if (timer.of === 'attempt') {
      expireAttempt(tx, timer.key)
      closeIfUndone(tx)
    } else revisit(tx, run.step(timer.key))
  }
  if (runDeadline(run) > now) return
  const error = `the run is older than run_timeout_ms (${run.plan.body.limits?.run_timeout_ms})`
  requestEnd(tx, { status: 'timed_out', code: 'run_timeout_ms', error })
}
