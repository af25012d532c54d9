/** The timeline's axis. A week's wait would squeeze the work around it into nothing, so long idle stretches are folded. */
import type { Row } from './row.ts'

const SHORTEST_FOLD_MS = 5_000
/** All folds together take this much room beside the work. */
const FOLDED_SHARE = 0.3

type Stretch = [from: number, to: number]

export interface Scale {
  folds: Stretch[]
  /** From 0 to 1. */
  place(time: number): number
  timeAt(place: number): number
}

/** When a worker was at work, in order of beginning. A stretch that goes on ends at infinity. */
export function workOf(rows: Iterable<Row>): Stretch[] {
  const work: Stretch[] = []
  for (const { attempt, endedAt = Infinity } of rows) {
    // For a body with steps from code this is its latest pass, unless it has given up its worker since.
    if (attempt?.started_at && attempt.kind !== 'wait' && !attempt.suspended && attempt.status !== 'skipped')
      work.push([Date.parse(attempt.started_at), endedAt])
  }
  return work.sort(([a], [b]) => a - b)
}

export function scaleOf(work: Stretch[], start: number, end: number): Scale {
  const idle: Stretch[] = []
  let reached = start
  for (const [from, to] of [...work, [end, end] as Stretch]) {
    if (from - reached > SHORTEST_FOLD_MS) idle.push([reached, from])
    reached = Math.max(reached, to)
  }
  const lengthOf = (stretches: Stretch[]): number => stretches.reduce((sum, [from, to]) => sum + to - from, 0)
  const busyMs = end - start - lengthOf(idle)
  const folds = busyMs > 0 ? idle.filter(([from, to]) => to - from > busyMs) : []
  const unfoldedMs = Math.max(1, end - start - lengthOf(folds))
  const foldWidth = (unfoldedMs * FOLDED_SHARE) / Math.max(1, folds.length)
  const width = unfoldedMs + foldWidth * folds.length

  function place(time: number): number {
    let offset = time - start
    for (const [from, to] of folds) {
      if (time <= from) break
      offset -= (Math.min(time, to) - from) * (1 - foldWidth / (to - from))
    }
    return Math.min(1, Math.max(0, offset / width))
  }

  function timeAt(wanted: number): number {
    let [low, high] = [start, end]
    while (high - low > 0.5) {
      const middle = (low + high) / 2
      if (place(middle) < wanted) low = middle
      else high = middle
    }
    return high
  }

  return { folds, place, timeAt }
}
