/** Which of a project's Queues one claim asks next, and which it listens to. Most of the time there is only the first. */
import { LRUCache } from 'lru-cache'
import { isRefusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import type { Caller } from '../platform/caller.ts'
import { perIsolate, sleep } from '../platform/ports.ts'
import { allShards, shardFor } from '../platform/shards.ts'
import { type Claim, type ClaimTopic, FIRST_QUEUE, queueName, queueOf, type Taken, type Ticket } from './client.ts'
import { Fronts } from './fronts.ts'
import { fitsTopic } from './listening-claims.ts'

const BROAD_TOPIC_PAUSE_MS = 250
/** Several Queues are in use only while each gets an offer every few milliseconds, and another may have one waiting. */
const HOLD_AMONG_SEVERAL_MS = 50
const KNOWN_FOR_MS = 5_000

/** The extra Queues that claims of one interest were last told of. It keeps a busy project's claims off its first Queue. */
const knownOf = perIsolate(() => new LRUCache<string, { extras: number[]; until: number }>({ max: 200 }))

export class QueueSearch {
  readonly #caller: Caller
  readonly #project: string
  readonly #claim: Omit<Claim, 'parkMs'>
  #extras: number[] = []
  /** All of the Queues, from one picked at random. A repeated request begins where it did before, which remembers it. */
  #inTurn = [FIRST_QUEUE]
  #toAsk = [FIRST_QUEUE]
  /** Those whose offers come first. They are asked before any other, once there are several to choose from. */
  #ahead: number[] | undefined
  readonly #fronts: Fronts
  readonly #asked = new Set<number>()
  /** For each Queue that has been searched, when something hidden there shows again. */
  readonly #retryAt = new Map<number, number>()
  readonly #unreachable = new Set<number>()

  constructor(caller: Caller, project: string, claim: Omit<Claim, 'parkMs'>) {
    this.#caller = caller
    this.#project = project
    this.#claim = claim
    this.#fronts = new Fronts(caller.platform, project, claim)
    const cache = knownOf(caller.platform)
    const known = cache.size > 0 ? cache.get(this.#interestKey) : undefined
    if (known && claim.since < known.until) this.#beginWith(known.extras)
  }

  get size(): number {
    return this.#inTurn.length
  }

  /** Asks the next Queue that may have something. It is asked again later if it gave tickets: they may come to nothing. */
  async take(deadline: number): Promise<(Taken & { shard: number }) | undefined> {
    const { platform } = this.#caller
    if (this.size > 1) this.#ahead ??= await this.#fronts.ahead(this.#inTurn)
    const [home = FIRST_QUEUE] = this.#inTurn
    const [best = home] = this.#ahead ?? []
    if (best !== home && this.#claim.requestId !== undefined && !this.#asked.has(home))
      return this.#ask(home, { parkMs: 0, repeatOnly: true })
    if (this.#ahead?.shift() !== undefined) return this.#ask(best, { parkMs: 0 })
    const leftMs = deadline - platform.now()
    // With no time to listen, only asking shows what a Queue has.
    const shard = this.#toAsk.shift() ?? this.#inTurn.find((shard) => leftMs <= 0 && !this.#retryAt.has(shard))
    if (shard === undefined) return undefined
    return this.#ask(shard, { parkMs: this.size > 1 ? Math.min(leftMs, HOLD_AMONG_SEVERAL_MS) : leftMs })
  }

  async #ask(shard: number, terms: Pick<Claim, 'parkMs' | 'repeatOnly'>): Promise<Taken & { shard: number }> {
    const { platform } = this.#caller
    const again = this.#asked.has(shard)
    this.#asked.add(shard)
    const taken = await queueOf(platform, this.#project, shard)
      .take({ ...this.#claim, ...terms, again, extras: this.#extras })
      .catch((error: unknown): Taken => {
        if (shard === FIRST_QUEUE || !isRefusal(error, 'unavailable')) throw error
        this.#unreachable.add(shard)
        return { tickets: [], fronts: [], retryInMs: error.body.retry_after_ms ?? 1_000 }
      })
    if (!terms.repeatOnly) this.#retryAt.set(shard, platform.now() + (taken.retryInMs ?? Infinity))
    if (taken.tickets.length > 0) this.#toAsk.push(shard)
    if (taken.fronts) this.#fronts.update(shard, taken.fronts)
    // An older first Queue, met during a deploy, knows nothing of the others.
    if (shard === FIRST_QUEUE) this.#learn(taken.extras ?? allShards(platform).slice(1))
    return { ...taken, shard }
  }

  /** Leaves the tickets where a repeat of the request will look first. */
  async remember(shard: number, tickets: Ticket[]): Promise<void> {
    const [home = shard] = this.#inTurn
    if (home === shard || this.#claim.requestId === undefined) return
    await queueOf(this.#caller.platform, this.#project, home)
      .remember({ claim: { ...this.#claim, parkMs: 0 }, tickets })
      .catch(() => {})
  }

  /** Resolves once some Queue is worth asking, or with `false` if none is within `limitMs`. */
  async wait(limitMs: number): Promise<boolean> {
    const { platform } = this.#caller
    const retryAt = (shard: number): number => this.#retryAt.get(shard) ?? Infinity
    const soonest = this.#inTurn.reduce((first, shard) => (retryAt(shard) < retryAt(first) ? shard : first))
    const retryInMs = Math.max(retryAt(soonest) - platform.now(), 1)
    const next = (await this.#listen(Math.min(limitMs, retryInMs))) ?? (retryInMs <= limitMs ? soonest : undefined)
    if (next === undefined) return false
    this.#unreachable.delete(next)
    this.#toAsk.push(next)
    return true
  }

  get #interestKey(): string {
    return JSON.stringify([this.#project, this.#claim.pools, this.#claim.definitions])
  }

  #learn(extras: number[]): void {
    const { platform } = this.#caller
    if (extras.length === 0 && this.#extras.length === 0) return
    knownOf(platform).set(this.#interestKey, { extras, until: platform.now() + KNOWN_FOR_MS })
    if (String(extras) !== String(this.#extras)) this.#beginWith(extras)
  }

  #beginWith(extras: number[]): void {
    const { requestId } = this.#claim
    const all = [FIRST_QUEUE, ...extras]
    const first = shardFor(
      requestId === undefined ? this.#caller.platform.randomHex(3) : fingerprint(requestId),
      all.length,
    )
    this.#extras = extras
    this.#ahead = undefined
    this.#inTurn = [...all.slice(first), ...all.slice(0, first)]
    // The first Queue gives nothing to a claim that it sends elsewhere, so it counts as still to be searched.
    this.#toAsk =
      this.#retryAt.has(FIRST_QUEUE) && first > 0
        ? [...this.#inTurn.slice(0, 1), FIRST_QUEUE]
        : this.#inTurn.slice(0, 1)
  }

  /** Answers the shard that had news. */
  async #listen(limitMs: number): Promise<number | undefined> {
    const { platform, signal } = this.#caller
    const { workerId, pools, definitions, newest, since } = this.#claim
    // Too long a list is dropped. The claim then also wakes for others' work, so it pauses rather than spin on it.
    const isTooLong = !fitsTopic(this.#claim)
    const interest = isTooLong ? { workerId, pools } : { workerId, pools, definitions, newest }
    const stop = new AbortController()
    const abort = (): void => stop.abort()
    const listenTo = async (shard: number): Promise<number | undefined> => {
      const blind = (this.#retryAt.get(shard) ?? Infinity) === Infinity
      const topic: ClaimTopic = { ...interest, since, blind, extras: shard === FIRST_QUEUE ? this.#extras : undefined }
      const name = queueName(this.#project, shard)
      return (await platform.listen('Queue', name, JSON.stringify(topic), limitMs, stop.signal)) ? shard : undefined
    }
    signal?.addEventListener('abort', abort)
    const woken = await Promise.race(this.#inTurn.filter((shard) => !this.#unreachable.has(shard)).map(listenTo))
    signal?.removeEventListener('abort', abort)
    abort()
    if (isTooLong && woken !== undefined) await sleep(platform, Math.min(limitMs, BROAD_TOPIC_PAUSE_MS))
    return woken
  }
}
