/**
 * Messages that an object owes to the outside. Each is posted at least once, under one id, until it is answered with
 * 2xx or is a day old; then it is kept as given up. A destination has one call open at a time, made by a Relay, so one
 * that hangs holds up neither the object nor another destination.
 */
import { DAY_MS } from '../../common/limits.ts'
import { logUnlessRefusal, retryDelayMs, wakeBy } from '../platform/alarms.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { DeliveryRows, type Progress, type QueuedMessage } from './delivery-rows.ts'
import { relayOf } from './relay.ts'
import type { Delivery, OutboundMessage } from './send.ts'

const TIMEOUT_MS = 10_000
const SHORTEST_RETRY_MS = 1_000
const LONGEST_RETRY_AFTER_MS = 900_000
/** The alarm stands behind a call that is open, in case the object is reset. */
const BACKSTOP_MS = 3_000
/** For each destination. */
const MAX_PENDING = 1_000

export interface DeliveryOptions<Payload> {
  /** The kind of object, which sets its Relays apart from those of others. */
  owner: string
  /** Asked for each try, so a change of address or secret applies to what is pending. */
  request(destination: string, payload: Payload): Pick<OutboundMessage, 'target' | 'secret' | 'headers' | 'body'>
  /** How many of each destination's latest messages stay listed. */
  keep: { delivered: number; given_up: number }
  /** Whether an answer with this status gives the message up at once. Default: never. */
  isFinal?(status: number): boolean
  /** Told after each try, and when a message is given up, in the transaction that is about to store that. */
  onChange?(message: Progress): void
}

export class DeliveryQueue<Payload> {
  readonly #host: Host
  readonly #platform: Platform
  readonly #options: DeliveryOptions<Payload>
  readonly #rows: DeliveryRows<Payload>
  /** The destinations that have a call open. */
  readonly #busy = new Set<string>()

  constructor(host: Host, platform: Platform, options: DeliveryOptions<Payload>) {
    this.#host = host
    this.#platform = platform
    this.#options = options
    this.#rows = new DeliveryRows(host)
  }

