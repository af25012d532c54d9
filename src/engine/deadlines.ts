/** Time passing. Every request checks these before its own command, since an alarm can be late. */
import { failAttempt } from './constructs/task.ts'
import { deadlineOf, hasBegunOnce, lossOf, timeoutOf } from './state/attempt-index.ts'
import type { RunState } from './state/run-state.ts'
import type { LiveAttempt } from './state/types.ts'
import { record, requestEnd, type Transition } from './transition.ts'
import { advance } from './walk.ts'

const MAX_LOSSES = 10

export function runDeadline({ spec, plan }: RunState): number {
  return spec.createdAt + (plan.body.limits?.run_timeout_ms ?? Infinity)
}

/** When something may next be due: never too late, and exact unless many attempts are live. */
export function nextDeadline(run: RunState): number {
  if (run.ended) return Infinity
  if (run.attempts.size <= 8) refreshEarliest(run)
  let next = run.index.earliest
  for (const until of run.holds.values()) next = Math.min(next, until)
  if (run.head.ending) return next
  const step = run.current
  return Math.min(next, runDeadline(run), step?.wait?.expiring ? Infinity : (step?.dueAt ?? Infinity))
}

export function fireDeadlines(tx: Transition): void {
  const { run, now } = tx
  if (nextDeadline(run) > now) return
  for (const [key, until] of run.holds.entries()) if (until <= now) run.holds.delete(key)
  if (run.index.earliest <= now) {
    for (const attempt of [...run.attempts.values()]) if (deadlineOf(run.plan, attempt) <= now) expire(tx, attempt)
    refreshEarliest(run)
  }
  if (runDeadline(run) <= now) {
    const error = `the run is older than run_timeout_ms (${run.plan.body.limits?.run_timeout_ms})`
    requestEnd(tx, { status: 'timed_out', code: 'run_timeout_ms', error })
  }
  advance(tx)
}

function refreshEarliest({ index, attempts, plan }: RunState): void {
  index.earliest = Infinity
  for (const attempt of attempts.values()) index.earliest = Math.min(index.earliest, deadlineOf(plan, attempt))
}

function expire(tx: Transition, attempt: LiveAttempt): void {
  const { attempts, plan } = tx.run
  const { key, node } = attempt.place
  const losses = (attempt.losses ?? 0) + 1
  const once = hasBegunOnce(plan, attempt)
  const unrepeatable = once ? '; it is at_most_once and had started, so it is not run again' : ''
  if (attempt.status === 'pending') {
    attempts.set(key, { ...attempt, notBefore: undefined })
  } else if (timeoutOf(plan, attempt) <= lossOf(plan, attempt)) {
    const message = `${key} timed out: it ran past step_timeout_ms (${plan.work(node).step_timeout_ms})${unrepeatable}`
    failAttempt(tx, attempt, { class: 'retryable', message }, { status: 'timed_out' })
  } else if (once || losses >= MAX_LOSSES) {
    const message = `${key} lost its lease${once ? unrepeatable : ` ${losses} times in a row; its worker may be crashing on it`}`
    failAttempt(tx, attempt, { class: 'fatal', message })
  } else {
    requeue(tx, { ...attempt, losses }, 'lease_lost')
  }
}

/** Puts the same attempt back for another lease. It spends no retry budget. */
export function requeue(tx: Transition, attempt: LiveAttempt, reason: 'lease_lost' | 'released' | 'unservable'): void {
  tx.run.attempts.set(attempt.place.key, { ...attempt, status: 'pending' })
  record(tx, 'step_requeued', { step_key: attempt.place.key, attempt: attempt.attempt, reason })
}
