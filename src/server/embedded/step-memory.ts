/** Bounds the parsed inputs that the bodies in an isolate's Run objects hold at once. A step that must wait is not yet leased. */
import { parsedSize } from '../../common/packed.ts'
import { Budget, type Release, SMALL_BYTES } from '../platform/in-flight.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'

const MIB = 1024 * 1024
const BUDGET_BYTES = 32 * MIB
/** An object that is reset gives nothing back, so a body counts only for this long. */
const COUNTED_MS = 60_000
/** How many times its text a value can take once it is parsed. */
const MOST_GROWTH = 12
/** Six bodies that hold more than this stay six: Runners may be in the same isolate, and are not counted. */
const MOST_SPREAD_BYTES = 3 * MIB

const budgetOf = perIsolate(() => new Budget(BUDGET_BYTES, COUNTED_MS))

export class StepMemory {
  readonly #platform: Platform
  /** By this run's bodies. */
  #heldBytes = 0

  constructor(platform: Platform) {
    this.#platform = platform
  }

  /** How many bytes of leases may be granted now. */
  get leaseBytes(): number {
    return Math.max(2 * SMALL_BYTES, budgetOf(this.#platform).freeBytes(this.#platform) / MOST_GROWTH)
  }

  get maySpread(): boolean {
    return this.#heldBytes <= MOST_SPREAD_BYTES
  }

  /** Calls `leaseOne` once there is room for a lease of any size. */
  whenRoom<Result>(leaseOne: () => Result): Promise<Result> {
    return budgetOf(this.#platform).during(this.#platform, BUDGET_BYTES / 2, async () => leaseOne())
  }

  charge(leaseText: string): Release | undefined {
    if (leaseText.length < SMALL_BYTES) return undefined
    const bytes = parsedSize(leaseText)
    const release = budgetOf(this.#platform).charge(this.#platform, bytes)
    this.#heldBytes += bytes
    return () => {
      this.#heldBytes -= bytes
      release()
    }
  }
}
