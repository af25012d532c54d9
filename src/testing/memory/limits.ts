/** What Cloudflare limits and workerd does not. Passing a limit changes nothing here, but is reported. */

export interface Limits {
  /** Outside calls of one invocation that may wait for an answer at once. */
  waitingCalls: number
  /** For each invocation. */
  outsideCalls: number
  /** Calls to objects and to KV, for each invocation. */
  internalCalls: number
  /** Nested invocations. */
  depth: number
  alarmMs: number
  backgroundMs: number
}

export const FREE_PLAN: Limits = {
  waitingCalls: 6,
  outsideCalls: 50,
  internalCalls: 1_000,
  depth: 16,
  alarmMs: 900_000,
  // Such work holds its object for 15 minutes, and the object is evicted no sooner than 70 seconds after that.
  backgroundMs: 970_000,
}

export class LimitExceeded extends Error {
  override readonly name = 'LimitExceeded'
  readonly limit: keyof Limits

  constructor(limit: keyof Limits, most: number, where: string) {
    super(`${limit} is limited to ${most}\n${where}`)
    this.limit = limit
  }
}

/** Told how much of a limit has been used. */
export type Meter = (limit: keyof Limits, used: number) => void

/** One request or alarm, and the calls that are charged to it. */
export class Invocation {
  readonly depth: number
  readonly #meter: Meter
  #waiting = 0
  #outside = 0
  #internal = 0

  constructor(depth: number, meter: Meter) {
    this.depth = depth
    this.#meter = meter
    meter('depth', depth)
  }

  callInside<Result>(call: () => Promise<Result>): Promise<Result> {
    this.#meter('internalCalls', ++this.#internal)
    return call()
  }

  /** A call that is aborted gives up its connection at once. */
  callOutside(call: () => Promise<Response>, signal: AbortSignal | null | undefined): Promise<Response> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      this.#meter('outsideCalls', ++this.#outside)
      this.#meter('waitingCalls', ++this.#waiting)
      let isWaiting = true
      const end = (): void => {
        if (isWaiting) this.#waiting--
        isWaiting = false
        signal?.removeEventListener('abort', abort)
      }
      const abort = (): void => {
        end()
        reject(signal?.reason)
      }
      signal?.addEventListener('abort', abort)
      call().finally(end).then(resolve, reject)
    })
  }
}
