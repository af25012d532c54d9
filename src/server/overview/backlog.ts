import { timestamp } from '../../common/time.ts'
import type { KeyLimits, ListedWorker } from '../../wire/operations.ts'
import type { Backlog } from '../../wire/overview.ts'
import { readBacklog } from '../dispatch/backlog-sizes.ts'
import type { BacklogSize } from '../dispatch/client.ts'
import type { Platform } from '../platform/ports.ts'
import { allows } from '../projects/key-limits.ts'
import { listWorkers } from '../workers/list.ts'

export type DefinitionBacklog = Backlog & Pick<BacklogSize, 'definitionId' | 'repeats'>

/** What waits for a worker within a key's limits, oldest first. */
export async function backlogOf(platform: Platform, project: string, limits: KeyLimits): Promise<DefinitionBacklog[]> {
  const sizes = (await readBacklog(platform, project))
    .filter(({ pool, definitionId }) => allows(limits, 'pools', pool) && allows(limits, 'definitions', definitionId))
    .sort((a, b) => a.oldestAt - b.oldestAt)
  const workers = sizes.length > 0 ? (await listWorkers(platform, project)).workers : []
  return sizes.map((size) => ({
    definitionId: size.definitionId,
    pool: size.pool,
    runs: size.runs,
    repeats: size.repeats,
    oldest_at: timestamp(size.oldestAt),
    age_ms: Math.max(platform.now() - size.oldestAt, 0),
    has_worker: workers.some((worker) => serves(worker, size)),
  }))
}

/** Of one definition. A run may have been counted first in a pool that the key cannot see. */
export function distinctRuns(pools: DefinitionBacklog[]): number {
  const sum = pools.reduce((total, { runs, repeats }) => total + runs - repeats, 0)
  return Math.max(sum, ...pools.map(({ runs }) => runs))
}

/** As the Queue sees it: code serves the versions before its own too. */
function serves(
  { status, pools, definitions }: ListedWorker,
  { pool, definitionId, version = 0 }: BacklogSize,
): boolean {
  if (status !== 'active' || !pools.includes(pool)) return false
  return (
    definitions?.some(({ id, versions }) => id === definitionId && version <= Math.max(...(versions ?? [Infinity]))) ??
    true
  )
}
