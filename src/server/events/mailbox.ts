import type { ParkedEvent } from '../../wire/runs.ts'
import { handleAlarm, logUnlessRefusal, retryAt, wakeBy } from '../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { destroyIfEmpty, sortable } from '../platform/rows.ts'
import { runOf } from '../runs/client.ts'
import { planMailboxCheck } from './checks.ts'
import { Cleanup } from './cleanup.ts'
import type {
  AcceptedEvent,
  Delivery,
  DeliveryAnswer,
  IncomingEvent,
  MailboxCalls,
  ParkedAddress,
  ParkedQuery,
  Period,
  Wait,
} from './client.ts'
import { deliverAll } from './deliver.ts'
import { Listing } from './listing.ts'
import { OpenWaits } from './open-waits.ts'
import { viewParked } from './parked-view.ts'
import { surelyKeptUntil } from './repeats.ts'
import { type Reservation, Reservations } from './reservations.ts'
import { StoredEvents } from './stored-events.ts'

/** How long the caller has to deliver a reserved event before the alarm does. */
const BACKSTOP_MS = 1_000

export class Mailbox implements MailboxCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #events: StoredEvents
  readonly #waits: OpenWaits
  readonly #reservations: Reservations
  readonly #cleanup: Cleanup
  readonly #listing: Listing
  /** Orders events that arrive within one millisecond. */
  #arrivals = 0

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#events = new StoredEvents(host)
    this.#waits = new OpenWaits(host.keyed)
    this.#reservations = new Reservations(host.keyed, platform, this.#events, this.#waits)
    this.#cleanup = new Cleanup(host, platform, this.#events)
    this.#listing = new Listing(host, platform, this.#events)
  }

  publish(incoming: IncomingEvent): AcceptedEvent {
    const accepted = this.#accept(incoming)
    // It leaves beside the answer, and so is ahead of any list that the sender asks for next.
    if (accepted.deliveries.length === 0) this.#listing.announce()
    return accepted
  }

  #accept(incoming: IncomingEvent): AcceptedEvent {
    const { project, payload, digest, idHash, idIsGenerated, broadcast, sending, ...names } = incoming
    const now = this.#platform.now()
    const recipients = this.#waits.recipients(now, broadcast === true)
    const identical = this.#events.findIdentical(digest, now)
    const sameId = idHash !== undefined && this.#events.hasSeenId(idHash, now)
    const duplicate = sameId || ((!idHash || idIsGenerated) && identical !== undefined && recipients.length === 0)
    const repeat = this.#events.asRepeat(identical, now)
    const expiresAt = surelyKeptUntil({ at: now, ...repeat })
    return this.#change(() => {
      this.#cleanup.noteArrival(sending, now)
      if (duplicate) {
        // The sender may be repeating itself because the first delivery was cut short.
        const page = this.#reservations.firstPage()
        const deliveries = this.#reservations.deliveriesOf(page)
        const hasMore = deliveries.length < page.length || this.#reservations.isFull(page)
        return { uid: sameId ? '' : (identical?.uid ?? ''), duplicate, expiresAt, deliveries, hasMore }
      }
      const uid = `${sortable(now)}-${String(this.#arrivals++).padStart(9, '0')}-${this.#platform.randomHex(4)}`
      const arrival = { uid, at: now, digest, project, user: sending?.user, ...names, ...repeat }
      const event = this.#events.create(arrival, payload, idHash)
      const deliveries = this.#reservations.deliveriesOf(this.#reservations.reserve(event, recipients))
      const hasMore = deliveries.length < recipients.length
      if (hasMore) wakeBy(this.#host, now, now)
      return { uid, expiresAt, deliveries, hasMore }
    })
  }

  settle(answers: DeliveryAnswer[]): Delivery[] {
    const reservations = this.#reservations
    return this.#change(() => {
      const released = answers.flatMap((answer) => reservations.release(answer))
      // The alarm may have had the same answers first.
      const isPassedOn = ({ uid, origin }: Reservation): boolean =>
        origin === 'passed_on' && answers.some((answer) => answer.uid === uid)
      return reservations.deliveriesOf(released.length > 0 ? released : reservations.firstPage().filter(isPassedOn))
    })
  }

  open(wait: Wait): Delivery | 'undecided' | undefined {
    const now = this.#platform.now()
    return this.#change(() => {
      const delivery = this.#reservations.match(wait)
      if (delivery || wait.until <= now) return delivery
      this.#waits.add(wait, now)
      // An `open` that lands after its `close` may hold an event. Each call sets the alarm that frees it.
      return this.#reservations.has('unparked') ? 'undecided' : undefined
    })
  }

  peek(wait: Wait): Delivery | undefined {
    return this.#change(() => this.#reservations.match(wait))
  }

  async expire(wait: Wait): Promise<Delivery | 'closed' | 'undecided'> {
    const answer = this.#change(() => {
      const delivery = this.#reservations.match(wait)
      if (delivery) return delivery
      const undecided = wait.until > this.#platform.now() || this.#events.isUndecided(wait.from, wait.until)
      if (undecided) this.#waits.add(wait, this.#platform.now())
      else this.#waits.remove(wait)
      return undecided ? 'undecided' : 'closed'
    })
    await destroyIfEmpty(this.#host)
    return answer
  }

  async close({ wait, took }: { wait: Wait; took?: string }): Promise<undefined> {
    const now = this.#platform.now()
    this.#change(() => {
      this.#waits.remove(wait)
      const uid = this.#reservations.find(wait)?.uid
      const passedOn = uid === undefined ? [] : this.#reservations.release({ ...wait, uid, taken: uid === took })
      if (passedOn.length > 0) wakeBy(this.#host, now, now)
    })
    // If this fails, the run closes its wait again.
    if (this.#reservations.has('passed_on')) await planMailboxCheck(this.#platform, this.#host.name)
    await destroyIfEmpty(this.#host)
  }

  eraseUnlessParked({ from, until }: Period): boolean {
    const [parked] = this.#events.parkedBetween(from, until + 1)
    if (!parked) this.#cleanup.scrub()
    return parked !== undefined
  }

  eraseParked({ from, until }: Period): void {
    this.#change(() => {
      for (const event of this.#events.parkedBetween(from, until + 1)) this.#events.discard(event)
    })
    this.#cleanup.scrub()
  }

  eraseSentBy({ user }: { user: string }): void {
    this.#change(() => this.#events.eraseSentBy(user))
    this.#cleanup.scrub()
  }

  listParked({ limit, below, entry, project }: ParkedQuery): ParkedEvent[] | undefined {
    if (entry !== undefined && !this.#listing.isCurrent(entry)) return undefined
    const own = this.#events.newestParked(limit, below).filter((event) => (event.project ?? project) === project)
    return own.map((event) => viewParked(this.#host.name, event))
  }

  readParked(address: ParkedAddress): ParkedEvent | undefined {
    const event = this.#events.findParked(address)
    return event && { ...viewParked(this.#host.name, event), payload: this.#events.payloadOf(event) }
  }

  deleteParked(address: ParkedAddress): true | undefined {
    const event = this.#events.findParked(address)
    if (!event) return undefined
    this.#change(() => this.#events.discard(event))
    this.#cleanup.scrub()
    return true
  }

  repair(): boolean {
    return this.#change(() => !this.#reservations.isEmpty)
  }

  alarm(): Promise<void> {
    return handleAlarm(this.#host, this.#platform, async () => {
      const dueAt = Math.min(await this.#deliverReserved(), await this.#purge(), await this.#checkWait())
      const listAt = await this.#listing.catchUp()
      await destroyIfEmpty(this.#host)
      return Math.min(dueAt, listAt)
    })
  }

  /** Returns when to deliver again. */
  async #deliverReserved(): Promise<number> {
    const page = this.#reservations.firstPage()
    const deliveries = this.#reservations.deliveriesOf(page)
    const answers = await deliverAll(this.#platform, deliveries, 'mailbox')
    const passedOn = this.#host.transact(() => answers.flatMap((answer) => this.#reservations.release(answer)))
    const now = this.#platform.now()
    if (this.#reservations.isEmpty) return Infinity
    const isStuck = answers.length < deliveries.length && passedOn.length === 0
    return isStuck ? retryAt(Math.max(...page.map(({ at }) => at)), now) : now
  }

  /** Returns when to purge again. */
  async #purge(): Promise<number> {
    try {
      await this.#cleanup.purgeIfDue()
      return this.#cleanup.purgeAt
    } catch (error) {
      logUnlessRefusal(this.#platform, error)
      return retryAt(this.#cleanup.purgeAt, this.#platform.now())
    }
  }

  /** Returns when to check the next. */
  async #checkWait(): Promise<number> {
    const { checkAt, wait } = this.#waits.nextToCheck()
    if (!wait || checkAt > this.#platform.now()) return checkAt
    try {
      const isOpen = await runOf(this.#platform, wait.runId).isWaiting({ waitId: wait.waitId, listener: wait.listener })
      this.#host.transact(() => (isOpen ? this.#waits.renew(wait, this.#platform.now()) : this.#waits.remove(wait)))
      return this.#waits.nextToCheck().checkAt
    } catch (error) {
      logUnlessRefusal(this.#platform, error)
      return retryAt(checkAt, this.#platform.now())
    }
  }

  /** Commits a caller's change together with the alarm that it needs. */
  #change<Result>(work: () => Result): Result {
    return this.#host.transact(() => {
      const result = work()
      const now = this.#platform.now()
      const isIdle = this.#reservations.isEmpty
      const dueAt = isIdle ? Math.min(this.#cleanup.purgeAt, this.#waits.nextToCheck().checkAt) : now + BACKSTOP_MS
      wakeBy(this.#host, Math.min(dueAt, this.#listing.update()), now)
      return result
    })
  }
}
