/**
 * Where runs with work meet workers without a run id. It only gives hints: the lease comes from the Run. An offer that
 * a claim takes within a moment is never written.
 */
import { LRUCache } from 'lru-cache'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { PARK_MS, within } from '../platform/waiting.ts'
import { Backlog, covers, type Entry, type Interest, type OfferName } from './backlog.ts'

/** How long an offer waits for a claim before it is stored. */
const LINGER_MS = 250
/** How long a claimed offer stays hidden if its claim never says what became of it. */
const HIDDEN_MS = 3_000
const FIRST_SHUN_MS = 250
const LONGEST_SHUN_MS = 30_000

export interface Claim extends Interest {
  max: number
  /** When the worker's request began, by the router's clock. */
  since: number
  requestId?: string
  /** This request has been here before. */
  again?: boolean
  parkMs: number
}

export interface Ticket {
  name: OfferName
  /** How many leases to ask the run for. */
  share: number
  /** The queue holds the offer and must be told what became of it. */
  stored: boolean
}

export interface Taken {
  tickets: Ticket[]
  /** The tickets are those of an earlier request with the same id. */
  repeat?: boolean
  withdrawn?: boolean
  /** Something hidden shows again after this long. */
  retryInMs?: number
}

export interface Settlement {
  name: OfferName
  remaining: number
  /** The run had nothing that this worker could take. */
  useless: boolean
}

interface Parked {
  claim: Claim
  answer(taken: Taken): void
}

