/** The events of one mailbox: parked ones in arrival order, reserved ones, and what is remembered for deduplication. */

import type { Json } from '../../common/json-types.ts'
import { DAY_MS } from '../../common/limits.ts'
import { pack, writeJson } from '../../common/packed.ts'
import { END_OF_TIME } from '../../common/time.ts'
import { deleteLargeValue, type LargeValue, putLargeValue, readLargeValue } from '../platform/large-values.ts'
import type { Host } from '../platform/ports.ts'
import { hasRows, sortable, under, walk } from '../platform/rows.ts'
import type { EventNames, ParkedAddress, Wait } from './client.ts'
import { records } from './records.ts'
import { type Arrival, KEPT_MS, REPEAT_WINDOW_MS, Repeats, SEEN } from './repeats.ts'

const INLINE_CHARS = 600
const PURGED_AT_ONCE = 10_000

/** Its `uid` sorts in arrival order. */
export interface StoredEvent extends Arrival, EventNames {
  payload: { value: Json } | LargeValue
  project?: string
  /** A hash of the user whose erasure takes it along. */
  user?: string
  /** Waits that it is reserved for. */
  holders: number
  /** A wait took it. */
  taken?: boolean
  /** A `cancel_on` took it, which leaves it for a wait that is open but does not park it. */
  heard?: boolean
}

/** An earlier event with the same payload. It is still `stored`, or else it was just taken. */
export interface IdenticalEvent {
  uid: string
  stored?: StoredEvent
}

const PARKED = 'parked/'
const RESERVED = 'reserved/'

