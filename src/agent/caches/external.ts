import type { Cancellation } from '../cancellation.ts'
import { AgentError } from '../errors.ts'

/** One space (persistent or not) of one node's partition. */
export interface CacheSpace {
  nodeId: string
  persistence: boolean
  signal: AbortSignal
}

export interface CacheAddress extends CacheSpace {
  key: string
}

/** A cache of your own. Its capacity, expiry, serialisation and tenant isolation are yours too. */
export interface AgentCachePort {
  readonly supportsPersistence?: boolean
  get(address: CacheAddress): unknown
  has(address: CacheAddress): boolean | PromiseLike<boolean>
  set(address: CacheAddress, value: unknown): unknown
  delete(address: CacheAddress): boolean | PromiseLike<boolean>
  clear(space: CacheSpace): unknown
}

export interface SpaceOptions {
  /** Default false. The two spaces never fall back to or mirror each other. */
  persistence?: boolean
}

/** A node's view of the app's cache port. */
export interface AgentCache {
  /** `nodeId` reads another node's partition. */
  get<Value = unknown>(key: string, options?: SpaceOptions & { nodeId?: string }): Promise<Value | undefined>
  has(key: string, options?: SpaceOptions): Promise<boolean>
  set(key: string, value: unknown, options?: SpaceOptions): Promise<void>
  delete(key: string, options?: SpaceOptions): Promise<boolean>
  clear(options?: SpaceOptions): Promise<void>
}

export function agentCacheView(port: AgentCachePort, nodeId: string, cancellation: Cancellation): AgentCache {
  const within = <Value>(
    options: SpaceOptions | undefined,
    operate: (space: CacheSpace) => Value | PromiseLike<Value>,
  ) =>
    cancellation.race(() => {
      const persistence = options?.persistence === true
      if (persistence && port.supportsPersistence !== true) {
        const message = 'persistence is true, but the agentCache port does not say supportsPersistence: true.'
        throw new AgentError('PERSISTENCE_UNSUPPORTED', message, { nodeId })
      }
      return operate({ nodeId, persistence, signal: cancellation.signal })
    })
  return {
    get: <Value>(key: string, options?: SpaceOptions & { nodeId?: string }) =>
      within(options, (space) => port.get({ ...space, nodeId: options?.nodeId ?? nodeId, key }) as Value | undefined),
    has: (key, options) => within(options, (space) => port.has({ ...space, key })),
    delete: (key, options) => within(options, (space) => port.delete({ ...space, key })),
    async set(key, value, options) {
      await within(options, (space) => port.set({ ...space, key }, value))
    },
    async clear(options) {
      await within(options, (space) => port.clear(space))
    },
  }
}
