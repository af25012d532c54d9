import { shardCatalogOf } from '../../catalog/address.ts'
import type { RetentionPolicy } from '../../catalog/calls.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Platform } from '../../platform/ports.ts'
import { allShards } from '../../platform/shards.ts'
import type { TaskOf, Turn } from '../client.ts'
import { eraseExpired, wake } from './visits.ts'

/** Of each kind. The rest are seen to once they have been copied. */
const RUNS_PER_TURN = 100
/** Batches that one sweep copies, over all shards. */
const MAX_COPIES = 100

export async function sweepOldRows(
  platform: Platform,
  { shard, volume }: TaskOf<'old_rows'>,
  policy: RetentionPolicy,
): Promise<Turn> {
  const catalog = shardCatalogOf(platform, shard, volume)
  const turn: Turn = { woken: 0, erased: 0 }
  let { overdue, expired, hasOldRows } = await catalog.errands(policy)
  await mapInParallel(overdue.slice(0, RUNS_PER_TURN), async ({ runId, rowKey }) => {
    if ((await wake(platform, runId, turn)) === 'gone') await catalog.drop({ rowKey })
  })
  await mapInParallel(expired.slice(0, RUNS_PER_TURN), (runId) => eraseExpired(platform, runId, turn))
  for (let copies = Math.ceil(MAX_COPIES / allShards(platform).length); hasOldRows && copies > 0; copies--) {
    hasOldRows = (await catalog.copyOldRows()).hasOldRows
  }
  return turn
}
