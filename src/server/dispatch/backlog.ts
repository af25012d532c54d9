/**
 * The offers of one queue, in a lane for each pool and definition. Only the front of a lane is in memory, so a claim
 * costs the same behind any backlog. Order and hiding live in memory: a restart merely shows every offer again.
 */
import type { Table } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { after, hasRows, sortable, under } from '../platform/rows.ts'
import type { Interest, LaneName, OfferName } from './client.ts'

const records = recordFormat(1)

/** How many of a lane's offers are read at once. */
const WINDOW = 200

export interface Entry {
  readonly name: OfferName
  count: number
  /** Its place in line: when it was offered, or last claimed. */
  turn: number
  hiddenUntil: number
  /** How many claims of endpoints have taken some of it and left more. */
  pushedClaims?: number
  /** Workers that came for it and could take nothing: since when, and until when it is hidden from them. */
  skippedBy?: Map<string, Skip>
}

interface Skip {
  since: number
  until: number
}

interface StoredOffer extends Pick<Entry, 'name' | 'count'> {
  skippedBy?: [string, Skip][]
}

interface Lane {
  prefix: string
  pool: string
  definitionId: string
  entries: Map<string, Entry>
  /** Every stored offer before this key is in `entries`. */
  unreadFrom: string
  allRead: boolean
}

export const prefixOf = ({ pool, definitionId }: LaneName): string =>
  `${encodeURIComponent(pool)}/${encodeURIComponent(definitionId)}/`

export const keyOf = (name: OfferName): string => `${prefixOf(name)}${sortable(name.at)}/${name.runId}/${name.seq}`

/** A count can be 0 by the time it is sent, but only the run's answer to a claim ends its offer. */
const newEntry = ({ name, count, skippedBy }: StoredOffer): Entry => ({
  name,
  count: Math.max(count, 1),
  turn: name.at,
  hiddenUntil: 0,
  skippedBy: skippedBy && new Map(skippedBy),
})

export function covers(
  { pools, definitions, newest }: Interest,
  { pool, definitionId, version = 0 }: LaneName & Pick<OfferName, 'version'>,
): boolean {
  if (version > (newest?.[definitionId] ?? Infinity)) return false
  return pools.includes(pool) && (definitions?.includes(definitionId) ?? true)
}

function visibleAt(entry: Entry, interest: Interest): number {
  if (!covers(interest, entry.name)) return Infinity
  return Math.max(entry.hiddenUntil, entry.skippedBy?.get(interest.workerId)?.until ?? 0)
}

export class Backlog {
  readonly #table: Table<string>
  readonly #lanes = new Map<string, Lane>()

  constructor(table: Table<string>) {
    this.#table = table
    for (let from = ''; ; ) {
      const [row] = table.scan({ from, limit: 1 })
      if (!row) break
      const lane = this.#laneOf(records.decode<{ name: OfferName }>(row[1]).name)
      lane.allRead = false
      from = under(lane.prefix).to
    }
  }

  find(name: OfferName): Entry | undefined {
    return this.#lanes.get(prefixOf(name))?.entries.get(keyOf(name))
  }

