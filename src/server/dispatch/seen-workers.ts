/**
 * In a project's first Queue: the polling workers that have come lately. A claim that listens outlasts this object's
 * memory and says what its worker serves, so an idle worker needs no row. All the others share one.
 */
import { LRUCache } from 'lru-cache'
import { timestamp } from '../../common/time.ts'
import type { ListedWorker, WorkerList } from '../../wire/operations.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { type Claim, type Interest, SEEN_EVERY_MS } from './client.ts'
import { fitsTopic, parseTopic } from './listening-claims.ts'

const records = recordFormat(1)

const ROW = 5
const MAX_WORKERS = 500
const MAX_ROW_CHARS = 500_000
const MAX_CHARS_IN_MEMORY = 4_000_000
/** For a worker that keeps changing what it asks for. */
const LEAST_STORE_GAP_MS = 5_000
const SILENT_AFTER_MS = 3 * SEEN_EVERY_MS
const LISTED_MS = 900_000
/** A worker whose claims wait this long is taken to have one open whenever it is idle. */
const LONG_POLL_MS = 20_000

interface Seen {
  at: number
  /** The JSON of its `pools` and `definitions`. */
  serves: string
  stopped?: boolean
  /** What the row has of it. */
  stored?: Pick<Seen, 'at' | 'serves' | 'stopped'>
}

/** A fleet's workers serve the same, which is stored once. */
type Row = [serves: string, workers: [id: string, at: number, stopped?: boolean][]][]

function servesOf({ pools, definitions, newest = {} }: Interest, versions?: Record<string, number[]>): string {
  const own = new Map(Object.entries(versions ?? newest))
  const served = definitions?.map((id) => ({ id, versions: own.has(id) ? [own.get(id)].flat() : undefined }))
  return JSON.stringify({ pools, definitions: served })
}

export class SeenWorkers {
  readonly #host: Host
  readonly #platform: Platform
  #loaded: LRUCache<string, Seen> | undefined

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
  }

  /** `isServed`: the claim got work, so the worker may not come again for a while. */
  claimed(claim: Claim, isServed: boolean): void {
    const { workerId, polling, again, parkMs } = claim
    if (!polling) return
    const serves = servesOf(claim, polling.versions)
    const { stored } = this.#workers.get(workerId) ?? {}
    const seen = { at: this.#platform.now(), serves, stored }
    this.#workers.set(workerId, seen)
    const listens = !isServed && (again === true || parkMs >= LONG_POLL_MS)
    if (listens && !stored && fitsTopic(claim) && serves === servesOf(claim)) return
    if (this.#isBehind(seen, listens ? Infinity : isServed ? SEEN_EVERY_MS : 2 * SEEN_EVERY_MS)) this.#store()
  }

  /** A sign of life that does not say what the worker serves. */
  heardFrom(workerId: string): void {
    const seen = this.#workers.get(workerId)
    if (!seen || seen.stopped) return
    seen.at = this.#platform.now()
    if (this.#isBehind(seen, SEEN_EVERY_MS)) this.#store()
  }

  /** Before its claims are woken. */
  stopped(workerId: string): void {
    this.#addListeners()
    const seen = this.#workers.get(workerId)
    if (!seen || seen.stopped) return
    Object.assign(seen, { at: this.#platform.now(), stopped: true })
    this.#store()
  }

  list(): WorkerList {
    const now = this.#platform.now()
    const workers = this.#recent().map(
      ([id, { at, serves, stopped }]): ListedWorker => ({
        id,
        kind: 'polling',
        status: stopped ? 'stopped' : now - at > SILENT_AFTER_MS ? 'silent' : 'active',
        last_seen_at: timestamp(at),
        ...JSON.parse(serves),
      }),
    )
    return { workers, has_more: this.#isFull }
  }

  get #workers(): LRUCache<string, Seen> {
    if (this.#loaded) return this.#loaded
    const workers = new LRUCache<string, Seen>({
      max: MAX_WORKERS,
      maxSize: MAX_CHARS_IN_MEMORY,
      sizeCalculation: ({ serves }) => serves.length,
    })
    const stored = (records.read<Row>(this.#host.numbered.get(ROW)) ?? []).flatMap(([serves, group]) =>
      group.map(([id, at, stopped]) => ({ id, at, serves, stopped: stopped || undefined })),
    )
    for (const { id, ...seen } of stored.sort((a, b) => a.at - b.at)) workers.set(id, { ...seen, stored: seen })
    this.#loaded = workers
    return workers
  }

  /** The oldest may have been forgotten to make room. */
  get #isFull(): boolean {
    return this.#workers.size === MAX_WORKERS || this.#workers.calculatedSize > MAX_CHARS_IN_MEMORY / 2
  }

  #isBehind({ at, serves, stored }: Seen, allowedMs: number): boolean {
    // Or a client that makes up an id for each claim would cost a row each time.
    if (!stored) return !this.#isFull || at - this.#storedAt() >= SEEN_EVERY_MS
    return stored.stopped === true || at - stored.at >= (serves === stored.serves ? allowedMs : LEAST_STORE_GAP_MS)
  }

  #storedAt(): number {
    return Math.max(0, ...[...this.#workers.values()].map(({ stored }) => stored?.at ?? 0))
  }

  #addListeners(): void {
    const at = this.#platform.now()
    for (const { topic } of this.#host.listeners().slice(0, MAX_WORKERS)) {
      const claim = parseTopic(topic)
      const seen = this.#workers.get(claim.workerId)
      if (!seen) this.#workers.set(claim.workerId, { at, serves: servesOf(claim) })
      else if (!seen.stopped) seen.at = at
    }
  }

  /** Newest first. */
  #recent(): [string, Seen][] {
    this.#addListeners()
    const oldest = this.#platform.now() - LISTED_MS
    for (const [id, { at }] of [...this.#workers.entries()]) if (at < oldest) this.#workers.delete(id)
    return [...this.#workers.entries()].sort(([, a], [, b]) => b.at - a.at)
  }

  #store(): void {
    const groups = new Map<string, Row[number][1]>()
    let chars = 0
    for (const [id, seen] of this.#recent()) {
      const { at, serves, stopped } = seen
      seen.stored = { at, serves, stopped }
      const more = id.length + (groups.has(serves) ? 0 : serves.length)
      if (chars + more > MAX_ROW_CHARS) continue
      chars += more
      groups.set(serves, [...(groups.get(serves) ?? []), stopped ? [id, at, true] : [id, at]])
    }
    this.#host.numbered.put(ROW, records.encode([...groups] satisfies Row))
  }
}
