import { DEFAULT_POOL } from '../../wire/steps.ts'
import type { Plan } from '../plan.ts'
import type { LiveAttempt } from './types.ts'

/** Pending attempts that the same workers may take on the same terms, oldest first. */
export interface ReadyGroup {
  pool: string
  rateKey: string | undefined
  keys: Set<string>
}

/** Lookups over the live attempts, rebuilt on wake, so that no transition has to walk them all. */
export class AttemptIndex {
  readonly groups = new Map<string, ReadyGroup>()
  readonly byToken = new Map<string, LiveAttempt>()
  ready = 0
  held = 0
  /** No attempt has a deadline before this. It may be too early, never too late. */
  earliest = Infinity
  readonly #plan: Plan

  constructor(plan: Plan) {
    this.#plan = plan
  }

  update(before: LiveAttempt | undefined, after: LiveAttempt | undefined): void {
    if (before) this.#count(before, -1)
    if (!after) return
    this.#count(after, 1)
    this.earliest = Math.min(this.earliest, deadlineOf(this.#plan, after))
  }

  #count(attempt: LiveAttempt, change: 1 | -1): void {
    if (attempt.lease && change > 0) this.byToken.set(attempt.lease.token, attempt)
    else if (attempt.lease) this.byToken.delete(attempt.lease.token)
    if (attempt.status !== 'pending') this.held += change
    else if (attempt.notBefore === undefined) this.#countReady(attempt, change)
  }

  #countReady({ place, rateKey }: LiveAttempt, change: 1 | -1): void {
    const pool = this.#plan.work(place.node).pool ?? DEFAULT_POOL
    const name = rateKey === undefined ? pool : `${pool}\n${place.node}\n${rateKey}`
    const group = this.groups.get(name) ?? { pool, rateKey, keys: new Set<string>() }
    this.ready += change
    if (change > 0) {
      group.keys.add(place.key)
      this.groups.set(name, group)
    } else if (group.keys.delete(place.key) && group.keys.size === 0) this.groups.delete(name)
  }
}

/** An `at_most_once` body that has begun may never be handed out again. */
export function hasBegunOnce(plan: Plan, attempt: LiveAttempt): boolean {
  const begun = attempt.status === 'started' || attempt.ran === true
  return begun && plan.work(attempt.place.node).effect === 'at_most_once'
}

/** Whether the body may have begun under the attempt's latest lease. */
export function mayHaveBegun(plan: Plan, attempt: LiveAttempt): boolean {
  if (!attempt.lease) return false
  return plan.work(attempt.place.node).effect !== 'at_most_once' || hasBegunOnce(plan, attempt)
}

export function timeoutOf(plan: Plan, { place, lease }: LiveAttempt): number {
  return (lease?.at ?? Infinity) + (plan.work(place.node).step_timeout_ms ?? Infinity)
}

/** When the lease counts as lost. One that can never be requeued gets another lease length to report. */
export function lossOf(plan: Plan, attempt: LiveAttempt): number {
  if (!attempt.lease) return Infinity
  return attempt.lease.until + (hasBegunOnce(plan, attempt) ? attempt.lease.lengthMs : 0)
}

export function deadlineOf(plan: Plan, attempt: LiveAttempt): number {
  if (attempt.status === 'pending') return attempt.notBefore ?? Infinity
  return Math.min(timeoutOf(plan, attempt), lossOf(plan, attempt))
}
