/** A limit that runs share: the slots of one concurrency key, or the permits of one rate key. */
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { LONGEST_RETRY_MS } from '../platform/waiting.ts'
import { type PermitRequest, type Permits, RateWindow } from './rate.ts'
import { admitAll, type Grant, type RunFates, Slots } from './slots.ts'

const BACKSTOP_MS = 3_000
const IDLE_RATE_MS = 60_000

export class Gate implements PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #slots: Slots
  readonly #rate: RateWindow
  #backstopMs = BACKSTOP_MS

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#slots = new Slots(host.keyed, platform)
    this.#rate = new RateWindow(host.keyed)
  }

  /** A run that has to wait is admitted when its turn comes. `unchecked` are holders that may have ended. */
  acquire({ runId, max }: { runId: string; max: number }): { granted: boolean; unchecked: Grant[] } {
    return this.#host.transact(() => {
      const granted = this.#slots.acquire(runId, max)
      this.#armBackstop()
      return { granted, unchecked: granted ? [] : this.#slots.unchecked() }
    })
  }

  /** Returns runs that now hold a slot and have not been told. */
  async settle(fates: RunFates): Promise<Grant[]> {
    const untold = this.#host.transact(() => {
      this.#slots.settle(fates)
      this.#armBackstop()
      return this.#slots.untold()
    })
    if (this.#host.keyed.scan({ limit: 1 }).length === 0) await this.#host.destroy()
    return untold
  }

  permit(request: PermitRequest): Permits {
    const now = this.#platform.now()
    return this.#host.transact(() => {
      if (this.#host.alarm() === null) this.#host.setAlarm(now + request.perMs + IDLE_RATE_MS)
      return this.#rate.permit(request, now)
    })
  }

  async alarm(): Promise<void> {
    let fates: RunFates = { running: [], ended: [] }
    try {
      fates = await admitAll(this.#platform, this.#slots.unconfirmed())
      this.#backstopMs = BACKSTOP_MS
    } catch {
      this.#backstopMs = Math.min(2 * this.#backstopMs, LONGEST_RETRY_MS)
    }
    const windowEnd = this.#rate.expire(this.#platform.now())
    if (windowEnd < Infinity) this.#host.setAlarm(windowEnd + IDLE_RATE_MS)
    else await this.settle(fates)
  }

  #armBackstop(): void {
    const now = this.#platform.now()
    const alarm = this.#host.alarm()
    const isSet = alarm !== null && alarm > now - LONGEST_RETRY_MS
    if (!isSet && this.#slots.unconfirmed().length > 0) this.#host.setAlarm(now + this.#backstopMs)
  }
}
