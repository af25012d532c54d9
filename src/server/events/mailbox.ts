/**
 * Where events meet waits, for one `(project, event, key)`. An event is reserved for a wait and stays so until that
 * wait's run says, for good, that it took it or never will. Whoever brings the news carries the event on; the alarm
 * is the backstop.
 */
import { Refusal } from '../../common/errors.ts'
import { expected } from '../../common/invariant.ts'
import type { Json } from '../../common/json-types.ts'
import { DAY_MS } from '../../common/limits.ts'
import type { Delivery } from '../../engine/index.ts'
import { catalogOf } from '../catalog/address.ts'
import { oldestLiveTree } from '../catalog/live-runs.ts'
import type { Sending } from '../catalog/senders.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { decodeRecord, encodeRecord, readRecord } from '../platform/record.ts'
import { sortable, under, walk } from '../platform/rows.ts'
import { LONGEST_RETRY_MS, retryDelayMs } from '../platform/waiting.ts'
import type { Period } from '../runs/client.ts'
import { runOf } from '../runs/client.ts'
import { Events, KEPT_MS, lastStartFor, SEEN, type StoredEvent } from './stored-events.ts'

const BACKSTOP_MS = 1_000
const DELIVERIES_AT_ONCE = 50
const DELIVERY_CHARS = 4_000_000

export interface Waiter {
  runId: string
  waitId: string
  event: string
  /** It takes events that arrived from `from` up to, but not at, `until`. */
  from: number
  until: number
  listener?: boolean
  /** When its tree began. */
  began?: number
}

export interface Publication {
  project?: string
  sending?: Sending
  payload: Json
  digest: string
  idHash?: string
  /** The id only makes the router's own retries safe. The sender gave none, so its repeats are known by their payload. */
  idIsGenerated?: boolean
  broadcast?: boolean
}

export interface Published {
  /** For a duplicate with no id, that of the event which it repeats. */
  uid: string
  duplicate?: boolean
  /** If it is parked: a tree that begins by then can take it. */
  expiresAt: number
  deliveries: Delivery[]
}

export type Verdict = Pick<Delivery, 'runId' | 'waitId' | 'uid'> & { taken: boolean }

interface Reservation {
  wait: Waiter
  uid: string
  at: number
}

const WAITS = 'wait/'
const LISTENERS = 'listener/'
const HELD = 'held/'
const PURGE_AT = 'purge'
const SENDINGS = 'sending/'
/** A mailbox that remembers more rows than this is not rewritten. */
const SCRUBBED_ROWS = 1_000

const beganOf = ({ began, from }: Waiter): number => began ?? from + DAY_MS

const openKey = (wait: Waiter): string =>
  `${wait.listener ? LISTENERS : WAITS}${sortable(wait.until)}/${wait.runId}/${wait.waitId}`
const heldKey = ({ runId, waitId }: Pick<Waiter, 'runId' | 'waitId'>): string => `${HELD}${runId}/${waitId}`

