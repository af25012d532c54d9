/** Handing attempts to workers. */

import { expected } from '../common/invariant.ts'
import { jsonBytes } from '../common/json.ts'
import type { Json, JsonObject } from '../common/json-types.ts'
import { timestamp } from '../common/time.ts'
import type { Rate } from '../definition/types.ts'
import { formatLeaseId, LEASE_TOKEN_BYTES } from '../wire/lease-id.ts'
import { DEFAULT_LEASE_MS, DEFAULT_POOL, type Lease, type LeaseTerms } from '../wire/steps.ts'
import type { ServedBy } from './code-versions.ts'
import { isCompensation, rememberCharge } from './constructs/task.ts'
import { inputAt } from './scope.ts'
import { readState } from './shared-state.ts'
import { mayHaveBegun, type ReadyGroup } from './state/attempt-index.ts'
import type { RunState } from './state/run-state.ts'
import type { HeldLease, LiveAttempt } from './state/types.ts'
import { bytesOf } from './state/values.ts'
import { isSpent, type Transition } from './transition.ts'
import { priorOf, priorStatuses } from './views/prior.ts'
import { correlationOf, parentSpanOf } from './views/run.ts'
import { advance } from './walk.ts'

/** What a lease adds to its values and its correlation, with room for the longest ids. */
const LEASE_OVERHEAD_BYTES = 1_500

export interface LeaseRequest {
  terms: LeaseTerms
  max: number
  maxBytes: number
  /** Grant nothing new: only what this request was granted before. */
  repeatOnly?: boolean
  /** Set when the worker lacks the code of the run's own version: the only steps that it may have. */
  servedBy?: ServedBy
}

/** What other objects have allowed, just now. */
export interface Clearance {
  /** The runs above have counted this many steps and are within their ceilings. */
  steps: number
  /** Leases left for each rate key. */
  permits: Map<string, number>
}

export interface Grant {
  leases: Lease[]
  bytes: number
  /** A further attempt was ready but did not fit in `maxBytes`. */
  oversize: boolean
}

export const refusalKey = (workerId: string, nodeId: string): string => `${nodeId} ${workerId}`

export function offerableGroups(run: RunState): ReadyGroup[] {
  if (run.head.paused) return []
  return [...run.index.groups.values()].filter(({ rateKey }) => rateKey === undefined || !run.holds.get(rateKey))
}

const poolsOf = ({ pools }: LeaseTerms): string[] => (pools?.length ? pools : [DEFAULT_POOL])

function* candidates(run: RunState, { terms, servedBy }: LeaseRequest, now: number): Generator<LiveAttempt> {
  const pools = poolsOf(terms)
  for (const { pool, keys } of offerableGroups(run)) {
    if (!pools.includes(pool)) continue
    for (const key of keys) {
      const attempt = expected(run.attempts.get(key), `attempt ${key}`)
      if (servedBy && !servedBy.has(attempt.place.node)) continue
      const refusedUntil = run.refusals.size > 0 && run.refusals.get(refusalKey(terms.worker_id, attempt.place.node))
      if (!refusedUntil || refusedUntil <= now) yield attempt
    }
  }
}

export interface ClearanceNeeds {
  ceilings: boolean
  rates: Map<string, { rate: Rate; count: number }>
}

/** What must be asked of other objects before this request can be granted, if anything. */
export function clearanceNeeds({ run, now }: Transition, request: LeaseRequest): ClearanceNeeds | undefined {
  const { terms, max, repeatOnly } = request
  if (!run.spec.governed && offerableGroups(run).every(({ rateKey }) => rateKey === undefined)) return undefined
  if (repeatOnly || repeatedLeases(run, terms).length > 0) return undefined
  const needs: ClearanceNeeds = { ceilings: false, rates: new Map() }
  let wanted = 0
  for (const { place, rateKey } of candidates(run, request, now)) {
    if (wanted++ === max) break
    const { rate } = run.plan.work(place.node)
    if (run.spec.governed && !isCompensation(run, place)) needs.ceilings = true
    if (rate && rateKey !== undefined)
      needs.rates.set(rateKey, { rate, count: (needs.rates.get(rateKey)?.count ?? 0) + 1 })
  }
  return needs.ceilings || needs.rates.size > 0 ? needs : undefined
}

