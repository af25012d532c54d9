/** A sliding window of permits for one rate key. */
import type { Table } from '../platform/ports.ts'
import type { PermitRequest, Permits } from './client.ts'
import { records } from './records.ts'

const WINDOW = 'window'
/** Permits are grouped in time, which keeps the window in one small row whatever the rate. */
const GROUPS = 200

interface Window {
  /** The longest `per_ms` that this key has been used with. */
  keepMs: number
  groups: [usedBy: number, count: number][]
}

export class RateWindow {
  readonly #table: Table<string>
  /** Runs that are turned away come back one after another, not all at once. */
  #nextTurn = 0

  constructor(table: Table<string>) {
    this.#table = table
  }

  permit({ count, max, perMs, slackMs }: PermitRequest, now: number): Permits {
    const window = records.read<Window>(this.#table.get(WINDOW))
    const keepMs = Math.max(window?.keepMs ?? 0, perMs)
    const groups = new Map(window?.groups.filter(([usedBy]) => usedBy + keepMs >= now))
    const counted = (): [number, number][] =>
      [...groups].filter(([usedBy]) => usedBy + perMs >= now).sort(([a], [b]) => a - b)
    const used = counted().reduce((sum, [, permits]) => sum + permits, 0)
    const granted = Math.max(Math.min(count, max - used), 0)
    if (granted > 0) {
      const stepMs = Math.ceil(perMs / GROUPS)
      const usedBy = Math.ceil((now + slackMs) / stepMs) * stepMs
      groups.set(usedBy, (groups.get(usedBy) ?? 0) + granted)
      this.#table.put(WINDOW, records.encode({ keepMs, groups: [...groups] } satisfies Window))
    }
    if (granted === count) return { granted }
    const turn = Math.max((counted()[0]?.[0] ?? now) + perMs + 1, this.#nextTurn)
    this.#nextTurn = turn + perMs / max
    return { granted, waitMs: Math.ceil(turn - now) }
  }

  /** Forgets a window that has run out, and says when one that has not will. */
  expire(now: number): number {
    const window = records.read<Window>(this.#table.get(WINDOW))
    if (!window) return Infinity
    const until = window.groups.reduce((latest, [usedBy]) => Math.max(latest, usedBy), 0) + window.keepMs + 1
    if (until > now) return until
    this.#table.delete(WINDOW)
    return Infinity
  }
}
