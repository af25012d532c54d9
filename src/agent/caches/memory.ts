import { LRUCache } from 'lru-cache'
import type { Cancellation } from '../cancellation.ts'
import { checkCount } from '../errors.ts'

const DEFAULT_MAX_ENTRIES = 1_024

export interface CacheOptions {
  /** For all nodes together. Default 1,024. */
  maxEntries?: number
  /** Counted from each `set`. Default: entries never expire. */
  ttlMs?: number
}

/** A node's partition of the engine's cache. Values are kept by reference. */
export interface NodeCache {
  /** `nodeId` reads another node's partition. */
  get<Value = unknown>(key: string, options?: { nodeId?: string }): Value | undefined
  /** Tells a stored `undefined` from a miss. */
  has(key: string): boolean
  set(key: string, value: unknown): void
  delete(key: string): boolean
  clear(): void
}

/** One LRU for all of an engine's nodes and runs. */
export class MemoryCache {
  readonly #entries: LRUCache<string, { nodeId: string; value: unknown }>

  constructor({ maxEntries = DEFAULT_MAX_ENTRIES, ttlMs }: CacheOptions) {
    this.#entries = new LRUCache({
      // Counted by size, because `max` would allocate every slot up front.
      maxSize: checkCount('cache.maxEntries', maxEntries, 1),
      sizeCalculation: () => 1,
      ttl: ttlMs === undefined ? undefined : checkCount('cache.ttlMs', ttlMs, 1),
      // Any other resolution keeps the time fresh with a timer.
      ttlResolution: 0,
      perf: { now: () => Date.now() },
    })
  }

  partition(nodeId: string, cancellation: Cancellation): NodeCache {
    const entries = this.#entries
    const address = (key: string, owner = nodeId) => `${owner.length}:${owner}${key}`
    const checked = <Value>(operation: () => Value): Value => {
      cancellation.check()
      const value = operation()
      cancellation.check()
      return value
    }
    return {
      get: <Value>(key: string, options?: { nodeId?: string }) =>
        checked(() => entries.get(address(key, options?.nodeId))?.value as Value | undefined),
      has: (key) => checked(() => entries.has(address(key))),
      set: (key, value) => checked(() => void entries.set(address(key), { nodeId, value })),
      delete: (key) => checked(() => entries.has(address(key)) && entries.delete(address(key))),
      clear: () =>
        checked(() => {
          for (const [key, entry] of [...entries.entries()]) if (entry.nodeId === nodeId) entries.delete(key)
        }),
    }
  }
}