export class Queue implements PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #backlog: Backlog
  /** Newest last. */
  readonly #parked: Parked[] = []
  readonly #lingering = new Map<Entry, { taken: Promise<void>; resolve(): void }>()
  readonly #requests = new LRUCache<string, { since: number; tickets: Ticket[] }>({
    maxSize: 20_000,
    sizeCalculation: ({ tickets }) => tickets.length + 1,
  })
  readonly #withdrawals = new LRUCache<string, number>({ maxSize: 1_000, sizeCalculation: () => 1 })
  #lastOfferAt = -Infinity
  #lastClaimAt = -Infinity

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#backlog = new Backlog(host.keyed)
  }

  async offer({ count, store, ...name }: OfferName & { count: number; store?: boolean }): Promise<'handed' | 'stored'> {
    const now = this.#platform.now()
    this.#lastOfferAt = now
    const entry = this.#backlog.find(name) ?? this.#backlog.add(name, count)
    if (entry) entry.count = Math.max(count, 1)
    if (entry && !entry.stored && !store) {
      const taken = this.#linger(entry)
      this.#serveParked(name)
      const expectsClaim = entry.count > 0 && (this.#ring(name, 1) || now - this.#lastClaimAt < PARK_MS)
      if (expectsClaim) await within(this.#platform, LINGER_MS, taken)
      this.#lingering.delete(entry)
      if (this.#backlog.find(name) !== entry) return 'handed'
    }
    if (entry) this.#backlog.store(entry)
    this.#announce(name)
    return 'stored'
  }

  withdraw(name: OfferName): void {
    this.#remove(name)
  }

  async take(claim: Claim): Promise<Taken> {
    const now = this.#platform.now()
    this.#lastClaimAt = now
    const known = this.#recall(claim)
    if (known) return known
    let taken: Taken = { tickets: this.#select(claim) }
    // An open request keeps this object awake and billed, which is worth it only while work keeps coming.
    const parkMs = Math.min(claim.parkMs, this.#lastOfferAt + PARK_MS - now)
    if (taken.tickets.length === 0 && parkMs > 0)
      taken = await this.#park(claim, Math.min(parkMs, this.#retryInMs(claim) ?? Infinity))
    return taken.tickets.length > 0 ? taken : { ...taken, retryInMs: this.#retryInMs(claim) }
  }

  /** What became of stored offers that a claim took. */
  settle({ workerId, settlements }: { workerId: string; settlements: Settlement[] }): void {
    const now = this.#platform.now()
    this.#host.transact(() => {
      for (const { name, remaining } of settlements) if (remaining === 0) this.#remove(name)
    })
    for (const { name, remaining, useless } of settlements) {
      const entry = this.#backlog.find(name)
      if (!entry) continue
      entry.count = remaining
      entry.hiddenUntil = 0
      entry.shunned ??= new Map()
      const forMs = Math.min(2 * (entry.shunned.get(workerId)?.forMs ?? FIRST_SHUN_MS / 2), LONGEST_SHUN_MS)
      if (useless) entry.shunned.set(workerId, { until: now + forMs, forMs })
      else entry.shunned.delete(workerId)
      this.#announce(name)
    }
  }

  /** Tickets that came from another shard, so that a repeat of the request finds them here. */
  remember({ claim, tickets }: { claim: Claim; tickets: Ticket[] }): void {
    const key = requestKey(claim)
    if (key) this.#requests.set(key, { since: claim.since, tickets })
  }

  withdrawClaims({ workerId, at }: { workerId: string; at: number }): void {
    this.#withdrawals.set(workerId, at)
    this.#dismiss((claim) => claim.workerId === workerId)
    for (const listener of this.#host.listeners()) if (interestOf(listener.topic).workerId === workerId) listener.ring()
  }

  hasNews(topic: string): boolean {
    const interest = interestOf(topic)
    const withdrawn = (this.#withdrawals.get(interest.workerId) ?? -Infinity) >= interest.since
    const hiddenSince = interest.blind === true && this.#backlog.nextVisibleAt(interest) !== undefined
    return withdrawn || hiddenSince || !this.#backlog.line(interest, this.#platform.now()).next().done
  }

  #recall(claim: Claim): Taken | undefined {
    const withdrawnAt = this.#withdrawals.get(claim.workerId) ?? -Infinity
    if (claim.since < withdrawnAt || (claim.again && claim.since === withdrawnAt))
      return { tickets: [], withdrawn: true }
    const key = requestKey(claim)
    if (!key) return undefined
    const earlier = this.#requests.get(key)
    // A worker repeats a request because it gave up on the first, which must then take nothing more.
    if (earlier && earlier.since > claim.since) return { tickets: [], withdrawn: true }
    if (earlier && !claim.again) this.#dismiss((parked) => requestKey(parked) === key)
    const tickets = earlier?.tickets ?? []
    this.remember({ claim, tickets })
    return tickets.length > 0 && !claim.again ? { tickets, repeat: true } : undefined
  }

  #select(claim: Claim): Ticket[] {
    const now = this.#platform.now()
    const tickets: Ticket[] = []
    let room = claim.max
    for (const entry of this.#backlog.line(claim, now)) {
      const share = Math.min(entry.count, room)
      tickets.push({ name: entry.name, share, stored: entry.stored })
      room -= share
      entry.count -= share
      if (entry.count === 0 && !entry.stored) this.#remove(entry.name)
      else this.#backlog.moveToBack(entry, now)
      if (entry.count === 0 && entry.stored) Object.assign(entry, { count: 1, hiddenUntil: now + HIDDEN_MS })
      if (room === 0) break
    }
    // Counts are hints, and may be low.
    if (tickets[0]) tickets[0].share += room
    if (tickets[0]) this.remember({ claim, tickets })
    return tickets
  }

  async #park(claim: Claim, parkMs: number): Promise<Taken> {
    let taken: Taken = { tickets: [] }
    const answered = new Promise<void>((resolve) => {
      const answer = (result: Taken): void => {
        taken = result
        resolve()
      }
      this.#parked.splice(this.#parked.findLastIndex((other) => other.claim.since <= claim.since) + 1, 0, {
        claim,
        answer,
      })
    })
    await within(this.#platform, parkMs, answered)
    this.#dismiss((parked) => parked === claim, taken)
    return taken
  }

  /** Newest first: the older a claim, the likelier that its worker has died. */
  #serveParked(name: OfferName): void {
    for (const { claim } of this.#parked.toReversed()) {
      if (!covers(claim, name)) continue
      const tickets = this.#select(claim)
      if (tickets.length > 0) this.#dismiss((parked) => parked === claim, { tickets })
      if (!this.#backlog.find(name)) return
    }
  }

  #dismiss(matches: (claim: Claim) => boolean, taken: Taken = { tickets: [], withdrawn: true }): void {
    for (let index = this.#parked.length - 1; index >= 0; index--) {
      const parked = this.#parked[index]
      if (!parked || !matches(parked.claim)) continue
      this.#parked.splice(index, 1)
      parked.answer(taken)
    }
  }

  /** A stored offer is on show. Every sleeper hears, since any one of them may be dead. */
  #announce(name: OfferName): void {
    this.#serveParked(name)
    this.#ring(name, Infinity)
  }

  #ring(name: OfferName, most: number): boolean {
    let rung = 0
    for (const listener of this.#host.listeners()) {
      if (rung === most || !covers(interestOf(listener.topic), name)) continue
      listener.ring()
      rung++
    }
    return rung > 0
  }

  #linger(entry: Entry): Promise<void> {
    const known = this.#lingering.get(entry)
    if (known) return known.taken
    let resolve = (): void => {}
    const taken = new Promise<void>((done) => {
      resolve = done
    })
    this.#lingering.set(entry, { taken, resolve })
    return taken
  }

  #remove(name: OfferName): void {
    const entry = this.#backlog.find(name)
    if (entry) this.#lingering.get(entry)?.resolve()
    this.#backlog.remove(name)
  }

  #retryInMs(interest: Interest): number | undefined {
    const at = this.#backlog.nextVisibleAt(interest)
    return at === undefined ? undefined : Math.max(at - this.#platform.now(), 1)
  }
}

/** What a sleeping claim listens for. `blind`: it knew of no hidden offer, so it has set no time to come back. */
export type Topic = Interest & { since: number; blind?: boolean }

const interestOf = (topic: string): Topic => JSON.parse(topic)

function requestKey({ workerId, requestId }: Claim): string | undefined {
  return requestId === undefined ? undefined : JSON.stringify([workerId, requestId])
}