export function grantLeases(tx: Transition, request: LeaseRequest, clearance?: Clearance): Grant {
  const { terms, max, maxBytes, repeatOnly } = request
  const { run } = tx
  const grant: Grant = { leases: [], bytes: 0, oversize: false }
  const priors = new Map<boolean, { steps: JsonObject; bytes: number }>()
  const commonBytes = (run.head.state?.bytes ?? 0) + jsonBytes(run.spec.correlation) + LEASE_OVERHEAD_BYTES
  const add = (attempt: LiveAttempt, lease: (attempt: LiveAttempt) => HeldLease): boolean => {
    const work = run.plan.work(attempt.place.node)
    const whole = work.prior ?? (work.pool ?? DEFAULT_POOL) === DEFAULT_POOL
    const prior =
      priors.get(whole) ?? (terms.prior === false ? { steps: {}, bytes: 0 } : (whole ? priorOf : priorStatuses)(run))
    priors.set(whole, prior)
    const input = inputAt(run, attempt.place)
    const bytes = jsonBytes(input) + bytesOf(attempt.checkpoint) + prior.bytes + commonBytes
    grant.oversize = grant.bytes + bytes > maxBytes
    if (grant.oversize) return false
    grant.bytes += bytes
    return grant.leases.push(viewLease(run, attempt, lease(attempt), input, prior.steps)) < max && !isSpent(tx)
  }

  const repeated = repeatedLeases(run, terms)
  if (repeated.length > 0 || repeatOnly) {
    repeated.every((attempt) => add(attempt, ({ lease }) => expected(lease, 'a held lease')))
    return grant
  }
  // Each round of leases makes room in a foreach's window for more items.
  for (let before = -1; grant.leases.length > before; advance(tx)) {
    before = grant.leases.length
    for (const attempt of candidates(run, request, tx.now)) {
      if (isCleared(run, attempt, clearance) && !add(attempt, () => lease(tx, attempt, request))) return grant
    }
  }
  return grant
}

function repeatedLeases(run: RunState, terms: LeaseTerms): LiveAttempt[] {
  const { request_id, worker_id } = terms
  const repeated: LiveAttempt[] = []
  if (request_id === undefined) return repeated
  for (const attempt of run.index.byToken.values()) {
    const { lease, status } = attempt
    if (lease?.request !== request_id || lease.owner !== worker_id || status === 'pending') continue
    if (poolsOf(terms).includes(run.plan.work(attempt.place.node).pool ?? DEFAULT_POOL)) repeated.push(attempt)
  }
  return repeated
}

function isCleared(run: RunState, { place, ordinal, rateKey }: LiveAttempt, clearance: Clearance | undefined): boolean {
  if (run.spec.governed && !isCompensation(run, place) && ordinal > (clearance?.steps ?? 0)) return false
  if (rateKey === undefined) return true
  const permits = clearance?.permits.get(rateKey) ?? 0
  clearance?.permits.set(rateKey, permits - 1)
  return permits > 0
}

function lease(tx: Transition, attempt: LiveAttempt, { terms, servedBy }: LeaseRequest): HeldLease {
  const { key } = attempt.place
  const lengthMs = terms.lease_ms ?? DEFAULT_LEASE_MS
  const token = tx.randomHex(LEASE_TOKEN_BYTES)
  const held = {
    token,
    commit: tx.commit,
    owner: terms.worker_id,
    request: terms.request_id,
    lengthMs,
    at: tx.now,
    until: tx.now + lengthMs,
    codeVersion: servedBy?.get(attempt.place.node),
  }
  rememberCharge(tx.run, attempt)
  const inDoubt = attempt.inDoubt || mayHaveBegun(tx.run.plan, attempt) || undefined
  tx.run.attempts.set(key, { ...attempt, status: 'leased', lease: held, startedAt: tx.now, inDoubt })
  tx.entries.push({
    kind: 'step_leased',
    payload: { step_key: key, attempt: attempt.attempt, worker_id: terms.worker_id },
    token,
  })
  return held
}

function viewLease(run: RunState, attempt: LiveAttempt, held: HeldLease, input: Json, prior: JsonObject): Lease {
  const { spec, head, values } = run
  const { place, checkpoint } = attempt
  const work = run.plan.work(place.node)
  return {
    lease_id: formatLeaseId({ runId: spec.id, commit: held.commit, token: held.token }),
    run_id: spec.id,
    project: spec.project,
    definition_id: spec.definitionId,
    definition_version: spec.version,
    step_key: place.key,
    step_id: place.node,
    kind: work.kind ?? 'task',
    attempt: attempt.attempt,
    effect: work.effect ?? 'at_least_once',
    expires_at: timestamp(held.until),
    idempotency_key: `${attempt.origin ?? spec.id}:${place.key}`,
    input,
    state: readState(values, head.state),
    prior,
    correlation: correlationOf(spec),
    trace_id: spec.traceId,
    span_id: attempt.span,
    parent_span_id: parentSpanOf(run, place),
    deadline_ms: work.step_timeout_ms,
    checkpoint: checkpoint && values.get(checkpoint),
    code_version: held.codeVersion,
    retry_any_throw: work.retry?.any_throw,
  }
}