export class Mailbox implements PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #events: Events
  /** Orders events that arrive within one millisecond. */
  #arrivals = 0

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#events = new Events(host)
  }

  publish({ project, payload, digest, idHash, idIsGenerated, broadcast, sending }: Publication): Published {
    const now = this.#platform.now()
    const waits = this.#openFor(WAITS, now, broadcast ? Infinity : 1)
    const takers = [...waits, ...this.#openFor(LISTENERS, now, Infinity)]
    const twin = this.#events.twinOf(digest, now)
    const sameId = idHash !== undefined && this.#events.hasSeenId(idHash, now)
    const duplicate = sameId || ((!idHash || idIsGenerated) && twin !== undefined && takers.length === 0)
    const repeat = this.#events.asRepeat(twin, now)
    const expiresAt = repeat.follows || repeat.begunBy !== undefined ? (repeat.begunBy ?? now) : now + DAY_MS
    return this.#change(() => {
      if (sending) this.#host.keyed.put(`${SENDINGS}${sortable(now)}/${sending.nonce}`, encodeRecord(sending))
      if (!this.#host.keyed.get(PURGE_AT)) this.#host.keyed.put(PURGE_AT, encodeRecord(now + KEPT_MS))
      // The sender may be repeating itself because the first delivery was cut short.
      if (duplicate)
        return {
          uid: sameId ? '' : (twin?.uid ?? ''),
          duplicate,
          expiresAt,
          deliveries: this.#deliveriesOf(this.#held()),
        }
      const uid = `${sortable(now)}-${String(this.#arrivals++).padStart(9, '0')}-${this.#platform.randomHex(4)}`
      const event = this.#events.create(
        { uid, at: now, digest, project, user: sending?.user, ...repeat },
        payload,
        idHash,
      )
      const deliveries = this.#deliveriesOf(this.#reserve(event, takers))
      if (deliveries.length < takers.length) this.#host.setAlarm(now)
      return { uid, expiresAt, deliveries }
    })
  }

  /** Takes runs' answers. Returns where the refused events go next. */
  settle(verdicts: Verdict[]): Delivery[] {
    return this.#change(() => this.#deliveriesOf(verdicts.flatMap((verdict) => this.#release(verdict))))
  }

  open(wait: Waiter): Delivery | undefined {
    return this.#change(() => {
      const delivery = this.#match(wait)
      if (!delivery && wait.until > this.#platform.now()) this.#register(wait)
      return delivery
    })
  }

  /** Reserves a parked event as `open` does, but registers nothing: it may land after the wait's `close`. */
  peek(wait: Waiter): Delivery | undefined {
    return this.#change(() => this.#match(wait))
  }

  /** At the wait's deadline. `closed` is a promise that no event acknowledged in time can still reach it. */
  async expire(wait: Waiter): Promise<Delivery | 'closed' | 'undecided'> {
    const answer = this.#change(() => {
      const delivery = this.#match(wait)
      if (delivery) return delivery
      const undecided = wait.until > this.#platform.now() || this.#events.isUndecided(wait.from, wait.until)
      if (undecided) this.#register(wait)
      else this.#host.keyed.delete(openKey(wait))
      return undecided ? 'undecided' : 'closed'
    })
    await this.#destroyIfEmpty()
    return answer
  }

  /** The wait is over. Whatever is reserved for it, other than the event that it `took`, is free again. */
  async close({ wait, took }: { wait: Waiter; took?: string }): Promise<undefined> {
    this.#change(() => {
      this.#host.keyed.delete(openKey(wait))
      const uid = this.#reservationOf(wait)?.uid
      const passedOn = uid === undefined ? [] : this.#release({ ...wait, uid, taken: uid === took })
      if (passedOn.length > 0) this.#host.setAlarm(this.#platform.now())
    })
    await this.#destroyIfEmpty()
  }

  /** True if events are parked from this period, which the caller must decide about. */
  eraseUnlessParked({ from, until }: Period): boolean {
    const [parked] = this.#events.parkedBetween(from, until + 1)
    if (!parked) this.#scrub()
    return parked !== undefined
  }

  eraseParked({ from, until }: Period): void {
    this.#change(() => {
      for (const event of this.#events.parkedBetween(from, until + 1)) this.#events.discard(event)
    })
    this.#scrub()
  }

  eraseSentBy({ user }: { user: string }): void {
    this.#change(() => this.#events.eraseSentBy(user))
    this.#scrub()
  }

  async alarm(): Promise<void> {
    try {
      const held = this.#held()
      const deliveries = this.#deliveriesOf(held)
      const verdicts = await carry(this.#platform, deliveries, true)
      const stuck = verdicts.length < deliveries.length
      this.#change(() => {
        for (const verdict of verdicts) this.#release(verdict)
      })
      await this.#purge()
      const now = this.#platform.now()
      const stuckForMs = now - Math.max(...held.map(({ at }) => at))
      if (this.#holdsAny()) this.#host.setAlarm(stuck ? now + retryDelayMs(stuckForMs) : now)
      await this.#destroyIfEmpty()
    } catch (error) {
      if (!(error instanceof Refusal)) this.#platform.logFault(error)
      this.#host.setAlarm(this.#platform.now() + LONGEST_RETRY_MS)
    }
  }

  #change<Result>(work: () => Result): Result {
    return this.#host.transact(() => {
      const result = work()
      const now = this.#platform.now()
      const alarm = this.#host.alarm()
      const backstop = now + BACKSTOP_MS
      if (!this.#holdsAny()) this.#host.setAlarm(readRecord<number>(this.#host.keyed.get(PURGE_AT)) ?? null)
      else if (alarm === null || alarm > backstop || alarm < now - LONGEST_RETRY_MS) this.#host.setAlarm(backstop)
      return result
    })
  }

  #match(wait: Waiter): Delivery | undefined {
    const held = this.#reservationOf(wait)
    if (held) return this.#deliveriesOf([held])[0]
    const parked = this.#events.parked(wait.from, wait.until, wait.listener ? wait.from : beganOf(wait))
    if (!parked) return undefined
    if (!wait.listener) this.#events.unpark(parked)
    // A `cancel_on` needs only the news, so it gets a copy that counts as used, and the event stays for the others.
    const event = wait.listener
      ? { ...parked, uid: `${parked.uid}-${heldKey(wait)}`, digest: '', payload: { value: null }, taken: true }
      : parked
    return this.#deliveriesOf(this.#reserve(event, [wait]))[0]
  }

  #register(wait: Waiter): void {
    if (!this.#host.keyed.get(openKey(wait))) this.#host.keyed.put(openKey(wait), encodeRecord(wait))
  }

  /** The open waits that an event which arrived `at` is in time for, the soonest to expire first. */
  #openFor(prefix: string, at: number, most: number, accepts: (wait: Waiter) => boolean = () => true): Waiter[] {
    const waits: Waiter[] = []
    for (const [, text] of walk(
      this.#host.keyed,
      { ...under(prefix), from: prefix + sortable(at + 1) },
      most === 1 ? 4 : 200,
    )) {
      const wait = decodeRecord<Waiter>(text)
      if (accepts(wait) && waits.push(wait) === most) break
    }
    return waits
  }

  #reserve(event: StoredEvent, waits: Waiter[]): Reservation[] {
    const reservations = waits.map((wait) => ({ wait, uid: event.uid, at: this.#platform.now() }))
    for (const reservation of reservations) {
      this.#host.keyed.delete(openKey(reservation.wait))
      this.#host.keyed.put(heldKey(reservation.wait), encodeRecord(reservation))
    }
    this.#events.save({ ...event, holders: event.holders + waits.length }, this.#platform.now())
    return reservations
  }

  #release(verdict: Verdict): Reservation[] {
    const held = this.#reservationOf(verdict)
    if (held?.uid !== verdict.uid) return []
    this.#host.keyed.delete(heldKey(verdict))
    const event = expected(this.#events.reserved(verdict.uid), 'a reserved event')
    event.holders--
    if (verdict.taken) event[held.wait.listener ? 'heard' : 'taken'] = true
    const isFree = !event.taken && event.holders === 0
    return this.#reserve(
      event,
      isFree
        ? this.#openFor(WAITS, event.at, 1, (wait) => wait.from <= event.at && beganOf(wait) <= lastStartFor(event))
        : [],
    )
  }

  #reservationOf(wait: Pick<Waiter, 'runId' | 'waitId'>): Reservation | undefined {
    return readRecord(this.#host.keyed.get(heldKey(wait)))
  }

  #held(): Reservation[] {
    return this.#host.keyed.scan({ ...under(HELD), limit: DELIVERIES_AT_ONCE }).map(([, text]) => decodeRecord(text))
  }

  #holdsAny(): boolean {
    return this.#host.keyed.scan({ ...under(HELD), limit: 1 }).length > 0
  }

  /** As many as one reply can carry; the alarm sees to the rest. */
  #deliveriesOf(reservations: Reservation[]): Delivery[] {
    const deliveries: Delivery[] = []
    let chars = 0
    for (const { wait, uid } of reservations.slice(0, DELIVERIES_AT_ONCE)) {
      const payload = this.#events.payloadOf(expected(this.#events.reserved(uid), 'a reserved event'))
      deliveries.push({ runId: wait.runId, waitId: wait.waitId, event: wait.event, uid, payload })
      if (reservations.length > 1) chars += JSON.stringify(payload).length
      if (chars > DELIVERY_CHARS) break
    }
    return deliveries
  }

  async #purge(): Promise<void> {
    const { keyed } = this.#host
    const now = this.#platform.now()
    if ((readRecord<number>(keyed.get(PURGE_AT)) ?? Infinity) > now) return
    const [old] = this.#events.parkedBetween(0, now - KEPT_MS + 1)
    const oldestLive = old ? await oldestLiveTree(this.#platform, old.project) : Infinity
    const next = this.#change(() => this.#events.purge(now, oldestLive))
    const [oldest] = this.#events.parkedBetween(0, now)
    const spent = keyed.scan({
      from: SENDINGS,
      to: SENDINGS + sortable(Math.min(oldest?.at ?? now, now - KEPT_MS + 1)),
      limit: SCRUBBED_ROWS,
    })
    if (spent.length > 0)
      await catalogOf(this.#platform, 0, 0).forgetSendings(spent.map(([, text]) => decodeRecord(text)))
    this.#change(() => {
      for (const [key] of spent) keyed.delete(key)
      // Anything that came during those calls is still to be purged.
      if (next === Infinity && this.#isOnlyWaits()) keyed.delete(PURGE_AT)
      else keyed.put(PURGE_AT, encodeRecord(spent.length === SCRUBBED_ROWS ? now : Math.min(next, now + KEPT_MS)))
    })
  }

  #isOnlyWaits(): boolean {
    return this.#host.keyed
      .scan({ from: HELD, to: WAITS, limit: SCRUBBED_ROWS })
      .every(([key]) => key === PURGE_AT || key.startsWith(LISTENERS))
  }

  /** Deleted rows stay in the file, so it is written anew. A crash could lose what it holds, so only hashes may be at stake. */
  #scrub(): void {
    const rows = this.#host.keyed.scan({ limit: SCRUBBED_ROWS })
    const onlyHashes = rows.every(([key]) => key === PURGE_AT || key.startsWith(SEEN) || key.startsWith(SENDINGS))
    if (!onlyHashes || rows.length === SCRUBBED_ROWS) return
    this.#host.rewrite(() => {
      for (const [key, text] of rows) this.#host.keyed.put(key, text)
      this.#host.setAlarm(readRecord<number>(this.#host.keyed.get(PURGE_AT)) ?? null)
    })
  }

  async #destroyIfEmpty(): Promise<void> {
    if (this.#host.keyed.scan({ limit: 1 }).length === 0) await this.#host.destroy()
  }
}

/** Offers each event to its run. A run that does not answer gives no verdict, and its event stays reserved. */
export async function carry(platform: Platform, deliveries: Delivery[], relayed: boolean): Promise<Verdict[]> {
  const answers = await Promise.allSettled(
    deliveries.map((delivery) => runOf(platform, delivery.runId).deliver({ ...delivery, relayed })),
  )
  return deliveries.flatMap(({ runId, waitId, uid }, index) => {
    const answer = answers[index]
    return answer?.status === 'fulfilled' ? [{ runId, waitId, uid, taken: answer.value === 'taken' }] : []
  })
}
