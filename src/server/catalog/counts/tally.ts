/** What is known of some ended runs, in a form that adds up. */
import { addUsd } from '../../../engine/index.ts'
import { END_STATUSES, type EndStatus } from '../../../wire/overview.ts'
import type { Run } from '../../../wire/runs.ts'
import { addDurations, type Durations, durationsOf } from './durations.ts'
import { addErrors, type ErrorCounts, errorKindOf } from './errors.ts'

/** The part that a trend shows. */
export interface Sums extends Record<EndStatus, number> {
  costUsd: number
  /** A run's cost includes its children's, so only this part may be added over definitions. */
  rootCostUsd: number
}

export interface Tally extends Sums {
  /** Runs with usage that has no price. */
  unpriced: number
  durations: Durations
  totalMs: number
  longestMs: number
  errors: ErrorCounts
}

export const noSums = (): Sums => ({ succeeded: 0, failed: 0, timed_out: 0, cancelled: 0, costUsd: 0, rootCostUsd: 0 })

export const emptyTally = (): Tally => ({
  ...noSums(),
  unpriced: 0,
  durations: [],
  totalMs: 0,
  longestMs: 0,
  errors: {},
})

export function tallyOf(run: Run, endedAt: number): Tally {
  const { status, cost_usd: costUsd } = run
  const createdAt = Date.parse(run.created_at)
  const ms = Math.max(endedAt - createdAt, 0)
  const hasFailed = status === 'failed' || status === 'timed_out'
  return {
    ...noSums(),
    [status]: 1,
    costUsd,
    rootCostUsd: run.depth === 0 ? costUsd : 0,
    unpriced: Number(run.unpriced_model !== undefined),
    durations: durationsOf(ms),
    totalMs: ms,
    longestMs: ms,
    errors: hasFailed ? { [errorKindOf(run)]: { count: 1, status, createdAt } } : {},
  }
}

/** Changes `sum`, and returns it. */
export function addSums(sum: Sums, more: Sums): Sums {
  for (const status of END_STATUSES) sum[status] += more[status]
  sum.costUsd = addUsd(sum.costUsd, more.costUsd)
  sum.rootCostUsd = addUsd(sum.rootCostUsd, more.rootCostUsd)
  return sum
}

/** Changes `sum`, and returns it. */
export function addTally(sum: Tally, more: Tally): Tally {
  addSums(sum, more)
  sum.unpriced += more.unpriced
  addDurations(sum.durations, more.durations)
  sum.totalMs += more.totalMs
  sum.longestMs = Math.max(sum.longestMs, more.longestMs)
  addErrors(sum.errors, more.errors)
  return sum
}
