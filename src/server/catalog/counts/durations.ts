/** A histogram of durations. Histograms add up exactly, which percentiles would not. */
import { END_OF_TIME } from '../../../common/time.ts'

/** How many durations are in each bin, as far as the last that has any. */
export type Durations = number[]

/** Each bin's longest duration in milliseconds, at most a tenth above the one before: 10, 11 … 20, 22 … 50, 55 … 100. */
const EDGES = [0]
for (let edge = 1, unit = 1; edge < END_OF_TIME; ) {
  EDGES.push(edge)
  if (edge === 100 * unit) unit *= 10
  edge += unit * (edge < 20 * unit ? 1 : edge < 50 * unit ? 2 : 5)
}

export function durationsOf(ms: number): Durations {
  const durations: Durations = Array(EDGES.findIndex((edge) => edge >= ms)).fill(0)
  durations.push(1)
  return durations
}

export function addDurations(sum: Durations, more: Durations): void {
  for (let bin = 0; bin < more.length; bin++) sum[bin] = (sum[bin] ?? 0) + (more[bin] ?? 0)
}

/** Exact if `ms` is the edge of a bin. */
export const countUpTo = (durations: Durations, ms: number): number =>
  durations.reduce((sum, count, bin) => ((EDGES[bin] ?? 0) <= ms ? sum + count : sum), 0)

/** The edge of the bin that holds the duration of that rank. */
export function percentile(durations: Durations, percent: number): number {
  let left = Math.ceil((countUpTo(durations, Infinity) * percent) / 100)
  for (const [bin, count] of durations.entries()) {
    left -= count
    if (left <= 0) return EDGES[bin] ?? 0
  }
  return 0
}
