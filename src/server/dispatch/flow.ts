/** The offers of one lane that have the same fairness key, or none, oldest first. Only its front is in memory. */
import type { Table } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { after } from '../platform/rows.ts'
import type { OfferName } from './client.ts'
import { type KeyRange, keyOf } from './offer-names.ts'

const records = recordFormat(1)

/** An offer that has had its turn and has more to give goes behind at most this many stored ones. */
const MOST_PASSING = 200
/** New offers are kept in memory as well, up to this many. */
const MOST_KEPT = 1_000

export interface Entry {
  readonly name: OfferName
  count: number
  hiddenUntil: number
  /** Its flow was empty when it came, and it has not had a turn. */
  newcomer?: boolean
  /** How many claims of endpoints have taken some of it and left more. */
  pushedClaims?: number
  /** Workers that came for it and could take nothing: since when, and until when it is hidden from them. */
  skippedBy?: Map<string, Skip>
}

interface Skip {
  since: number
  until: number
}

interface StoredOffer extends Pick<Entry, 'name' | 'count' | 'newcomer'> {
  skippedBy?: [string, Skip][]
}

/** A count can be 0 by the time it is sent, but only the run's answer to a claim ends its offer. */
const newEntry = ({ name, count, newcomer, skippedBy }: StoredOffer): Entry => ({
  name,
  count: Math.max(count, 1),
  hiddenUntil: 0,
  newcomer,
  skippedBy: skippedBy && new Map(skippedBy),
})

export function readEntry([key, text]: [string, string]): Entry {
  const stored = records.decode<StoredOffer>(text)
  if (keyOf(stored.name) === key) return newEntry(stored)
  // An older Queue, met during a deploy, stored it as if it had neither.
  const { priority: _priority, fairness: _fairness, ...name } = stored.name
  return newEntry({ ...stored, name })
}

export function storeEntry(table: Table<string>, { name, count, newcomer, skippedBy }: Entry): void {
  // A wide offer stays after its turn, and would be a newcomer again after each restart.
  const stored: StoredOffer = { name, count, newcomer: (newcomer && count === 1) || undefined }
  table.put(keyOf(name), records.encode({ ...stored, skippedBy: skippedBy && [...skippedBy] }))
}

export class Flow {
  readonly entries = new Map<string, Entry>()
  readonly #table: Table<string>
  readonly #pageRows: number
  /** Every stored offer before this range is in `entries`. */
  readonly #unread: KeyRange
  #allRead: boolean

  constructor(table: Table<string>, range: KeyRange, pageRows: number, isKnownEmpty = false) {
    this.#table = table
    this.#pageRows = pageRows
    this.#unread = { ...range }
    this.#allRead = isKnownEmpty
  }

  front(): Entry | undefined {
    if (this.entries.size === 0) this.#readMore()
    return this.entries.values().next().value
  }

  /** Stores an offer. A repeat only corrects its count, in memory. */
  put(name: OfferName, count: number, mayBeNewcomer: boolean): void {
    const key = keyOf(name)
    const newcomer = mayBeNewcomer && !this.front()
    const known = this.entries.get(key)
    if (known) {
      known.count = Math.max(count, 1)
      return
    }
    const entry = newEntry({ name, count, newcomer })
    storeEntry(this.#table, entry)
    if (this.entries.size >= MOST_KEPT) this.#allRead = false
    if (this.#allRead || key < this.#unread.from) this.entries.set(key, entry)
  }

  remove(name: OfferName): void {
    const key = keyOf(name)
    if (this.entries.delete(key) || !this.#allRead) this.#table.delete(key)
  }

  moveToBack(entry: Entry): void {
    const key = keyOf(entry.name)
    if (this.entries.delete(key)) this.entries.set(key, entry)
  }

  /** Keeps an offer that comes round again and again from holding up the ones on disk. */
  putBack(entry: Entry): void {
    if (this.entries.size < MOST_PASSING) this.#readMore()
    this.moveToBack(entry)
  }

  /** Each offer once, also if it is moved meanwhile. */
  *line(isVisible: (entry: Entry) => boolean): Generator<Entry, undefined> {
    const seen = new Set<Entry>()
    do {
      for (const entry of this.entries.values()) {
        if (seen.has(entry) || !isVisible(entry)) continue
        seen.add(entry)
        yield entry
      }
    } while (this.#readMore(Math.min(this.entries.size, MOST_PASSING)))
  }

  /** A search that has passed over many offers reads more at a time. */
  #readMore(passed = 0): boolean {
    if (this.#allRead) return false
    const limit = Math.max(this.#pageRows, passed)
    const rows = this.#table.scan({ ...this.#unread, limit })
    this.#allRead = rows.length < limit
    for (const row of rows) {
      if (!this.entries.has(row[0])) this.entries.set(row[0], readEntry(row))
      this.#unread.from = after(row[0])
    }
    return true
  }
}
