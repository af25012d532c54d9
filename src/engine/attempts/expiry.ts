import { expected } from '../../common/invariant.ts'
import type { TaskNode } from '../../definition/types.ts'
import { wakeBody } from '../code/bodies.ts'
import { record, revisit, type Transition } from '../context.ts'
import {
  awaitsSlot,
  awaitsTurn,
  claimDeadline,
  enforcedTimeoutOf,
  hasBegunOnce,
  lossOf,
  poolOf,
  workOf,
} from '../state/attempt-rules.ts'
import { bodyKeyOf } from '../state/made-steps.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'
import { failAttempt } from './attempts.ts'
import { excuseAfterOutage } from './lapsed-leases.ts'
import { checkForWorker, offerWithoutSlot, returnSlot, withSlotHeld } from './slots.ts'

const MAX_LOSSES = 10
const UNREPEATABLE = '; it is at_most_once and had started, so it is not run again'

/** An attempt's deadline has come: its backoff is over, nobody took it, it has timed out, or its lease is lost. */
export function expireAttempt(tx: Transition, key: string): void {
  const { attempts, plan } = tx.run
  const attempt = expected(attempts.get(key), `attempt ${key}`)
  if (attempt.status === 'pending' && attempt.notBefore === undefined) {
    if ((attempt.claimBy ?? Infinity) <= tx.now) giveUpUnclaimed(tx, attempt)
    else checkForWorker(tx, attempt)
  } else if (attempt.status === 'pending') {
    attempts.set(key, { ...attempt, notBefore: undefined })
    if (attempt.code) wakeBody(tx, bodyKeyOf(key))
  } else if (!excuseAfterOutage(tx, attempt)) {
    if (enforcedTimeoutOf(plan, attempt) <= lossOf(plan, attempt)) timeOut(tx, attempt)
    else loseLease(tx, attempt)
  }
}

/** Returns how many attempts the step has left. */
export function timeOut(tx: Transition, attempt: LiveAttempt): number {
  const { plan } = tx.run
  const unrepeatable = hasBegunOnce(plan, attempt) ? UNREPEATABLE : ''
  const message = `${attempt.key} timed out: it ran past step_timeout_ms (${workOf(plan, attempt).step_timeout_ms})${unrepeatable}`
  return failAttempt(tx, attempt, { class: 'retryable', message }, { status: 'timed_out' })
}

function giveUpUnclaimed(tx: Transition, attempt: LiveAttempt): void {
  const { attempts, head, plan, spec } = tx.run
  // No worker could have taken it. The time begins again when the run is resumed.
  if (head.paused) return void attempts.set(attempt.key, { ...attempt, claimBy: undefined })
  const pool = poolOf(attempt)
  const { claim_timeout_ms } = workOf(plan, attempt) as TaskNode
  const limit = awaitsSlot(attempt) ? 'concurrency' : attempt.rate && 'rate'
  const limits = limit ? `the step's ${limit} or claim_timeout_ms` : 'claim_timeout_ms'
  const advice = `Start or add workers that name this pool and serve version ${spec.version} of ${spec.definitionId}, or raise ${limits}; then retry the run`
  const message = `no worker of the pool ${pool} took ${attempt.key} within claim_timeout_ms (${claim_timeout_ms}). ${advice}`
  failAttempt(tx, attempt, { class: 'fatal', message })
}

function loseLease(tx: Transition, attempt: LiveAttempt): void {
  const once = hasBegunOnce(tx.run.plan, attempt)
  // A body that had not begun cannot have caused the loss.
  const losses = (attempt.losses ?? 0) + Number(!awaitsTurn(attempt))
  if (once || losses >= MAX_LOSSES) {
    const message = `${attempt.key} lost its lease${once ? UNREPEATABLE : ` ${losses} times in a row; its worker may be crashing on it`}`
    failAttempt(tx, attempt, { class: 'fatal', message })
  } else requeue(tx, { ...attempt, losses }, 'lease_lost')
}

/** The keys of the steps whose bodies the Run object itself was running. */
export function heldInRun({ attempts }: RunRecords): string[] {
  return [...attempts.values()].flatMap(({ key, status, lease }) => (status !== 'pending' && lease?.inRun ? [key] : []))
}

export function loseLeases(tx: Transition, keys: string[]): void {
  for (const key of keys) {
    const attempt = tx.run.attempts.get(key)
    if (attempt?.lease?.inRun && attempt.status !== 'pending') loseLease(tx, attempt)
  }
}

/** Puts the same attempt back for another lease. It spends no retry budget. */
export function requeue(
  tx: Transition,
  attempt: LiveAttempt,
  reason: 'lease_lost' | 'released' | 'unservable' | 'suspended',
): void {
  const { key, slot } = attempt
  // A worker that lacks the step's code has not taken it.
  const claimBy = reason === 'unservable' ? attempt.claimBy : claimDeadline(tx.run.plan, attempt, tx.now)
  const pending: LiveAttempt = { ...attempt, status: 'pending', claimBy }
  tx.run.attempts.set(key, slot?.state === 'held' ? withSlotHeld(pending, slot.request, tx.now) : pending)
  const awaitsRate = !attempt.lease && attempt.rate && tx.run.holds.get(attempt.rate.key) !== undefined
  // Otherwise it keeps its slot for its next lease, since a body whose lease has lapsed may still be running.
  if (reason === 'suspended' || tx.run.head.paused || awaitsRate) returnSlot(tx, attempt)
  else if (slot && reason === 'unservable') offerWithoutSlot(tx, pending)
  record(tx, 'step_requeued', { step_key: key, attempt: attempt.attempt, reason })
  if (attempt.code) wakeBody(tx, bodyKeyOf(key))
  if (tx.run.frames.get(key)?.stop) revisit(tx, tx.run.step(key))
}
