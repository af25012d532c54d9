/**
 * The offers of one Queue, in the order in which they are served: the highest priority first, there the lane whose last
 * turn is longest ago, and in that its next fairness key. A claim costs the same behind any backlog.
 */
import { LRUCache } from 'lru-cache'
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { under } from '../platform/rows.ts'
import type { Front, Interest, OfferName, WorkKind } from './client.ts'
import { type Entry, readEntry, storeEntry } from './flow.ts'
import { inTurns, Lane } from './lane.ts'
import { covers, keyOf, lanePrefixOf } from './offer-names.ts'

const records = recordFormat(1)

const LAST_KEYS_ROW = 4
/** A Queue that is busier than this stays in memory, and can spare the rows. */
const STORE_KEYS_EVERY_MS = 1_000
/** Enough to see past the flow of whoever asks. */
const FRONTS = 3

function visibleAt(entry: Entry, interest: Interest): number {
  if (!covers(interest, entry.name)) return Infinity
  return Math.max(entry.hiddenUntil, entry.skippedBy?.get(interest.workerId)?.until ?? 0)
}

export class Backlog {
  readonly #host: Host
  readonly #lanes = new Map<string, Lane>()
  /** By prefix, the number of each lane's last turn. It outlasts the lane, or a trickle of runs would always go first. */
  readonly #turns = new LRUCache<string, number>({ maxSize: 5_000, sizeCalculation: () => 1 })
  #lastTurn = 1
  #storedKeys = { text: '', at: -Infinity }

  constructor(host: Host, platform: Platform) {
    this.#host = host
    const lastKeys = new Map(records.read<[string, string][]>(host.numbered.get(LAST_KEYS_ROW)))
    const fronts: [Lane, Entry][] = []
    for (let from = ''; ; ) {
      const [row] = host.keyed.scan({ from, limit: 1 })
      if (!row) break
      const front = readEntry(row)
      const lane = new Lane(host.keyed, front.name, true)
      lane.lastKey = lastKeys.get(lane.prefix) ?? ''
      this.#lanes.set(lane.prefix, lane)
      fronts.push([lane, front])
      from = under(lane.prefix).to
    }
    this.#storedKeys.text = this.#lastKeysText()
    // Storing the lanes' turns would cost every run a row. Behind slow steps a Queue restarts between any two claims,
    // so the lanes that may have had a turn draw lots.
    for (const [{ prefix }, { newcomer, name }] of fronts.length > 1 ? fronts : []) {
      const isNew = newcomer && name.fairness === undefined
      if (!isNew) this.#turns.set(prefix, (1 + Number.parseInt(platform.randomHex(2), 16)) / 0x10000)
    }
  }

  find(name: OfferName): Entry | undefined {
    return this.#laneOf(name)?.flowOf(name)?.entries.get(keyOf(name))
  }

  kinds(): Lane[] {
    return [...this.#lanes.values()]
  }

  hasOffers({ pool, definitionId }: WorkKind): boolean {
    return this.kinds().some((lane) => lane.pool === pool && lane.definitionId === definitionId)
  }

  put(name: OfferName, count: number, mayBeNewcomer: boolean): void {
    const lane = this.#laneOf(name) ?? new Lane(this.#host.keyed, name, false)
    this.#lanes.set(lane.prefix, lane)
    lane.put(name, count, mayBeNewcomer)
  }

  remove(name: OfferName): void {
    const lane = this.#laneOf(name)
    lane?.remove(name)
    if (lane?.isEmpty) this.#lanes.delete(lane.prefix)
  }

  /** Makes it outlast a restart that the offer is hidden from some workers. */
  storeSkips(entry: Entry): void {
    storeEntry(this.#host.keyed, entry)
  }

  /** The offer has been given out, so the other lanes, and the other keys of its own, come before it. */
  countTurn(name: OfferName): void {
    const lane = this.#laneOf(name)
    const entry = this.find(name)
    this.#turns.set(lanePrefixOf(name), ++this.#lastTurn)
    if (lane) lane.lastKey = name.fairness ?? ''
    if (entry) entry.newcomer = false
  }

  /** Makes it outlast a restart which fairness keys come next. It writes nothing unless offers with such keys wait. */
  storeTurns(now: number): void {
    if (now < this.#storedKeys.at + STORE_KEYS_EVERY_MS) return
    const text = this.#lastKeysText()
    if (text === this.#storedKeys.text) return
    this.#host.numbered.put(LAST_KEYS_ROW, text)
    this.#storedKeys = { text, at: now }
  }

  moveToBack(entry: Entry): void {
    this.#laneOf(entry.name)?.flowOf(entry.name)?.moveToBack(entry)
  }

  /** For an offer of which a claim has left some. */
  putBack(entry: Entry): void {
    this.#laneOf(entry.name)?.putBack(entry)
  }

  /** The offers that this worker may take now, in order, each once. */
  *line(interest: Interest, now: number): Generator<Entry, undefined> {
    const turnOf = ({ prefix }: Lane): number => this.#turns.peek(prefix) ?? 0
    const lanes = this.#lanesFor(interest).sort(
      (a, b) => b.priority - a.priority || turnOf(a) - turnOf(b) || a.since - b.since,
    )
    const isVisible = (entry: Entry): boolean => visibleAt(entry, interest) <= now
    for (const priority of new Set(lanes.map((lane) => lane.priority)))
      yield* inTurns(lanes.filter((lane) => lane.priority === priority).map((lane) => lane.line(isVisible)))
  }

  /** The first few of that line, as far as they have the same priority. */
  fronts(interest: Interest, now: number): Front[] {
    const fronts: Front[] = []
    for (const { name, newcomer } of this.line(interest, now)) {
      const { priority = 0, definitionId, fairness } = name
      if (priority < (fronts[0]?.priority ?? priority)) break
      if (fronts.push({ priority, definitionId, fairness, newcomer }) === FRONTS) break
    }
    return fronts
  }

  /** When an offer that is now hidden from this worker shows again. Those that show by `after` are passed over. */
  nextVisibleAt(interest: Interest, after = -Infinity): number | undefined {
    let next = Infinity
    for (const lane of this.#lanesFor(interest)) {
      for (const entry of lane.entries()) {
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
      // Brings its front into memory.
      lane.line(() => true).next()
      for (const { name } of lane.entries()) if (!covers(interest, name)) newest = Math.max(newest ?? 0, name.at)
    }
    return newest
  }

  #lastKeysText(): string {
    return records.encode([...this.#lanes].flatMap(([prefix, { lastKey }]) => (lastKey ? [[prefix, lastKey]] : [])))
  }

  #lanesFor(interest: Interest): Lane[] {
    return [...this.#lanes.values()].filter((lane) => covers(interest, lane))
  }

  #laneOf(name: OfferName): Lane | undefined {
    return this.#lanes.get(lanePrefixOf(name))
  }
}
