/** When each alert's searches for what is unclaimed are due, and how far they have come. */
import { logUnlessRefusal, OVERDUE_MS } from '../../platform/alarms.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import { records } from './records.ts'
import type { Settings } from './settings.ts'
import { type Found, findUnclaimedEvents, findUnclaimedSteps, type PoolOfRun } from './unclaimed.ts'

const TYPES = ['step.unclaimed', 'event.unclaimed'] as const

export type UnclaimedType = (typeof TYPES)[number]

interface Progress {
  until: number
  busy?: PoolOfRun[]
}

export interface WatchHooks {
  alerts(): Settings[]
  /** Called in the transaction that stores how far the search came. */
  found(alert: Settings, type: UnclaimedType, found: Found): void
}

const keyOf = (alert: string, type: UnclaimedType): string => `watch/${alert}/${type}`

const intervalOf = ({ unclaimed_after_ms }: Settings): number => Math.min(unclaimed_after_ms / 2, OVERDUE_MS)

export class Watch {
  readonly #host: Host
  readonly #platform: Platform
  readonly #hooks: WatchHooks
  /** By `keyOf`. Storing these would cost a row for each search, and one that comes early does no harm. */
  readonly #searchedAt = new Map<string, number>()
  #isSearching = false

  constructor(host: Host, platform: Platform, hooks: WatchHooks) {
    this.#host = host
    this.#platform = platform
    this.#hooks = hooks
  }

  get dueAt(): number {
    return Math.min(...this.#searches().map(({ dueAt }) => dueAt))
  }

  /** For the alarm, which waits for no answer. One search at a time keeps it within an invocation's calls. */
  searchIfDue(onEnd: () => void): number {
    const now = this.#platform.now()
    const [first] = this.#searches().sort((a, b) => a.dueAt - b.dueAt)
    if (!first) return Infinity
    if (!this.#isSearching && first.dueAt <= now) {
      this.#isSearching = true
      this.#searchedAt.set(keyOf(first.alert.name, first.type), now)
      const search = this.#search(first.alert, first.type).catch((error) => logUnlessRefusal(this.#platform, error))
      this.#platform.background(
        search.then(() => {
          this.#isSearching = false
          onEnd()
        }),
      )
    }
    return this.#isSearching ? now + intervalOf(first.alert) : first.dueAt
  }

  remove(alert: string): void {
    for (const type of TYPES) this.#host.keyed.delete(keyOf(alert, type))
  }

  #searches(): { alert: Settings; type: UnclaimedType; dueAt: number }[] {
    return this.#hooks.alerts().flatMap((alert) =>
      TYPES.filter((type) => alert.on.includes(type)).map((type) => {
        const searchedAt = this.#searchedAt.get(keyOf(alert.name, type))
        return { alert, type, dueAt: searchedAt === undefined ? 0 : searchedAt + intervalOf(alert) }
      }),
    )
  }

  async #search({ name, definitions, unclaimed_after_ms }: Settings, type: UnclaimedType): Promise<void> {
    const [platform, project] = [this.#platform, this.#host.name]
    const key = keyOf(name, type)
    const { until: after = 0, busy = [] } = records.read<Progress>(this.#host.keyed.get(key)) ?? {}
    const period = { after, until: platform.now() - unclaimed_after_ms }
    if (period.until <= after) return
    const found: Found & Pick<Progress, 'busy'> = await (type === 'step.unclaimed'
      ? findUnclaimedSteps(platform, project, { ...period, definitions }, busy)
      : findUnclaimedEvents(platform, project, period))
    const alert = this.#hooks.alerts().find((alert) => alert.name === name)
    if (!alert || !found.hasAsked) return
    this.#host.transact(() => {
      this.#host.keyed.put(key, records.encode({ until: period.until, busy: found.busy } satisfies Progress))
      if (found.incidents.length > 0) this.#hooks.found(alert, type, found)
    })
  }
}
