/** Keeps the project's Catalogs and schedules told of what its alerts are on. */
import { CLOCKS_AGREE_WITHIN_MS } from '../../../common/time.ts'
import type { AlertType } from '../../../wire/alerts.ts'
import { projectCatalogOf } from '../../catalog/address.ts'
import { askEveryVolume } from '../../catalog/client.ts'
import { logUnlessRefusal, retryAt, wakeBy } from '../../platform/alarms.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import { collectionOf } from '../../projects/client.ts'
import { scheduleOf } from '../../schedules/client.ts'
import type { Subscription } from '../client.ts'
import { records } from './records.ts'

const STATE = 'subscription'
/** How long the request that made a change has to tell of it, before the alarm does. */
const BACKSTOP_MS = 3_000

interface State {
  subscription: Subscription
  /** Set until all have been told. `cursor` is how far the schedules have. */
  untold?: { since: number; cursor?: string }
}

const NONE: State = { subscription: { version: 0, on: [], since: 0 } }

export class Subscriber {
  readonly #host: Host
  readonly #platform: Platform

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
  }

  get subscription(): Subscription {
    return this.#state.subscription
  }

  get dueAt(): number {
    return (this.#state.untold?.since ?? Infinity) + BACKSTOP_MS
  }

  /** `before` is `subscription` as it was, since the storage may have been written anew. */
  change(before: Subscription, types: AlertType[]): void {
    const now = this.#platform.now()
    const on = [...new Set(types)].sort()
    if (on.join() === before.on.join()) return
    const subscription = { version: before.version + 1, on, since: before.on.length > 0 ? before.since : now }
    this.#save({ subscription, untold: { since: now } })
    wakeBy(this.#host, this.dueAt, now)
  }

  /** Tells the Catalogs and a page of schedules of a change. Any further pages are left to the alarm. */
  async tell(): Promise<void> {
    const { subscription, untold } = this.#state
    if (!untold) return
    const platform = this.#platform
    const project = this.#host.name
    // A schedule that is added after this asks for itself, and one that was added before it is listed below.
    await collectionOf(platform, project, 'alerts').put('used', true)
    const [{ entries, page }] = await Promise.all([
      collectionOf(platform, project, 'schedules').list(untold.cursor),
      this.#tellCatalogs(subscription),
    ])
    await mapInParallel(entries, (id) => scheduleOf(platform, project, id).subscribe(subscription))
    if (this.subscription.version !== subscription.version) return
    this.#save({ subscription, untold: page.has_more ? { ...untold, cursor: page.next_cursor } : undefined })
  }

  /** A higher `STEPWARD_SHARDS` or a full volume makes one. All of its runs count, even if their clocks are behind. */
  tellNewCatalogs(): Promise<void> {
    const { subscription } = this
    return this.#tellCatalogs({ ...subscription, since: subscription.since - CLOCKS_AGREE_WITHIN_MS })
  }

  async #tellCatalogs(subscription: Subscription): Promise<void> {
    await askEveryVolume(this.#platform, (shard, volume) =>
      projectCatalogOf(this.#platform, { project: this.#host.name, shard, volume }).subscribe(subscription),
    )
  }

  /** For the alarm. Never rejects, and returns when it is next needed. */
  async tellIfDue(): Promise<number> {
    if (this.dueAt > this.#platform.now()) return this.dueAt
    try {
      await this.tell()
      return this.dueAt
    } catch (error) {
      logUnlessRefusal(this.#platform, error)
      return retryAt(this.#state.untold?.since ?? 0, this.#platform.now())
    }
  }

  get #state(): State {
    return records.read<State>(this.#host.keyed.get(STATE)) ?? NONE
  }

  #save(state: State): void {
    this.#host.keyed.put(STATE, records.encode(state))
  }
}
