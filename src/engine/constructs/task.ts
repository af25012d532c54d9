/** `task`, `agent` and compensations: making attempts, and ending them. Leases are in `../leases.ts`. */
import { clip } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { renderKey } from '../../definition/template.ts'
import type { RetryPolicy } from '../../definition/types.ts'
import type { StepError } from '../../wire/steps.ts'
import { spendStep } from '../ceilings.ts'
import { conclude, failure, INTERRUPTED, MAX_MESSAGE_CHARS } from '../outcomes.ts'
import { inputAt, scopeAt } from '../scope.ts'
import { hasBegunOnce, mayHaveBegun } from '../state/attempt-index.ts'
import type { RunState } from '../state/run-state.ts'
import type { Kept, LiveAttempt, Outcome, Place } from '../state/types.ts'
import { type Ended, newSpanId, type Transition } from '../transition.ts'

/** Returns the rendered input, which is not stored: rendering here is what finds a bad template at once. */
export function openTask(
  tx: Transition,
  place: Place,
  earlier: Pick<Kept, 'origin' | 'checkpoint' | 'inDoubt'> = {},
): Json {
  const { rate } = tx.run.plan.work(place.node)
  const input = inputAt(tx.run, place)
  const rateKey = rate && renderKey(rate.key, scopeAt(tx.run, place))
  const { origin, checkpoint, inDoubt } = earlier
  makeAttempt(tx, { place, attempt: 0, origin, rateKey, checkpoint, inDoubt })
  return input
}

type NextAttempt = Pick<
  LiveAttempt,
  'place' | 'attempt' | 'origin' | 'rateKey' | 'notBefore' | 'checkpoint' | 'inDoubt'
>

function makeAttempt(tx: Transition, next: NextAttempt): boolean {
  const { run } = tx
  if (!isCompensation(run, next.place) && !spendStep(tx)) return false
  const attempt = {
    ...next,
    status: 'pending',
    span: newSpanId(tx),
    createdAt: tx.now,
    ordinal: run.head.steps,
  } as const
  run.attempts.set(next.place.key, attempt)
  return true
}

export function isCompensation(run: RunState, place: Place): boolean {
  return run.plan.position(place.node).undoes !== undefined
}

/** The run or the container is winding down, so this step gets no further lease. */
function isWithdrawn(run: RunState, place: Place): boolean {
  if (isCompensation(run, place)) return false
  return Boolean(run.head.ending || run.head.draining || run.current?.members?.halted)
}

export function backoffMs(policy: RetryPolicy, failedAttempt: number): number {
  const initialMs = policy.initial_ms ?? 1_000
  // Past 2^64 any wait is over every ceiling, and a larger power would overflow into NaN for a zero wait.
  const growth = policy.backoff === 'fixed' ? 1 : 2 ** Math.min(failedAttempt, 64)
  return Math.min(initialMs * growth, policy.max_ms ?? 60_000)
}

export function succeedAttempt(tx: Transition, attempt: LiveAttempt, output: Outcome['output']): void {
  journalEnd(tx, attempt, { status: 'succeeded', output, token: attempt.lease?.token })
  conclude(tx, attempt.place, { status: 'succeeded', output, origin: attempt.origin })
}

export interface FailureDetails {
  status?: 'failed' | 'timed_out'
  /** The lease holder reported this itself, so it knows what its body did. */
  reported?: boolean
  /** The body's result arrived but could not be kept. */
  refused?: boolean
}

/** Returns how many attempts the step has left. */
export function failAttempt(
  tx: Transition,
  attempt: LiveAttempt,
  reportedError: StepError,
  details: FailureDetails = {},
): number {
  const { run } = tx
  const { place, origin, rateKey, checkpoint } = attempt
  const work = run.plan.work(place.node)
  const policy = work.retry ?? {}
  const unknown = details.refused
    ? work.effect === 'at_most_once'
    : !details.reported && hasBegunOnce(run.plan, attempt)
  const inDoubt =
    attempt.inDoubt || details.refused || (!details.reported && mayHaveBegun(run.plan, attempt)) || undefined
  const unused = (policy.max_attempts ?? 1) - attempt.attempt - 1
  const error = details.reported && unused > 0 ? explainNoRetry(reportedError) : reportedError
  const mayRetry = error.class === 'retryable' && !unknown && !isWithdrawn(run, place)
  const left = mayRetry ? unused : 0
  journalEnd(tx, attempt, {
    status: details.status ?? 'failed',
    error: run.values.put({ ...error, message: clip(error.message, MAX_MESSAGE_CHARS) }),
    token: details.reported ? attempt.lease?.token : undefined,
    retrying: left > 0 || undefined,
  })
  if (left > 0) {
    const waitMs = Math.max(backoffMs(policy, attempt.attempt), error.retry_after_ms ?? 0)
    const notBefore = waitMs > 0 ? tx.now + waitMs : undefined
    if (makeAttempt(tx, { place, attempt: attempt.attempt + 1, origin, rateKey, checkpoint, notBefore, inDoubt }))
      return left
  }
  conclude(tx, place, { ...failure(run, error), origin, unknown: unknown || undefined, inDoubt, checkpoint })
  return 0
}

/** Someone who allowed several attempts and got one needs to hear why. */
function explainNoRetry(error: StepError): StepError {
  if (error.class !== 'fatal') return error
  const why =
    ' (not retried: the error is fatal, and only a retryable one is; throw RetryableError or set retry.any_throw)'
  return { ...error, message: clip(error.message, MAX_MESSAGE_CHARS - why.length - 1) + why }
}

/** Ends an attempt that will not be waited for. */
export function dropAttempt(tx: Transition, attempt: LiveAttempt): void {
  if (attempt.status !== 'pending') {
    failAttempt(tx, attempt, INTERRUPTED)
    return
  }
  journalEnd(tx, attempt, { status: 'skipped' })
  const { place, origin, checkpoint } = attempt
  const inDoubt = attempt.inDoubt || mayHaveBegun(tx.run.plan, attempt) || undefined
  conclude(tx, place, { status: 'skipped', origin, inDoubt, checkpoint })
}

/** A lease that is being replaced or ended may still report usage, so remember what it has paid. */
export function rememberCharge(run: RunState, { lease }: LiveAttempt): void {
  if (lease?.cost) run.charges.set(lease.token, lease.cost)
}

function journalEnd(tx: Transition, live: LiveAttempt, result: Pick<Ended, 'status'> & Partial<Ended>): void {
  const { place, attempt, span, createdAt, startedAt, usage, cost, lease } = live
  if (!result.token) rememberCharge(tx.run, live)
  tx.run.attempts.delete(place.key)
  tx.entries.push({
    ended: { place, attempt, span, createdAt, startedAt, usage, cost, owner: lease?.owner, ...result },
  })
}