export class StoredEvents {
  readonly repeats: Repeats
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
    this.repeats = new Repeats(host.keyed)
  }

  get isEmpty(): boolean {
    return ![PARKED, RESERVED, SEEN].some((prefix) => hasRows(this.#host.keyed, prefix))
  }

  hasSeenId(idHash: string, now: number): boolean {
    return (records.read<number>(this.#host.keyed.get(`${SEEN}id/${idHash}`)) ?? 0) > now
  }

  /** The one that was taken last or, with none, the one that arrived last. */
  findIdentical(digest: string, now: number): IdenticalEvent | undefined {
    const prefix = `${SEEN}digest/${digest}/`
    const range = { ...under(prefix), from: prefix + sortable(now + 1), limit: 1 }
    const [first, last] = [false, true].map((reverse): IdenticalEvent | undefined => {
      const uid = this.#host.keyed.scan({ ...range, reverse })[0]?.[0].slice(range.from.length + 1)
      return uid === undefined
        ? undefined
        : { uid, stored: records.read(this.#host.keyed.get(PARKED + uid)) ?? this.reserved(uid) }
    })
    const identical = first?.stored ? last : first
    // One that is too old for a new tree must not stand in for an event that may be meant for such a tree.
    return identical?.stored && identical.stored.at + DAY_MS < now ? undefined : identical
  }

  /** The fields that mark an event which arrives `now` as a possible repeat. */
  asRepeat(identical: IdenticalEvent | undefined, now: number): Pick<Arrival, 'begunBy' | 'follows'> {
    const [parked, reserved] = [PARKED, RESERVED].map((prefix) =>
      records.read<StoredEvent>(this.#host.keyed.scan({ ...under(prefix), reverse: true, limit: 1 })[0]?.[1]),
    )
    const previous = reserved && reserved.uid > (parked?.uid ?? '') ? reserved : parked
    return this.repeats.markArrival(now, previous, identical !== undefined && !identical.stored)
  }

  create(arrival: Omit<StoredEvent, 'payload' | 'holders'>, payload: Json, idHash: string | undefined): StoredEvent {
    const event = { ...arrival, payload: this.#putPayload(payload), holders: 0 }
    const until = event.at + KEPT_MS
    if (idHash) this.#host.keyed.put(`${SEEN}id/${idHash}`, records.encode(until))
    this.#host.keyed.put(digestKey(event, until), records.encode(until))
    return event
  }

  reserved(uid: string): StoredEvent | undefined {
    return records.read(this.#host.keyed.get(RESERVED + uid))
  }

  /** True if an event that arrived in this time is reserved for some wait that may yet refuse it. */
  isUndecided(from: number, until: number): boolean {
    const range = { from: RESERVED + sortable(from), to: RESERVED + sortable(until) }
    for (const [, text] of walk(this.#host.keyed, range)) if (!records.decode<StoredEvent>(text).taken) return true
    return false
  }

  /** The oldest parked event that the wait may take. */
  oldestParked(wait: Wait): StoredEvent | undefined {
    for (const event of this.parkedBetween(wait.from, wait.until))
      if (wait.listener || this.repeats.isFor(event, wait)) return event
    return undefined
  }

  *parkedBetween(from: number, until: number): Generator<StoredEvent> {
    const range = { from: PARKED + sortable(from), to: PARKED + sortable(until) }
    for (const [, text] of walk(this.#host.keyed, range, 4)) yield records.decode(text)
  }

  newestParked(limit: number, below?: string): StoredEvent[] {
    const range = { ...under(PARKED), ...(below && { to: PARKED + below }), limit, reverse: true }
    return this.#host.keyed.scan(range).map(([, text]) => records.decode(text))
  }

  /** An id names its mailbox by a hash, which does not say whose that is. */
  findParked({ project, uid }: ParkedAddress): StoredEvent | undefined {
    const event = records.read<StoredEvent>(this.#host.keyed.get(PARKED + uid))
    return (event?.project ?? project) === project ? event : undefined
  }

  /** Forgets a parked event. Its id stays known, so that a redelivery does not bring it back. */
  discard(event: StoredEvent): void {
    this.unpark(event)
    this.#dropPayload(event)
    this.#host.keyed.delete(digestKey(event, event.at + KEPT_MS))
  }

  /** An event that is reserved may be on its way to a run. If that run refuses it, it is dropped. */
  eraseSentBy(user: string): void {
    for (const event of this.parkedBetween(0, END_OF_TIME)) if (event.user === user) this.discard(event)
    for (const [key, text] of walk(this.#host.keyed, under(RESERVED))) {
      const event = records.decode<StoredEvent>(text)
      if (event.user === user) this.#host.keyed.put(key, records.encode({ ...event, taken: true }))
    }
  }

  unpark({ uid }: StoredEvent): void {
    this.#host.keyed.delete(PARKED + uid)
  }

  /** Stores the event where it now belongs, or forgets it if it has been used. */
  save(event: StoredEvent, now: number): void {
    const { keyed } = this.#host
    if (event.holders === 0) keyed.delete(RESERVED + event.uid)
    if (event.holders > 0 || !(event.taken || event.heard)) {
      keyed.put((event.holders > 0 ? RESERVED : PARKED) + event.uid, records.encode(event))
      return
    }
    this.#dropPayload(event)
    keyed.delete(digestKey(event, event.at + KEPT_MS))
    keyed.put(digestKey(event, now + REPEAT_WINDOW_MS), records.encode(now + REPEAT_WINDOW_MS))
    // A copy made for a `cancel_on` has no digest, and uses nothing up.
    if (event.digest) this.repeats.noteTaken(event, now, hasRows(keyed, PARKED) || hasRows(keyed, RESERVED))
  }

  payloadOf({ payload }: StoredEvent): Json {
    return 'value' in payload ? payload.value : pack(readLargeValue(this.#host.numbered, payload))
  }

  /** Deletes old events that no tree since `oldestLive` can take, and old ids. Returns when to look again. */
  purge(now: number, oldestLive: number): number {
    const { keyed } = this.#host
    let next = Infinity
    let purged = 0
    for (const event of this.parkedBetween(0, END_OF_TIME)) {
      if (event.at + KEPT_MS > now || oldestLive <= event.at + DAY_MS) {
        next = event.at + KEPT_MS > now ? event.at + KEPT_MS : now + KEPT_MS
        break
      }
      this.discard(event)
      if (++purged === PURGED_AT_ONCE) return now
    }
    for (const [key, text] of walk(keyed, under(SEEN))) {
      const until = records.decode<number>(text)
      if (until > now) next = Math.min(next, until)
      else keyed.delete(key)
      if (until <= now && ++purged === PURGED_AT_ONCE) return now
    }
    // Reads check the expiry themselves, so a busy mailbox need not tidy more than daily.
    return Math.max(next, now + DAY_MS)
  }

  #putPayload(value: Json): StoredEvent['payload'] {
    const text = writeJson(value)
    if (text.length <= INLINE_CHARS) return { value }
    const { numbered } = this.#host
    const row = (numbered.scan({ reverse: true, limit: 1 })[0]?.[0] ?? 0) + 1
    return putLargeValue(numbered, row, text)
  }

  #dropPayload({ payload }: StoredEvent): void {
    if ('row' in payload) deleteLargeValue(this.#host.numbered, payload)
  }
}

function digestKey({ digest, uid }: StoredEvent, until: number): string {
  return `${SEEN}digest/${digest}/${sortable(until)}/${uid}`
}
