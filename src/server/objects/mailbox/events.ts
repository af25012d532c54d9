/** The events of one mailbox: parked ones in arrival order, reserved ones, and what is remembered for deduplication. */
import { DAY_MS } from '../../../definition/limits.ts'
import type { Json } from '../../../definition/types.ts'
import type { Host } from '../../platform.ts'
import { decodeRecord, encodeRecord, readRecord } from '../record.ts'
import { chunksOf, sortable, under, walk } from '../rows.ts'

export const KEPT_MS = 30 * DAY_MS
/** How long a taken event still makes an identical one with no id a duplicate. */
const ECHO_MS = 300_000
const INLINE_CHARS = 600
const PURGED_AT_ONCE = 10_000

export interface StoredEvent {
  /** Sorts in arrival order. */
  uid: string
  at: number
  digest: string
  payload: { value: Json } | { row: number; rows: number }
  /** Waits that it is reserved for. */
  holders: number
  /** A wait took it. */
  taken?: boolean
  /** A `cancel_on` took it, which leaves it for a wait that is open but does not park it. */
  heard?: boolean
}

const PARKED = 'parked/'
const RESERVED = 'reserved/'
const SEEN = 'seen/'

export class Events {
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
  }

  hasSeenId(idHash: string, now: number): boolean {
    return (readRecord<number>(this.#host.keyed.get(`${SEEN}id/${idHash}`)) ?? 0) > now
  }

  /** The uid of an identical event that still counts. */
  twinOf(digest: string, now: number): string | undefined {
    const prefix = `${SEEN}digest/${digest}/`
    return this.#host.keyed
      .scan({ ...under(prefix), from: prefix + sortable(now + 1), limit: 1 })[0]?.[0]
      .split('/')
      .at(-1)
  }

  create(arrival: Pick<StoredEvent, 'uid' | 'at' | 'digest'>, payload: Json, idHash: string | undefined): StoredEvent {
    const event = { ...arrival, payload: this.#putPayload(payload), holders: 0 }
    const until = event.at + KEPT_MS
    if (idHash) this.#host.keyed.put(`${SEEN}id/${idHash}`, encodeRecord(until))
    this.#host.keyed.put(digestKey(event, until), encodeRecord(until))
    return event
  }

  reserved(uid: string): StoredEvent | undefined {
    return readRecord(this.#host.keyed.get(RESERVED + uid))
  }

  /** True if an event that arrived in this time is reserved for some wait that may yet refuse it. */
  isUndecided(from: number, until: number): boolean {
    const range = { from: RESERVED + sortable(from), to: RESERVED + sortable(until) }
    for (const [, text] of walk(this.#host.keyed, range)) if (!decodeRecord<StoredEvent>(text).taken) return true
    return false
  }

  /** The oldest parked event that arrived in this time. */
  parked(from: number, until: number, now: number): StoredEvent | undefined {
    const range = { from: PARKED + sortable(Math.max(from, now - KEPT_MS + 1)), to: PARKED + sortable(until), limit: 1 }
    return readRecord(this.#host.keyed.scan(range)[0]?.[1])
  }

  unpark({ uid }: StoredEvent): void {
    this.#host.keyed.delete(PARKED + uid)
  }

  /** Stores the event where it now belongs, or forgets it if it has been used. */
  save(event: StoredEvent, now: number): void {
    const { keyed } = this.#host
    if (event.holders === 0) keyed.delete(RESERVED + event.uid)
    if (event.holders > 0 || !(event.taken || event.heard)) {
      keyed.put((event.holders > 0 ? RESERVED : PARKED) + event.uid, encodeRecord(event))
      return
    }
    this.#dropPayload(event)
    keyed.delete(digestKey(event, event.at + KEPT_MS))
    keyed.put(digestKey(event, now + ECHO_MS), encodeRecord(now + ECHO_MS))
  }

  payloadOf({ payload }: StoredEvent): Json {
    if ('value' in payload) return payload.value
    const rows = this.#host.numbered.scan({ from: payload.row, limit: payload.rows })
    return JSON.parse(rows.map(([, chunk]) => chunk).join(''))
  }

  /** Deletes what has expired, and returns when the next thing will. */
  purge(now: number): number {
    const { keyed } = this.#host
    let next = Infinity
    let purged = 0
    for (const [key, text] of walk(keyed, under(PARKED))) {
      const event = decodeRecord<StoredEvent>(text)
      if (event.at + KEPT_MS > now) {
        next = event.at + KEPT_MS
        break
      }
      this.#dropPayload(event)
      keyed.delete(key)
      if (++purged === PURGED_AT_ONCE) return now
    }
    for (const [key, text] of walk(keyed, under(SEEN))) {
      const until = decodeRecord<number>(text)
      if (until > now) next = Math.min(next, until)
      else keyed.delete(key)
      if (until <= now && ++purged === PURGED_AT_ONCE) return now
    }
    // Reads check the expiry themselves, so a busy mailbox need not tidy more than daily.
    return Math.max(next, now + DAY_MS)
  }

  #putPayload(value: Json): StoredEvent['payload'] {
    const text = JSON.stringify(value)
    if (text.length <= INLINE_CHARS) return { value }
    const { numbered } = this.#host
    const row = (numbered.scan({ reverse: true, limit: 1 })[0]?.[0] ?? 0) + 1
    const chunks = chunksOf(text)
    for (const [index, chunk] of chunks.entries()) numbered.put(row + index, chunk)
    return { row, rows: chunks.length }
  }

  #dropPayload({ payload }: StoredEvent): void {
    if ('row' in payload)
      for (let index = 0; index < payload.rows; index++) this.#host.numbered.delete(payload.row + index)
  }
}

function digestKey({ digest, uid }: StoredEvent, until: number): string {
  return `${SEEN}digest/${digest}/${sortable(until)}/${uid}`
}
