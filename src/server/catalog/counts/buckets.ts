/** Ended runs are tallied by when they ended, in buckets that grow wider with age and are dropped in the end. */
import { DAY_MS } from '../../../common/limits.ts'
import { commonest } from './errors.ts'
import { addTally, emptyTally, type Tally } from './tally.ts'

const MINUTE_MS = 60_000
const HOUR_MS = 60 * MINUTE_MS

export const REACH_DAYS = 92

const NARROWEST = { widthMs: 5 * MINUTE_MS, reachMs: 3 * HOUR_MS }
const RESOLUTIONS = [
  NARROWEST,
  { widthMs: HOUR_MS, reachMs: 8 * DAY_MS },
  { widthMs: DAY_MS, reachMs: REACH_DAYS * DAY_MS },
]

/** By the time at which each begins. */
export type Buckets = Map<number, Tally>

/** A time that begins and ends on the edges of buckets. */
export interface Period {
  since: number
  until: number
  /** Of each point of a trend. */
  intervalMs: number
}

export const roundDown = (atMs: number, widthMs: number): number => Math.floor(atMs / widthMs) * widthMs

/** How wide the buckets are that reach so far back, if any do. */
export const widthAtAge = (ageMs: number): number | undefined =>
  RESOLUTIONS.find(({ reachMs }) => ageMs <= reachMs)?.widthMs

export function addToBucket(buckets: Buckets, atMs: number, tally: Tally, widthMs = NARROWEST.widthMs): void {
  const start = roundDown(atMs, widthMs)
  buckets.set(start, addTally(buckets.get(start) ?? emptyTally(), tally))
}

/** Each width is kept a little past its reach, since a period is rounded outward and on another machine's clock. */
export function compact(tallies: Iterable<[number, Tally]>, now: number): Buckets {
  const buckets: Buckets = new Map()
  for (const [start, tally] of tallies) {
    const kept = RESOLUTIONS.find(({ widthMs, reachMs }) => now - start <= reachMs + 2 * widthMs)
    if (kept) addToBucket(buckets, start, tally, kept.widthMs)
  }
  for (const tally of buckets.values()) tally.errors = Object.fromEntries(commonest(tally.errors))
  return buckets
}

/** A line for each, so that a reader parses only those of its period. */
export const writeBuckets = (buckets: Buckets): string =>
  [...buckets].map(([start, tally]) => `${start} ${JSON.stringify(tally)}\n`).join('')

export function* readBuckets(text: string, since = 0, until = Infinity): Generator<[number, Tally]> {
  for (const line of text.split('\n')) {
    const start = Number.parseInt(line, 10)
    if (start >= since && start < until) yield [start, JSON.parse(line.slice(line.indexOf(' ')))]
  }
}
