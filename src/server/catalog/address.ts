import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { Catalog } from './catalog.ts'

/** Each shard is a chain of volumes: a full one is sealed, and later runs go to the next. */
export function catalogOf(platform: Platform, shard: number, volume: number): Stub<Catalog> {
  return stub(platform, 'Catalog', `${shard}/${volume}`)
}
