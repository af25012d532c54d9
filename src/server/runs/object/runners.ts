/** The Runner objects that are serving this run. Only memory knows of them: their leases are a worker's, and lapse alike. */
import type { Spec } from '../../../engine/index.ts'
import { runnerOf } from '../../embedded/client.ts'
import { BODIES_AT_ONCE } from '../../embedded/invocation.ts'
import { logUnlessRefusal } from '../../platform/alarms.ts'
import type { Platform } from '../../platform/ports.ts'

export class Runners {
  readonly #platform: Platform
  readonly #spec: Spec
  readonly #onEnd: (didWork: boolean) => void
  /** By number, the slots of each that has been called and has not answered. */
  readonly #open = new Map<number, number>()
  /** By worker id, the slots of those that have not claimed yet. */
  readonly #arriving = new Map<string, number>()
  /** Those that an earlier instance of the run called, and that were still at it. */
  readonly #busy = new Set<number>()

  constructor(platform: Platform, spec: Spec, onEnd: (didWork: boolean) => void) {
    this.#platform = platform
    this.#spec = spec
    this.#onEnd = onEnd
  }

  get slots(): number {
    return sum(this.#open)
  }

  /** How many of the attempts that are ready will be claimed shortly. */
  get arrivingSlots(): number {
    return sum(this.#arriving)
  }

  noteClaim(workerId: string): void {
    this.#arriving.delete(workerId)
  }

  /** Calls enough of them for `ready` attempts, with at most `room` slots between them. */
  call(ready: number, room: number): void {
    for (let number = 0, left = room, unserved = ready; unserved > 0 && left > 0; number++) {
      if (this.#open.has(number) || this.#busy.has(number)) continue
      const slots = Math.min(left, BODIES_AT_ONCE)
      left -= slots
      unserved -= slots
      this.#platform.background(this.#serve(number, slots))
    }
  }

  async #serve(number: number, slots: number): Promise<void> {
    const platform = this.#platform
    const { id: runId, definitionId } = this.#spec
    const workerId = `engine-${number + 1}-${platform.randomHex(4)}`
    this.#open.set(number, slots)
    this.#arriving.set(workerId, slots)
    const outcome = await runnerOf(platform, runId, number)
      .serve({ runId, definitionId, workerId, slots })
      .catch((error: unknown) => logUnlessRefusal(platform, error))
    this.#open.delete(number)
    this.#arriving.delete(workerId)
    if (outcome === 'busy') this.#busy.add(number)
    this.#onEnd(outcome === 'served' || outcome === 'busy')
  }
}

const sum = (slots: Map<unknown, number>): number => [...slots.values()].reduce((total, each) => total + each, 0)
