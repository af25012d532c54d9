/** Cloudflare fails a call with `.overloaded` when an object has more than it can do. Calling again makes that worse. */
import { LRUCache } from 'lru-cache'
import { Refusal } from '../../common/errors.ts'
import { type ObjectKind, type Platform, perIsolate } from './ports.ts'

export const SHORTEST_OVERLOAD_PAUSE_MS = 1_000
/** Well within a lease, so that a heartbeat has another chance. */
const LONGEST_PAUSE_MS = 8_000

/** The objects that this isolate leaves alone for now. */
const pausesOf = perIsolate(() => new LRUCache<string, { lengthMs: number; until: number }>({ max: 1_000 }))

export const isOverloaded = (error: unknown): boolean => Object(error).overloaded === true

/** How long an error asks its caller to stay away. */
export const retryAfterMsOf = (error: unknown): number => (error instanceof Refusal && error.body.retry_after_ms) || 0

/**
 * Makes the call, unless the object was overloaded a moment ago. Since no call leaves during the pause, every loop that
 * tries again backs off, whatever its own delay.
 */
export async function unlessOverloaded<Result>(
  platform: Platform,
  kind: ObjectKind,
  name: string,
  call: () => Promise<Result>,
): Promise<Result> {
  const pauses = pausesOf(platform)
  const address = `${kind} ${name}`
  const before = pauses.get(address)
  const refusal = (until: number): Refusal =>
    new Refusal('unavailable', `A ${kind} object is overloaded; try again later.`, {
      retry_after_ms: Math.max(until - platform.now(), 1),
    })
  if (before && platform.now() < before.until) throw refusal(before.until)
  try {
    const result = await call()
    if (before && pauses.get(address) === before) pauses.delete(address)
    return result
  } catch (error) {
    if (!isOverloaded(error)) throw error
    // Calls that were on their way together count as one.
    const latest = pauses.get(address)
    if (latest && latest !== before) throw refusal(latest.until)
    platform.logFault(error)
    const isAgain = before !== undefined && platform.now() < before.until + LONGEST_PAUSE_MS
    const lengthMs = isAgain ? Math.min(2 * before.lengthMs, LONGEST_PAUSE_MS) : SHORTEST_OVERLOAD_PAUSE_MS
    // Up to a quarter more, so that isolates do not come back together.
    const until =
      platform.now() + lengthMs + Math.floor((lengthMs * Number.parseInt(platform.randomHex(1), 16)) / 1_024)
    pauses.set(address, { lengthMs, until })
    throw refusal(until)
  }
}
