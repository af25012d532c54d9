/**
 * The permits of one rate key that still count. Each does from its grant until `perMs` after the last instant at which
 * it may be used, so the limit holds for the leases themselves, wherever in their time they fall. A budget keeps its
 * dollars in one too.
 */
import type { Table } from '../platform/ports.ts'
import type { Rate } from './client.ts'
import { records } from './records.ts'

/** Permits are grouped in time, which keeps the window in one small row whatever the rate. */
const GROUPS = 200

interface Stored {
  /** The longest `per_ms` that this key has been used with. */
  keepMs: number
  groups: [usedBy: number, count: number][]
}

export class RateWindow {
  readonly #table: Table<string>
  readonly #row: string
  #keepMs: number
  /** Newest first. */
  #groups: Stored['groups']

  constructor(table: Table<string>, row = 'window') {
    const { keepMs = 0, groups = [] } = records.read<Stored>(table.get(row)) ?? {}
    this.#table = table
    this.#row = row
    this.#keepMs = keepMs
    this.#groups = groups.sort(([a], [b]) => b - a)
  }

  /** How many more permits could be used from that time on. */
  freeAt({ max, perMs }: Rate, at: number): number {
    return Math.max(max - this.usedAt(perMs, at), 0)
  }

  usedAt(perMs: number, at: number): number {
    return this.#groups.reduce((sum, [usedBy, count]) => (usedBy + perMs >= at ? sum + count : sum), 0)
  }

  /** From when on that many more could be used: 0 if they always could, and never if they are more than `max`. */
  whenFree({ max, perMs }: Rate, wanted: number): number {
    let left = max - wanted
    if (left < 0) return Infinity
    for (const [usedBy, count] of this.#groups) {
      left -= count
      if (left < 0) return usedBy + perMs + 1
    }
    return 0
  }

  /** Returns the time that they are counted from, which is `by` or a little later. */
  add({ perMs }: Rate, count: number, by: number, now: number): number {
    const stepMs = Math.ceil(perMs / GROUPS)
    const usedBy = Math.ceil(by / stepMs) * stepMs
    const keepMs = Math.max(this.#keepMs, perMs)
    const groups = new Map(this.#groups.filter(([at]) => at + keepMs >= now))
    groups.set(usedBy, (groups.get(usedBy) ?? 0) + count)
    this.#keepMs = keepMs
    this.#groups = [...groups].sort(([a], [b]) => b - a)
    this.#table.put(this.#row, records.encode({ keepMs, groups: this.#groups } satisfies Stored))
    return usedBy
  }

  /** Forgets a window that has run out, and says when one that has not will. */
  expire(now: number): number {
    const [newest] = this.#groups
    if (!newest) return Infinity
    const until = newest[0] + this.#keepMs + 1
    if (until > now) return until
    this.#table.delete(this.#row)
    this.#groups = []
    this.#keepMs = 0
    return Infinity
  }
}
