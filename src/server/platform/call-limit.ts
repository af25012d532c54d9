/**
 * On the free plan an invocation may make 1,000 calls to objects and KV. A request that has made half of them hands its
 * further calls to a Relay, a batch at a time. Each batch is one call here, and has a limit of its own there.
 */
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import { isOverloaded } from './overload.ts'
import type { Platform } from './ports.ts'
import { stub } from './rpc.ts'
import { HOLD_OPEN_MS, within } from './waiting.ts'

const DIRECT_CALLS = 500
/** The rest is for the work that has begun by then. */
const CALLS_BEFORE_STOPPING = 900
const CALLS_PER_BATCH = 100
/** Of the messages, and of the replies. */
const CHARS_PER_BATCH = MAX_BATCH_BYTES / 4

export type Sent = Parameters<Platform['send']>
export type Outcome = { reply: string } | { fault: string; overloaded: boolean } | 'too_large'

interface Queued {
  call: Sent
  resolve(reply: Promise<string> | string): void
  reject(error: unknown): void
}

/** By `send`, which a copy of the platform shares. */
const limiters = new WeakMap<Platform['send'], CallLimiter>()

/** Whether a request should begin no more work, and leave the rest to its caller. */
export const isOutOfCalls = (platform: Platform): boolean => callsLeft(platform) <= 0

export const callsLeft = ({ send }: Platform): number => CALLS_BEFORE_STOPPING - (limiters.get(send)?.calls ?? 0)

/** The platform for one request. */
export function withinCallLimit(platform: Platform): Platform {
  if (limiters.has(platform.send)) return platform
  const limiter = new CallLimiter(platform)
  const send: Platform['send'] = (...call) => limiter.send(call)
  limiters.set(send, limiter)
  const { documents } = platform
  const counted = <Result>(call: Result): Result => {
    limiter.calls++
    return call
  }
  const get: typeof documents.get = (key) => counted(documents.get(key))
  const put: typeof documents.put = (key, value) => counted(documents.put(key, value))
  return { ...platform, send, documents: { ...documents, get, put } }
}

class CallLimiter {
  calls = 0
  readonly #platform: Platform
  readonly #queue: Queued[] = []
  #isDraining = false
  #relayName: string | undefined

  constructor(platform: Platform) {
    this.#platform = platform
  }

  send(call: Sent): Promise<string> {
    if (this.calls < DIRECT_CALLS) return this.#sendDirectly(...call)
    return new Promise((resolve, reject) => {
      this.#queue.push({ call, resolve, reject })
      if (!this.#isDraining) this.#platform.background(this.#drain())
    })
  }

  readonly #sendDirectly: Platform['send'] = (...call) => {
    this.calls++
    return this.#platform.send(...call)
  }

  /** Calls gather while a batch is out, so that work which is done side by side falls into step. */
  async #drain(): Promise<void> {
    this.#isDraining = true
    while (this.#queue.length > 0) {
      // Those who were just answered make their next calls first.
      await new Promise<void>((resolve) => this.#platform.setTimer(0, resolve))
      const batches: Promise<void>[] = []
      while (this.#queue.length > 0) batches.push(this.#sendBatch(this.#nextBatch()))
      await within(this.#platform, HOLD_OPEN_MS, Promise.all(batches))
    }
    this.#isDraining = false
  }

  #nextBatch(): Queued[] {
    let chars = 0
    const end = this.#queue.findIndex(({ call: [, , message] }, index) => {
      chars += message.length
      return index === CALLS_PER_BATCH || (index > 0 && chars > CHARS_PER_BATCH)
    })
    return this.#queue.splice(0, end < 0 ? this.#queue.length : end)
  }

  async #sendBatch(batch: Queued[]): Promise<void> {
    try {
      const outcomes = await this.#forward(batch.map(({ call }) => call))
      for (const [index, { call, resolve, reject }] of batch.entries()) {
        const outcome = outcomes[index] ?? 'too_large'
        // Every call between objects is harmless when repeated.
        if (outcome === 'too_large') resolve(this.#sendDirectly(...call))
        else if ('reply' in outcome) resolve(outcome.reply)
        else reject(Object.assign(new Error(outcome.fault), { overloaded: outcome.overloaded }))
      }
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
  }

  async #forward(calls: Sent[]): Promise<Outcome[]> {
    const [only] = calls
    if (only && calls.length === 1) return [{ reply: await this.#sendDirectly(...only) }]
    // A new name, so that the Relay is made near this request.
    this.#relayName ??= `calls/${this.#platform.randomHex(8)}`
    const platform = { ...this.#platform, send: this.#sendDirectly }
    return stub<{ forward(calls: Sent[]): Outcome[] }>(platform, 'Relay', this.#relayName).forward(calls)
  }
}

/** The Relay's side. */
export function forwardCalls(platform: Platform, calls: Sent[]): Promise<Outcome[]> {
  let chars = 0
  const forward = async (call: Sent): Promise<Outcome> => {
    try {
      const reply = await platform.send(...call)
      chars += reply.length
      return chars <= CHARS_PER_BATCH ? { reply } : 'too_large'
    } catch (error) {
      return { fault: String(error), overloaded: isOverloaded(error) }
    }
  }
  return Promise.all(calls.map(forward))
}
