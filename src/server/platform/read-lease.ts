import { LRUCache } from 'lru-cache'
import { type Platform, perIsolate, sleep } from './ports.ts'

/**
 * Read leases let every router reuse an object's answer for a moment, with no stale read after a write: the writer
 * is answered only once every lease on the old value has expired.
 */
export const READ_LEASE_MS = 250

/** The object's side. */
export class ReadLeases {
  readonly #platform: Platform
  #expiresAt: number

  constructor(platform: Platform) {
    this.#platform = platform
    // The instance before this one may have granted a lease just before it was replaced.
    this.#expiresAt = platform.now() + READ_LEASE_MS
  }

  grant(): void {
    this.#expiresAt = this.#platform.now() + READ_LEASE_MS
  }

  /** When every lease so far has expired. Store it with a change, so that a repeat waits too, even after a restart. */
  get expiresAt(): number {
    return this.#expiresAt
  }

  async waitUntil(expiresAt: number): Promise<void> {
    const remainingMs = Math.min(expiresAt - this.#platform.now(), READ_LEASE_MS)
    if (remainingMs > 0) await sleep(this.#platform, remainingMs)
  }
}

/**
 * The router's side: reuses what `read` gave for `lifetimeMs`, counted from before it was called so that the object's
 * clock and ours need not agree. A miss is never kept.
 */
export function leasedReads<Value>(lifetimeMs: number, maxEntries: number) {
  const cacheOf = perIsolate(() => new LRUCache<string, { value: Value; expiresAt: number }>({ max: maxEntries }))
  type OpenRead = { reading: Promise<Value | undefined>; expiresAt: number }
  // The items of one batch share a read. Requests cannot: a promise belongs to the one that made it.
  const openReads = new WeakMap<Platform, Map<string, OpenRead>>()
  return {
    async get(platform: Platform, key: string, read: () => Promise<Value | undefined>): Promise<Value | undefined> {
      const askedAt = platform.now()
      const held = cacheOf(platform).get(key)
      if (held && askedAt < held.expiresAt) return held.value
      const open = openReads.get(platform) ?? new Map<string, OpenRead>()
      const shared = open.get(key)
      const known = shared && askedAt < shared.expiresAt ? await shared.reading : undefined
      if (known !== undefined) return known
      const reading = read()
      openReads.set(platform, open.set(key, { reading, expiresAt: askedAt + lifetimeMs }))
      const value = await reading.finally(() => open.delete(key))
      if (value !== undefined) cacheOf(platform).set(key, { value, expiresAt: askedAt + lifetimeMs })
      return value
    },
    forget(platform: Platform, key: string): void {
      cacheOf(platform).delete(key)
      openReads.get(platform)?.delete(key)
    },
  }
}
