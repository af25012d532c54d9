/**
 * The offers of one pool, definition and priority. Its fairness keys take turns in the order in which they are stored,
 * so the next is found by reading one row, however many there are.
 */
import type { Table } from '../platform/ports.ts'
import { hasRows, under } from '../platform/rows.ts'
import type { OfferName, WorkKind } from './client.ts'
import { type Entry, Flow, readEntry } from './flow.ts'
import { flowRangeOf, lanePrefixOf } from './offer-names.ts'

/** How many offers with no fairness key are read at once. */
const PAGE_ROWS = 50
/** Beyond this many, a key's flow is in memory only during its turn. */
const MOST_FLOWS_KEPT = 1_000

/** One item of each line, then a second of each, and so on. A line is not opened before its first turn. */
export function* inTurns<Item>(lines: Iterable<Iterator<Item>>): Generator<Item, undefined> {
  for (let round = lines; ; ) {
    const unfinished: Iterator<Item>[] = []
    for (const line of round) {
      const next = line.next()
      if (next.done) continue
      unfinished.push(line)
      yield next.value
    }
    if (unfinished.length === 0) return
    round = unfinished
  }
}

export class Lane implements WorkKind {
  readonly prefix: string
  readonly pool: string
  readonly definitionId: string
  readonly priority: number
  /** When the offer was made that it began with. */
  readonly since: number
  /** The fairness key that had the last turn. It is empty for the offers with none. */
  lastKey = ''
  readonly #table: Table<string>
  readonly #unkeyed: Flow
  readonly #keyed = new Map<string, Flow>()
  #mayHaveKeys: boolean

  /** `first` is any of its offers. */
  constructor(table: Table<string>, first: OfferName, isStored: boolean) {
    this.prefix = lanePrefixOf(first)
    this.pool = first.pool
    this.definitionId = first.definitionId
    this.priority = first.priority ?? 0
    this.since = first.at
    this.#table = table
    this.#unkeyed = new Flow(table, flowRangeOf(this.prefix), PAGE_ROWS, !isStored)
    this.#mayHaveKeys = isStored && this.#keyAfter('') !== undefined
  }

  get isEmpty(): boolean {
    return !this.#unkeyed.front() && !(this.#mayHaveKeys && hasRows(this.#table, this.prefix))
  }

  /** The flow of an offer, if that is in memory. */
  flowOf({ fairness }: OfferName): Flow | undefined {
    return fairness === undefined ? this.#unkeyed : this.#keyed.get(fairness)
  }

  put(name: OfferName, count: number, mayBeNewcomer: boolean): void {
    this.#mayHaveKeys ||= name.fairness !== undefined
    const flow = this.flowOf(name) ?? this.#storedFlow(name.fairness)
    flow.put(name, count, mayBeNewcomer)
  }

  remove(name: OfferName): void {
    const flow = this.flowOf(name) ?? this.#storedFlow(name.fairness)
    flow.remove(name)
    if (name.fairness !== undefined && flow.entries.size === 0) this.#keyed.delete(name.fairness)
  }

  putBack(entry: Entry): void {
    const { fairness } = entry.name
    const flow = this.flowOf(entry.name)
    const isSpare = this.#keyed.size > MOST_FLOWS_KEPT && flow?.entries.size === 1 && !entry.skippedBy?.size
    flow?.putBack(entry)
    if (fairness !== undefined && isSpare && flow.entries.size === 1) this.#keyed.delete(fairness)
  }

  /** The offers that are in memory. Only those can be hidden. */
  *entries(): Generator<Entry> {
    yield* this.#unkeyed.entries.values()
    for (const flow of this.#keyed.values()) yield* flow.entries.values()
  }

  line(isVisible: (entry: Entry) => boolean): Generator<Entry, undefined> {
    return inTurns(this.#flowLines(isVisible))
  }

  /** Once round, from the key after the last that had a turn. */
  *#flowLines(isVisible: (entry: Entry) => boolean): Generator<Iterator<Entry>> {
    const { lastKey } = this
    for (const flow of this.#flowsBetween(lastKey)) yield flow.line(isVisible)
    yield this.#unkeyed.line(isVisible)
    if (lastKey !== '') for (const flow of this.#flowsBetween('', lastKey)) yield flow.line(isVisible)
  }

  *#flowsBetween(afterKey: string, lastKey?: string): Generator<Flow> {
    if (!this.#mayHaveKeys) return
    for (let key = this.#keyAfter(afterKey, lastKey); key !== undefined; key = this.#keyAfter(key, lastKey)) {
      const flow = this.#keyed.get(key) ?? this.#storedFlow(key)
      this.#keyed.set(key, flow)
      yield flow
    }
  }

  #keyAfter(key: string, lastKey?: string): string | undefined {
    const { to } = lastKey === undefined ? under(this.prefix) : flowRangeOf(this.prefix, lastKey)
    const [row] = this.#table.scan({ from: flowRangeOf(this.prefix, key).to, to, limit: 1 })
    return row && readEntry(row).name.fairness
  }

  #storedFlow(fairness: string | undefined): Flow {
    return new Flow(this.#table, flowRangeOf(this.prefix, fairness), 1)
  }
}
