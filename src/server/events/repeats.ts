/**
 * A double click must not approve the next run. An event that comes within minutes of one that is taken is kept only
 * for trees that had begun by then. Two clicks seldom have the same payload, so that holds for any payload; but one
 * that differs may be the next in a queue, and is also for trees that begin in the next few minutes.
 */
import { DAY_MS } from '../../common/limits.ts'
import type { Table } from '../platform/ports.ts'
import type { Wait } from './client.ts'
import { records } from './records.ts'

export const REPEAT_WINDOW_MS = 300_000
/** Rows under this prefix hold the time at which they expire. */
export const SEEN = 'seen/'
/** How long an id is remembered, and how often a parked event is checked for a live tree that may still want it. */
export const KEPT_MS = 30 * DAY_MS

const LAST_TAKEN = `${SEEN}taken`

export interface Arrival {
  uid: string
  at: number
  digest: string
  /** It came just after an event was taken, and is only for trees that began by this time. */
  begunBy?: number
  /** It came just after an event that was still parked. This is the uid of the first of that series. */
  follows?: string
}

const seriesKey = ({ follows, uid }: Arrival, digest = ''): string => `${SEEN}series/${follows ?? uid}/${digest}`

export class Repeats {
  readonly #table: Table<string>

  constructor(table: Table<string>) {
    this.#table = table
  }

  /** `previous` is the latest event that is still parked or reserved. */
  markArrival(
    now: number,
    previous: Arrival | undefined,
    identicalWasTaken: boolean,
  ): Pick<Arrival, 'begunBy' | 'follows'> {
    const follows = previous && now - previous.at < REPEAT_WINDOW_MS ? (previous.follows ?? previous.uid) : undefined
    const anyWasTaken = (records.read<number>(this.#table.get(LAST_TAKEN)) ?? 0) > now
    return { follows, begunBy: identicalWasTaken ? now : anyWasTaken ? now + REPEAT_WINDOW_MS : undefined }
  }

  /** `hasFollowers`: others of its series may still be parked. */
  noteTaken(event: Arrival, now: number, hasFollowers: boolean): void {
    this.#table.put(LAST_TAKEN, records.encode(now + REPEAT_WINDOW_MS))
    for (const digest of hasFollowers ? ['', event.digest] : [])
      this.#table.put(seriesKey(event, digest), records.encode(now + KEPT_MS))
  }

  isFor(event: Arrival, { began, from, restarted }: Wait): boolean {
    // An older record has no `began`, and its `from` is a day before its tree began.
    const treeBegan = began ?? from + DAY_MS
    const takenAt = (digest: string): number =>
      (records.read<number>(this.#table.get(seriesKey(event, digest))) ?? Infinity) - KEPT_MS
    const bySeries =
      event.follows === undefined ? Infinity : Math.min(takenAt(event.digest), takenAt('') + REPEAT_WINDOW_MS)
    return treeBegan <= event.at + DAY_MS && (restarted ?? treeBegan) <= Math.min(event.begunBy ?? Infinity, bySeries)
  }
}

/** A tree that begins by then can take the event, whatever becomes of the others. */
export function surelyKeptUntil({ at, begunBy, follows }: Omit<Arrival, 'uid' | 'digest'>): number {
  return follows === undefined ? (begunBy ?? at + DAY_MS) : at
}
