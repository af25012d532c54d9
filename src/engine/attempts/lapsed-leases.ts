/** A silent worker may still be at work, or hold a result. These are the cases in which one that `resumes` is waited for. */
import { LAST_CHANCE_MS } from '../../wire/leases.ts'
import { DEFAULT_LEASE_MS, type LeaseTerms } from '../../wire/steps.ts'
import type { Transition } from '../context.ts'
import { deadlineOf, mayHaveBegun, workOf } from '../state/attempt-rules.ts'
import type { HeldLease, LiveAttempt } from '../state/types/attempts.ts'

/** A deadline that is met later than this was missed because the engine was down. */
const PUNCTUAL_MS = 1_000
/** Longer than the SDK leaves between two tries of a report. */
const RECONNECT_MS = 25_000
const LONGEST_BLOCKING_MS = 15 * 60_000

/** The worker could not have been heard either, so it gets time to come back, once. True if it has got that now. */
export function excuseAfterOutage({ run, now }: Transition, attempt: LiveAttempt): boolean {
  const { lease } = attempt
  const lateMs = now - deadlineOf(run.plan, attempt)
  if (!lease?.resumes || lease.excused || lateMs <= PUNCTUAL_MS) return false
  const keptUntil = now + Math.min(lateMs, RECONNECT_MS)
  run.attempts.set(attempt.key, { ...attempt, lease: { ...lease, excused: true, keptUntil } })
  return true
}

/** A stopped step gets no newer lease, and only its result can say that it must be undone. True if that is awaited. */
export function awaitLapsedResult({ run, now }: Transition, attempt: LiveAttempt): boolean {
  const { lease } = attempt
  if (!lease?.resumes || !mayHaveBegun(run.plan, attempt)) return false
  const keptUntil = lease.until + LAST_CHANCE_MS
  if (keptUntil <= now) return false
  run.attempts.set(attempt.key, { ...attempt, status: 'leased', lease: { ...lease, keptUntil } })
  return true
}

/** A newer lease would fence a body that this very worker may be running. It gets the old one, to keep or release. */
export function returnToHolder(
  { run, now }: Transition,
  attempt: LiveAttempt,
  terms: LeaseTerms,
): HeldLease | undefined {
  if (!terms.resumes || attempt.lease?.owner !== terms.worker_id) return undefined
  // Such a body has not begun, so nothing is fenced. And two calls to an endpoint share an id: one could release what the other starts.
  if (workOf(run.plan, attempt).effect === 'at_most_once') return undefined
  const lengthMs = terms.lease_ms ?? DEFAULT_LEASE_MS
  const lease = { ...attempt.lease, request: terms.request_id, lengthMs, until: now + lengthMs, returned: true }
  run.attempts.set(attempt.key, { ...attempt, status: 'leased', lease })
  return lease
}

/** A body that sends no heartbeats while it works would be fenced by each next worker, and never finish. */
export function allowForSlowBody({ run }: Transition, attempt: LiveAttempt, ranMs: number): void {
  const needsMs = Math.min(2 * ranMs, LONGEST_BLOCKING_MS)
  if (needsMs > (attempt.needsMs ?? 0)) run.attempts.set(attempt.key, { ...attempt, needsMs })
}
