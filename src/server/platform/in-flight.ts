/** Bounds the large values that an isolate works on at once. Its requests and objects share 128 MB. */
import { Refusal } from '../../common/errors.ts'
import { type Platform, perIsolate } from './ports.ts'
import { within } from './waiting.ts'

const MIB = 1024 * 1024
/** Work on less than this never waits. */
export const SMALL_BYTES = 64 * 1024
/** A request that is cancelled runs no more code, and a slow upload must not hold up the rest, so a share lapses. */
const SHARE_MS = 10_000
const LONGEST_WAIT_MS = 30_000
const CHECK_MS = 1_000

interface Share {
  bytes: number
  /** Until when it counts. One that is waiting renews this, so that a cancelled one is passed over. */
  until: number
  wake(): void
}

export type Release = () => void

/** First come, first served. Work that is larger than the budget goes with nothing else that is large. */
export class Budget {
  readonly #maxBytes: number
  readonly #shareMs: number
  readonly #held = new Set<Share>()
  readonly #waiting = new Set<Share>()

  constructor(maxBytes: number, shareMs = SHARE_MS) {
    this.#maxBytes = maxBytes
    this.#shareMs = shareMs
  }

  /** None while others are waiting. */
  freeBytes(platform: Platform): number {
    const heldBytes = this.#admit(platform.now())
    return this.#waiting.size > 0 ? 0 : this.#maxBytes - heldBytes
  }

  /** For what is in memory already, whether or not there was room. */
  charge(platform: Platform, bytes: number): Release {
    const share: Share = { bytes, until: platform.now() + this.#shareMs, wake() {} }
    this.#held.add(share)
    return this.#releaseOf(platform, share)
  }

  /** Resolves when there is room, or refuses as `unavailable`. Load the values only then. */
  async take(platform: Platform, bytes: number): Promise<Release> {
    const share: Share = { bytes: Math.min(bytes, this.#maxBytes - MIB / 2), until: 0, wake() {} }
    for (const deadline = platform.now() + LONGEST_WAIT_MS; !this.#held.has(share); ) {
      const now = platform.now()
      if (now >= deadline) {
        this.#waiting.delete(share)
        throw new Refusal('unavailable', 'The engine is busy with other large values; try again shortly.')
      }
      share.until = now + 5 * CHECK_MS
      this.#waiting.add(share)
      this.#admit(now)
      // Its own timer also keeps the runtime from taking a request that waits on another for one that has hung.
      if (!this.#held.has(share)) await within(platform, CHECK_MS, new Promise<void>((wake) => (share.wake = wake)))
    }
    return this.#releaseOf(platform, share)
  }

  /** Small work begins at once. */
  during<Result>(platform: Platform, bytes: number, work: () => Promise<Result>): Promise<Result> {
    if (bytes < SMALL_BYTES) return work()
    return this.take(platform, bytes).then((release) => Promise.resolve().then(work).finally(release))
  }

  /** Like `during`, for what is in memory already and so must not wait. With no room, `work` is not called. */
  ifRoom<Result>(platform: Platform, bytes: number, work: () => Promise<Result>): Promise<Result> | undefined {
    if (bytes < SMALL_BYTES) return work()
    if (bytes > this.freeBytes(platform)) return undefined
    const release = this.charge(platform, bytes)
    return work().finally(release)
  }

  #releaseOf(platform: Platform, share: Share): Release {
    return () => {
      if (this.#held.delete(share)) this.#admit(platform.now())
    }
  }

  /** Lets in the waiting shares that fit, and returns how much is then held. */
  #admit(now: number): number {
    let heldBytes = 0
    for (const share of this.#held) {
      if (share.until <= now) this.#held.delete(share)
      else heldBytes += share.bytes
    }
    for (const share of this.#waiting) {
      const isAlive = share.until > now
      if (isAlive && heldBytes + share.bytes > this.#maxBytes) break
      this.#waiting.delete(share)
      if (!isAlive) continue
      heldBytes += share.bytes
      share.until = now + this.#shareMs
      this.#held.add(share)
      share.wake()
    }
    return heldBytes
  }
}

// Apart, because one kind of work may wait for another. A byte in flight costs about five of memory.

/** The bodies of requests. */
export const requestBudget = perIsolate(() => new Budget(8 * MIB))
/** The bodies of webhooks, which anyone can send: they must not hold up callers who have a key. */
export const webhookBudget = perIsolate(() => new Budget(4 * MIB))
/** Answers that the router holds while it asks something else. */
export const answerBudget = perIsolate(() => new Budget(16 * MIB))
/** What objects send to each other unasked. */
export const messageBudget = perIsolate(() => new Budget(4 * MIB))
