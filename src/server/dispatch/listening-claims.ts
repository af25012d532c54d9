/** Claims that wait in their routers, listening to a Queue without keeping it awake. */
import type { Host, Listener, Platform } from '../platform/ports.ts'
import type { ClaimTopic, Interest, Listing, OfferName } from './client.ts'
import { covers, keyOf } from './offer-names.ts'

/** Long enough for a distant claim to come for an offer and report its outcome. */
const WAKE_OTHERS_AFTER_MS = 750
const MAX_TOPIC_CHARS = 2_500

export const fitsTopic = ({ workerId, pools, definitions, newest }: Interest): boolean =>
  JSON.stringify([workerId, pools, definitions, newest]).length <= MAX_TOPIC_CHARS

export const parseTopic = (topic: string): ClaimTopic => JSON.parse(topic)

export class ListeningClaims {
  readonly #host: Host
  readonly #platform: Platform
  /** By offer. No row backs these timers: a restart cuts every listener off, which wakes it as well. */
  readonly #cancelTimers = new Map<string, () => void>()

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
  }

  /**
   * Wakes the newest claim for a new offer, unless it `isTaken` already, so that idle workers do not each pay a call
   * for it. Whoever has it may be dead, so the others are woken too if the offer is still here a moment later.
   */
  announce(name: OfferName, isTaken: boolean): void {
    const listeners = this.#interestedIn(name)
    if (!isTaken) listeners.shift()?.wake()
    if (listeners.length === 0 || this.#cancelTimers.has(keyOf(name))) return
    const cancel = this.#platform.setTimer(WAKE_OTHERS_AFTER_MS, () => this.wakeAll(name))
    this.#cancelTimers.set(keyOf(name), cancel)
  }

  hasListener(name: OfferName): boolean {
    return this.#interestedIn(name).length > 0
  }

  wakeAll(name: OfferName): void {
    this.forget(name)
    for (const listener of this.#interestedIn(name)) listener.wake()
  }

  /** Wakes the claims that would want something of that Queue, and do not listen to it. */
  announceQueue({ shard, lanes }: Listing): void {
    for (const listener of this.#host.listeners()) {
      const claim = parseTopic(listener.topic)
      if (claim.extras?.includes(shard) === false && lanes.some((lane) => covers(claim, lane))) listener.wake()
    }
  }

  wakeWorker(workerId: string): void {
    for (const listener of this.#host.listeners()) if (parseTopic(listener.topic).workerId === workerId) listener.wake()
  }

  forget(name: OfferName): void {
    this.#cancelTimers.get(keyOf(name))?.()
    this.#cancelTimers.delete(keyOf(name))
  }

  #interestedIn(name: OfferName): Listener[] {
    return this.#host.listeners().filter(({ topic }) => covers(parseTopic(topic), name))
  }
}
