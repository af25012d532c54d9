/**
 * The endpoints that a Queue tells of its offers. An offer is acknowledged only once they know, so the run's outbox
 * stands behind each message, and the Queue needs no row or alarm for it.
 */
import { endpointOf, type OfferNews } from '../endpoints/client.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { type Interest, parseQueueName, type WorkKind } from './client.ts'
import { covers } from './offer-names.ts'

const records = recordFormat(1)

const ROW = 1
/** An endpoint that was told and has not come is told again after this long, in case its alarm was lost. */
const TELL_AGAIN_MS = 60_000

interface Subscriber {
  interest: Interest
  /** The last message since it came. One covers all the offers until it comes again. */
  told?: { at: number; unserved: boolean; heard: Promise<void> }
}

export class Subscribers {
  readonly #host: Host
  readonly #platform: Platform
  readonly #project: string
  readonly #shard: number
  readonly #byName: Map<string, Subscriber>

  constructor(host: Host, platform: Platform) {
    const { project, shard } = parseQueueName(host.name)
    const stored = records.read<[string, Subscriber][]>(host.numbered.get(ROW))
    this.#host = host
    this.#platform = platform
    this.#project = project
    this.#shard = shard
    this.#byName = new Map(stored)
  }

  /** Notes that the endpoint has come, and what it serves. */
  renew(endpoint: string, interest: Interest): void {
    const before = this.#byName.get(endpoint)?.interest
    this.#byName.set(endpoint, { interest })
    if (JSON.stringify(before) !== JSON.stringify(interest)) this.#store()
  }

  /**
   * Resolves once each endpoint that could serve the offer will come for it. So that a new deploy is noticed, that
   * includes one that serves only its pool, unless a worker `isComing`.
   */
  async announce(name: WorkKind, isComing: boolean): Promise<void> {
    const now = this.#platform.now()
    const messages = [...this.#byName].map(([endpoint, subscriber]) => {
      const { interest, told } = subscriber
      const unserved = !covers(interest, name)
      if (unserved && (isComing || !interest.pools.includes(name.pool))) return undefined
      if (told && now < told.at + TELL_AGAIN_MS && (unserved || !told.unserved)) return told.heard
      const heard = this.tell(endpoint, { unserved }).catch((error: unknown) => {
        subscriber.told = undefined
        throw error
      })
      subscriber.told = { at: now, unserved, heard }
      return heard
    })
    await Promise.all(messages)
  }

  async tell(endpoint: string, news: Omit<OfferNews, 'shard'>): Promise<void> {
    const subscriber = this.#byName.get(endpoint)
    const exists = await endpointOf(this.#platform, this.#project, endpoint).notify({ ...news, shard: this.#shard })
    // It may have been put again, and have come, since it answered.
    if (!exists && this.#byName.get(endpoint) === subscriber && this.#byName.delete(endpoint)) this.#store()
  }

  #store(): void {
    const entries = [...this.#byName].map(([endpoint, { interest }]) => [endpoint, { interest }])
    this.#host.transact(() => this.#host.numbered.put(ROW, records.encode(entries)))
  }
}