  laneNames(): LaneName[] {
    return [...this.#lanes.values()]
  }

  hasOffers(name: LaneName): boolean {
    const lane = this.#lanes.get(prefixOf(name))
    return lane !== undefined && (lane.entries.size > 0 || hasRows(this.#table, lane.prefix))
  }

  /** Stores an offer. A repeat only corrects its count, in memory. */
  put(name: OfferName, count: number): void {
    const lane = this.#laneOf(name)
    const key = keyOf(name)
    const known = lane.entries.get(key)
    if (known) {
      known.count = Math.max(count, 1)
      return
    }
    this.#table.put(key, records.encode({ name, count }))
    if (lane.entries.size >= WINDOW * 5) lane.allRead = false
    if (lane.allRead || key < lane.unreadFrom) lane.entries.set(key, newEntry({ name, count }))
  }

  remove(name: OfferName): void {
    const lane = this.#lanes.get(prefixOf(name))
    const key = keyOf(name)
    if (!lane) return
    if (lane.entries.has(key) || !lane.allRead) this.#table.delete(key)
    lane.entries.delete(key)
    if (lane.allRead && lane.entries.size === 0) this.#lanes.delete(lane.prefix)
  }

  /** Makes it outlast a restart that the offer is hidden from some workers. */
  storeSkips({ name, count, skippedBy = new Map() }: Entry): void {
    this.#table.put(keyOf(name), records.encode({ name, count, skippedBy: [...skippedBy] } satisfies StoredOffer))
  }

  moveToBack(entry: Entry, now: number): void {
    const { entries } = this.#laneOf(entry.name)
    const key = keyOf(entry.name)
    entries.delete(key)
    entries.set(key, entry)
    entry.turn = now
  }

  /** The offers that this worker may take now, the longest waiting first, each once. */
  *line(interest: Interest, now: number): Generator<Entry> {
    const seen = new Set<Entry>()
    const fronts = this.#lanesFor(interest).map((lane) => {
      const rest = this.#visible(lane, interest, now, seen)
      return { rest, entry: rest.next().value }
    })
    for (;;) {
      let [first] = fronts
      for (const front of fronts) if ((front.entry?.turn ?? Infinity) < (first?.entry?.turn ?? Infinity)) first = front
      if (!first?.entry) return
      seen.add(first.entry)
      yield first.entry
      first.entry = first.rest.next().value
    }
  }

  /** When an offer that is now hidden from this worker shows again. Those that show by `after` are passed over. */
  nextVisibleAt(interest: Interest, after = -Infinity): number | undefined {
    let next = Infinity
    for (const { entries } of this.#lanesFor(interest)) {
      for (const entry of entries.values()) {
        const at = visibleAt(entry, interest)
        if (at > after) next = Math.min(next, at)
      }
    }
    return next === Infinity ? undefined : next
  }

  /** When the newest offer was made that is in one of this worker's pools, but for code that it lacks. */
  newestUnserved(interest: Interest): number | undefined {
    let newest: number | undefined
    for (const lane of this.#lanes.values()) {
      if (!interest.pools.includes(lane.pool)) continue
      if (lane.entries.size === 0) this.#readMore(lane)
      for (const { name } of lane.entries.values()) if (!covers(interest, name)) newest = Math.max(newest ?? 0, name.at)
    }
    return newest
  }

  *#visible(lane: Lane, interest: Interest, now: number, seen: Set<Entry>): Generator<Entry, undefined> {
    // Topping up early keeps an offer that returns to the back from holding up the ones on disk.
    if (lane.entries.size < WINDOW / 2) this.#readMore(lane)
    do {
      for (const entry of lane.entries.values()) if (!seen.has(entry) && visibleAt(entry, interest) <= now) yield entry
    } while (this.#readMore(lane))
  }

  #readMore(lane: Lane): boolean {
    if (lane.allRead) return false
    const rows = this.#table.scan({ from: lane.unreadFrom, to: under(lane.prefix).to, limit: WINDOW })
    lane.allRead = rows.length < WINDOW
    for (const [key, text] of rows) {
      if (!lane.entries.has(key)) lane.entries.set(key, newEntry(records.decode(text)))
      lane.unreadFrom = after(key)
    }
    return true
  }

  #lanesFor(interest: Interest): Lane[] {
    return [...this.#lanes.values()].filter((lane) => covers(interest, lane))
  }

  #laneOf(name: OfferName): Lane {
    const prefix = prefixOf(name)
    const { pool, definitionId } = name
    const lane = this.#lanes.get(prefix) ?? {
      prefix,
      pool,
      definitionId,
      entries: new Map(),
      unreadFrom: prefix,
      allRead: true,
    }
    this.#lanes.set(prefix, lane)
    return lane
  }
}
