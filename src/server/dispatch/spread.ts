/**
 * Over how many Queues a project's offers are spread. It is one until that would be too busy, because a worker finds
 * work soonest in one place, and at most `STEPWARD_SHARDS`.
 */
import { LRUCache } from 'lru-cache'
import { retryAfterMsOf } from '../platform/overload.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import { shardCount, shardFor } from '../platform/shards.ts'
import { FIRST_QUEUE, type Offer, queueOf } from './client.ts'

/** With its claim and its outcome an offer takes up to three calls, of the 1,000 a second that an object can serve. */
const OFFERS_A_SECOND = 100
const TRUSTED_MS = 30_000

/** By project, what this isolate's runs were last advised. */
const adviceOf = perIsolate(() => new LRUCache<string, { spread: number; until: number }>({ max: 1_000 }))

function spreadOf(platform: Platform, project: string): number {
  const advice = adviceOf(platform).get(project)
  return advice && platform.now() < advice.until ? Math.min(advice.spread, shardCount(platform)) : 1
}

/** The shard of the Queue that a run's new offer goes to. */
export const queueForOffer = (platform: Platform, project: string, runId: string): number =>
  shardFor(runId, spreadOf(platform, project))

export async function postOffer(platform: Platform, project: string, shard: number, offer: Offer): Promise<void> {
  const spread = spreadOf(platform, project)
  const advise = (advised: number): void => {
    // Only the first Queue hears from every sender, so another may put the load too low.
    if (shard === FIRST_QUEUE || advised >= spreadOf(platform, project))
      adviceOf(platform).set(project, { spread: advised, until: platform.now() + TRUSTED_MS })
  }
  const answer = await queueOf(platform, project, shard)
    .offer({ ...offer, store: true, spread })
    .catch((error: unknown) => {
      if (retryAfterMsOf(error) > 0) advise(2 * spread)
      throw error
    })
  if (answer !== 'stored') advise(answer.spread)
}

/** A Queue's estimate of the whole project's load. An offer from a sender that uses `n` Queues stands for `n`. */
export class OfferRate {
  #perSecond = 0
  #lastAt = -Infinity

  get lastAt(): number {
    return this.#lastAt
  }

  /** How many Queues the load needs. */
  get spread(): number {
    return Math.ceil(this.#perSecond / OFFERS_A_SECOND)
  }

  count(spread: number, now: number): void {
    this.#perSecond = this.#perSecond * Math.exp((this.#lastAt - now) / 1_000) + spread
    this.#lastAt = now
  }
}