  /** `runIds` are the runs whose erasure must reach the payload, which has to fit in a row. */
  add(destination: string, payload: Payload, runIds: string[] = []): void {
    const now = this.#platform.now()
    this.#host.transact(() => {
      this.store(destination, payload, runIds)
      wakeBy(this.#host, now, now)
    })
  }

  /** `add` for the owner's alarm, which calls `sendDue` next. */
  store(destination: string, payload: Payload, runIds: string[] = []): void {
    this.#host.transact(() => {
      const pending = this.#rows.pending(destination)
      const [oldest] = pending
      if (oldest && pending.length >= MAX_PENDING)
        this.#save({ ...oldest, status: 'given_up', failure: `was owed more than ${MAX_PENDING} messages` })
      this.#rows.insert(this.#newMessage(destination), payload, runIds)
    })
  }

  /** Posts a message now, beside any other. Nothing is stored of it unless it is given to `record`. */
  async tryOnce(destination: string, payload: Payload): Promise<QueuedMessage<Payload>> {
    const message = this.#newMessage(destination)
    const tried = this.#afterTry(message, await this.#post(message, payload, 1))
    return { ...tried, status: tried.status === 'pending' ? 'given_up' : tried.status, payload }
  }

  record({ payload, ...message }: QueuedMessage<Payload>): void {
    this.#rows.insert({ ...message, status: 'pending' }, payload, [])
    this.#save(message)
  }

  get dueAt(): number {
    return Math.min(...this.#rows.destinations().map((destination) => this.#dueAtOf(destination)))
  }

  /** For the owner's alarm. It waits for no answer, and returns when it is next needed. */
  sendDue(): number {
    return Math.min(...this.#rows.destinations().map((destination) => this.#advance(destination)))
  }

  /** Ends the backoff, for when the destination has been mended. */
  retryNow(destination: string): void {
    const now = this.#platform.now()
    for (const message of this.#rows.pending(destination)) {
      this.#rows.update({ ...message, dueAt: now })
      wakeBy(this.#host, now, now)
    }
  }

  /** Newest first. */
  list(destination: string, status: Progress['status'] | undefined, limit: number): QueuedMessage<Payload>[] {
    return this.#rows.list(destination, status, limit)
  }

  lastTried(destination: string): Progress | undefined {
    return this.#rows.lastTried(destination)
  }

  count(destination: string, status: Progress['status']): number {
    return this.#rows.count(destination, status)
  }

  /** Replaces each payload that was added with this run's id. */
  rewrite(runId: string, change: (payload: Payload) => Payload): void {
    this.#rows.rewrite(runId, change)
  }

  remove(destination: string): void {
    this.#rows.remove(destination)
  }

  #dueAtOf(destination: string): number {
    return nextToTry(this.#rows.pending(destination))?.dueAt ?? Infinity
  }

  #newMessage(destination: string): Progress {
    const now = this.#platform.now()
    const id = `msg_${this.#platform.randomHex(16)}`
    return { id, destination, status: 'pending', createdAt: now, dueAt: now, tries: 0, triedAt: null, failure: null }
  }

  /** Begins the destination's next call if that is due. Returns when to look again. */
  #advance(destination: string): number {
    const now = this.#platform.now()
    if (this.#busy.has(destination)) return now + BACKSTOP_MS
    const pending = this.#rows.pending(destination)
    const expired = pending.filter((message) => isExpired(message, now))
    this.#host.transact(() => {
      for (const message of expired) this.#save({ ...message, status: 'given_up' })
    })
    const next = nextToTry(pending.filter((message) => !isExpired(message, now)))
    if (!next || next.dueAt > now) return next?.dueAt ?? Infinity
    this.#busy.add(destination)
    this.#platform.background(this.#try(next.message).finally(() => this.#busy.delete(destination)))
    return now + BACKSTOP_MS
  }

  async #try(message: Progress): Promise<void> {
    const delivery = await this.#post(message, this.#rows.payloadOf(message), 0)
    const now = this.#platform.now()
    this.#host.transact(() => {
      this.#save(this.#afterTry(message, delivery))
      // The next call begins from an alarm, since an invocation may make only so many.
      wakeBy(this.#host, this.#dueAtOf(message.destination), now)
    })
  }

  async #post({ id, destination }: Progress, payload: Payload, slot: number): Promise<Delivery> {
    const { owner, request } = this.#options
    const relay = relayOf(this.#platform, `/${owner}/${this.#host.name}/${destination}`, slot)
    try {
      return await relay.post({ ...request(destination, payload), id, timeoutMs: TIMEOUT_MS })
    } catch (error) {
      logUnlessRefusal(this.#platform, error)
      return { failure: 'may not have been called, because of a fault in the engine' }
    }
  }

  #afterTry(message: Progress, delivery: Delivery): Progress {
    const now = this.#platform.now()
    const tried = { ...message, tries: message.tries + 1, triedAt: now }
    const dueAt = now + Math.max(retryDelayMs(now - message.createdAt), SHORTEST_RETRY_MS)
    if ('failure' in delivery) return { ...tried, dueAt, failure: delivery.failure }
    if (delivery.status >= 200 && delivery.status < 300) return { ...tried, status: 'delivered', failure: null }
    const status = this.#options.isFinal?.(delivery.status) ? 'given_up' : 'pending'
    const askedAt = now + Math.min(delivery.retryAfterMs || 0, LONGEST_RETRY_AFTER_MS)
    return { ...tried, status, dueAt: Math.max(dueAt, askedAt), failure: `answered HTTP ${delivery.status}` }
  }

  #save(message: Progress): void {
    const { destination, status } = message
    this.#options.onChange?.(message)
    this.#rows.update(message)
    if (status !== 'pending') this.#rows.keepLatest(destination, status, this.#options.keep[status])
  }
}

const isExpired = ({ tries, createdAt }: Progress, now: number): boolean => tries > 0 && createdAt + DAY_MS <= now

/**
 * A new message is tried at once. The others take turns, and all wait out the backoff of the one that failed last, so a
 * receiver that is down gets one try at a time however much it is owed.
 */
function nextToTry(pending: Progress[]): { message: Progress; dueAt: number } | undefined {
  const untried = pending.find(({ tries }) => tries === 0)
  if (untried) return { message: untried, dueAt: 0 }
  const [message] = pending.toSorted((a, b) => a.dueAt - b.dueAt)
  const [failedLast] = pending.toSorted((a, b) => (b.triedAt ?? 0) - (a.triedAt ?? 0))
  return message && failedLast && { message, dueAt: failedLast.dueAt }
}
