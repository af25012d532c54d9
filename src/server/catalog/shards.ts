/**
 * A run's row stays on the shard that the run began on. So the first ShardCatalog keeps the most shards that there have
 * ever been, and readers go by that, whatever `STEPWARD_SHARDS` says now.
 */
import { type Platform, perIsolate } from '../platform/ports.ts'
import { isBeingUpgraded } from '../platform/rpc.ts'
import { shardCount } from '../platform/shards.ts'
import { shardCatalogOf } from './address.ts'

/** Only a deploy with more shards can add to the number, so this bounds how long an older isolate overlooks them. */
const TRUSTED_MS = 60_000

const knownOf = perIsolate(() => ({ count: 1, until: 0 }))

async function note(platform: Platform, count: number): Promise<number> {
  const known = knownOf(platform)
  try {
    known.count = Math.max(await shardCatalogOf(platform, 0, 0).noteShards({ count }), known.count)
    known.until = platform.now() + TRUSTED_MS
  } catch (error) {
    // 0.1.0 keeps no number. The first sweep after it records the deployment's.
    if (!isBeingUpgraded(error)) throw error
  }
  return Math.max(known.count, count)
}

/** Comes before anything is stored on the shard. */
export async function noteShard(platform: Platform, shard: number): Promise<void> {
  if (shard >= knownOf(platform).count) await note(platform, Math.max(shard + 1, shardCount(platform)))
}

/** Asks each shard that may hold runs. Those that are known to exist do not wait for the number. */
export async function askEveryShard<Answer>(
  platform: Platform,
  ask: (shard: number) => Promise<Answer>,
): Promise<Answer[]> {
  const known = knownOf(platform)
  const count = Math.max(known.count, shardCount(platform))
  const askRange = (from: number, to: number): Promise<Answer[]> =>
    Promise.all(Array.from({ length: to - from }, (_, index) => ask(from + index)))
  const others = platform.now() < known.until ? [] : note(platform, count).then((most) => askRange(count, most))
  return (await Promise.all([askRange(0, count), others])).flat() as Answer[]
}
