/** What is first in line over all of a project's Queues. */
import { LRUCache } from 'lru-cache'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import { HOLD_OPEN_MS, within } from '../platform/waiting.ts'
import { FIRST_QUEUE, type Front, type Interest, queueOf } from './client.ts'

/** How long the claims of one isolate go by what it has seen of the Queues. */
const TRUSTED_MS = 250
/** Then one claim does not, or a stream of newcomers would starve the other Queues. */
export const MOST_DETOURS = 6

interface Seen {
  byShard: Map<number, Front[]>
  until: number
  /** How many claims in a row have gone out of their way for a newcomer. */
  detours: number
}

const seenOf = perIsolate(() => new LRUCache<string, Seen>({ max: 200 }))

const topPriority = (fronts: Front[]): number => Math.max(...fronts.map(({ priority }) => priority))

export class Fronts {
  readonly #platform: Platform
  readonly #project: string
  readonly #interest: Interest

  constructor(platform: Platform, project: string, { workerId, pools, definitions, newest }: Interest) {
    this.#platform = platform
    this.#project = project
    this.#interest = { workerId, pools, definitions, newest }
  }

  /** Asks the Queues, and gives the offers at their fronts that have the highest priority. */
  async highest(): Promise<Front[]> {
    const byShard = new Map<number, Front[]>()
    const extras = await this.#peek([FIRST_QUEUE], byShard)
    if (extras.length > 0) {
      await this.#peek(extras, byShard)
      Object.assign(this.#seen, { byShard, until: this.#platform.now() + TRUSTED_MS })
    }
    const all = [...byShard.values()].flat()
    const top = topPriority(all)
    return all.filter(({ priority }) => priority === top)
  }

  /**
   * Of these shards, those that a claim should ask before the others, best first: for a higher priority, or for a
   * definition or a fairness key that has not had a turn.
   */
  async ahead(shards: number[]): Promise<number[]> {
    const seen = this.#seen
    if (this.#platform.now() >= seen.until) {
      // Claims that come meanwhile go by what was seen before.
      seen.until = this.#platform.now() + TRUSTED_MS
      const byShard = new Map<number, Front[]>()
      await this.#peek(shards, byShard)
      Object.assign(seen, { byShard, until: this.#platform.now() + TRUSTED_MS })
    }
    const waiting = shards.flatMap((shard) => {
      const fronts = seen.byShard.get(shard) ?? []
      return fronts.length > 0 ? [{ shard, fronts }] : []
    })
    const flows = new Set(waiting.flatMap(({ fronts }) => fronts.map((it) => `${it.definitionId}/${it.fairness}`)))
    const favoursNewcomers = flows.size > 1 && seen.detours < MOST_DETOURS
    const rankOf = (fronts: Front[]): number =>
      topPriority(fronts) + (favoursNewcomers && fronts.some(({ newcomer }) => newcomer) ? 0.5 : 0)
    const ranked = waiting.map(({ shard, fronts }) => ({ shard, rank: rankOf(fronts) })).sort((a, b) => b.rank - a.rank)
    const ahead = ranked.filter(({ rank }) => rank > (ranked.at(-1)?.rank ?? rank))
    seen.detours = Number.isInteger(ahead[0]?.rank ?? 0) ? 0 : seen.detours + 1
    return ahead.map(({ shard }) => shard)
  }

  /** What a Queue said was left after a claim. */
  update(shard: number, fronts: Front[]): void {
    this.#seen.byShard.set(shard, fronts)
  }

  get #seen(): Seen {
    const { pools, definitions, newest } = this.#interest
    const key = JSON.stringify([this.#project, pools, definitions, newest])
    const cache = seenOf(this.#platform)
    const seen = cache.get(key) ?? { byShard: new Map(), until: -Infinity, detours: 0 }
    cache.set(key, seen)
    return seen
  }

  /** Answers the other Queues that the first one names. One that is down or slow counts as empty. */
  async #peek(shards: number[], byShard: Map<number, Front[]>): Promise<number[]> {
    const platform = this.#platform
    let others: number[] = []
    const peek = async (shard: number): Promise<void> => {
      const { fronts, extras } = await queueOf(platform, this.#project, shard).peek(this.#interest)
      byShard.set(shard, fronts)
      others = extras ?? others
    }
    const peeks = shards.map((shard) => peek(shard).catch((error: unknown) => logUnlessRefusal(platform, error)))
    await within(platform, HOLD_OPEN_MS, Promise.all(peeks))
    return others
  }
}
