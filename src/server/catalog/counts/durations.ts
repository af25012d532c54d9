/** A histogram of durations. Histograms add up exactly, which percentiles would not. */

/** By the upper edge of each bin, in milliseconds, how many durations are in it. */
export type Durations = Record<string, number>

/** Rounds up by at most a tenth, to two significant digits: 10, 11 … 20, 22 … 50, 55 … 100. */
export function binOf(ms: number): number {
  const unit = 10 ** Math.max(String(Math.ceil(ms)).length - 2, 0)
  const step = unit * (ms <= 20 * unit ? 1 : ms <= 50 * unit ? 2 : 5)
  return Math.ceil(ms / step) * step
}

/** Exact if `ms` is the edge of a bin. */
export function countUpTo(durations: Durations, ms: number): number {
  return Object.entries(durations).reduce((sum, [edge, count]) => (Number(edge) <= ms ? sum + count : sum), 0)
}

/** The edge of the bin that holds the duration of that rank. */
export function percentile(durations: Durations, percent: number): number {
  let left = Math.ceil((countUpTo(durations, Infinity) * percent) / 100)
  for (const [edge, count] of Object.entries(durations).sort(([a], [b]) => Number(a) - Number(b))) {
    left -= count
    if (left <= 0) return Number(edge)
  }
  return 0
}
