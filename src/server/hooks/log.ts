/** One hook's latest deliveries, in one row. It is apart from the Project, which every key and signature check needs. */
import type { HookDeliveries, HookDelivery } from '../../wire/operations.ts'
import { handleAlarm, wakeBy } from '../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { emptyLog, joinLogs, KEPT_MS, since } from './log-entries.ts'

export interface HookLogCalls {
  add(news: HookDeliveries): void
  read(): HookDeliveries
  clear(): Promise<void>
}

const records = recordFormat(1)

const LOG = 'log'
const DAY_MS = 86_400_000
/** Anyone can send a call that is refused, so those are counted in memory between writes. */
const REFUSALS_WRITTEN_EVERY_MS = 60_000

interface Stored extends HookDeliveries {
  writtenAt: number
}

export class HookLog implements HookLogCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  #log: HookDeliveries
  #writtenAt: number

  constructor(host: Host, platform: Platform) {
    const { writtenAt = 0, ...log } = records.read<Stored>(host.keyed.get(LOG)) ?? { ...emptyLog(), writtenAt: 0 }
    this.#host = host
    this.#platform = platform
    this.#log = log
    this.#writtenAt = writtenAt
  }

  add(news: HookDeliveries): void {
    const before = this.read()
    const deliveries = news.deliveries.map((delivery, index) =>
      markedIfRepeat(delivery, [...news.deliveries.slice(index + 1), ...before.deliveries]),
    )
    this.#log = joinLogs(before, { ...news, deliveries })
    const isNews = deliveries.length > 0 || this.#log.refused.length > before.refused.length
    if (isNews || this.#platform.now() >= this.#writtenAt + REFUSALS_WRITTEN_EVERY_MS) this.#write()
  }

  read(): HookDeliveries {
    return since(this.#log, this.#platform.now() - KEPT_MS)
  }

  clear(): Promise<void> {
    this.#log = emptyLog()
    return this.#host.destroy()
  }

  alarm(): Promise<void> {
    return handleAlarm(this.#host, this.#platform, async () => {
      this.#log = this.read()
      if (this.#nextExpiry() === Infinity) await this.clear()
      else this.#write()
      return this.#nextExpiry()
    })
  }

  /** A day late, so that one alarm removes a day's entries. */
  #nextExpiry(): number {
    const times = [...this.#log.deliveries.map(({ at }) => at), ...this.#log.refused.map(({ last_at }) => last_at)]
    return Math.min(...times.map(Date.parse)) + KEPT_MS + DAY_MS
  }

  #write(): void {
    const host = this.#host
    const writtenAt = this.#platform.now()
    host.transact(() => {
      host.keyed.put(LOG, records.encode({ ...this.#log, writtenAt } satisfies Stored))
      wakeBy(host, this.#nextExpiry(), writtenAt)
    })
    this.#writtenAt = writtenAt
  }
}

/** A start that is repeated word for word is answered like the first, so a quick repeat shows only here. */
function markedIfRepeat(delivery: HookDelivery, earlier: HookDelivery[]): HookDelivery {
  const { outcome, run_id, delivery_id } = delivery
  const isSame = (other: HookDelivery): boolean => other.run_id === run_id && other.delivery_id === delivery_id
  return outcome === 'started' && delivery_id && earlier.some(isSame) ? { ...delivery, outcome: 'duplicate' } : delivery
}
