/** In a project's first Queue: which of the others hold offers, and of what. A claim goes to no Queue that is not here. */
import { logUnlessRefusal } from '../platform/alarms.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { shardCount } from '../platform/shards.ts'
import { HOLD_OPEN_MS, within } from '../platform/waiting.ts'
import { type Listing, parseQueueName, queueOf, type WorkKind } from './client.ts'

const records = recordFormat(1)

const SURVEY_ROW = 3
/** Each Queue's listing is in the row that is its shard's number after this one. */
const LISTING_ROWS = 100
const ASK_AGAIN_MS = 5_000

/** An earlier release left offers on every shard and listed none, so each is asked once. */
interface Survey {
  shards: number
  /** These may hold anything. */
  unanswered: number[]
}

export class ExtraQueues {
  readonly #host: Host
  readonly #platform: Platform
  readonly #listings: Map<number, Listing>
  readonly #survey: Survey
  #asking: { at: number; done: Promise<unknown> } | undefined

  constructor(host: Host, platform: Platform) {
    const rows = host.numbered.scan({ from: LISTING_ROWS, limit: 1_000 })
    this.#host = host
    this.#platform = platform
    this.#listings = new Map(rows.map(([row, text]) => [row - LISTING_ROWS, records.decode(text)]))
    this.#survey = records.read(host.numbered.get(SURVEY_ROW)) ?? { shards: 1, unanswered: [] }
  }

  /** The shards whose Queues may hold an offer in a lane that is `wanted`. */
  holding(wanted: (lane: WorkKind) => boolean): number[] {
    const listed = [...this.#listings.values()].filter(({ lanes }) => lanes.some(wanted)).map(({ shard }) => shard)
    return [...new Set([...listed, ...this.#survey.unanswered])].sort((a, b) => a - b)
  }

  put(listing: Listing): void {
    const { shard, revision } = listing
    if (revision <= (this.#listings.get(shard)?.revision ?? 0)) return
    this.#host.numbered.put(LISTING_ROWS + shard, records.encode(listing))
    this.#listings.set(shard, listing)
  }

  /** Gives something to wait for only when shards are first asked, and only for a moment. */
  survey(): Promise<void> | undefined {
    const platform = this.#platform
    const survey = this.#survey
    const count = shardCount(platform)
    const isNew = survey.shards < count
    while (survey.shards < count) survey.unanswered.push(survey.shards++)
    const isDue = survey.unanswered.length > 0 && platform.now() >= (this.#asking?.at ?? 0) + ASK_AGAIN_MS
    if (isNew || isDue) {
      this.#asking = { at: platform.now(), done: this.#ask() }
      platform.background(this.#asking.done)
    }
    return isNew && this.#asking ? within(platform, HOLD_OPEN_MS, this.#asking.done) : undefined
  }

  async #ask(): Promise<void> {
    const { project } = parseQueueName(this.#host.name)
    const survey = this.#survey
    const ask = (shard: number) =>
      queueOf(this.#platform, project, shard)
        .listing()
        .catch((error: unknown) => logUnlessRefusal(this.#platform, error))
    const listings = (await Promise.all(survey.unanswered.map(ask))).filter((listing) => listing !== undefined)
    if (listings.length === 0) return
    this.#host.transact(() => {
      for (const listing of listings) this.put(listing)
      survey.unanswered = survey.unanswered.filter((shard) => !listings.some((listing) => listing.shard === shard))
      this.#host.numbered.put(SURVEY_ROW, records.encode(survey))
    })
  }
}
