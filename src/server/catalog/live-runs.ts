/** Questions about the runs that have not ended, which decide how long a parked event is needed. */

import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { allShards } from '../platform/shards.ts'
import { runOf } from '../runs/client.ts'
import { catalogOf } from './address.ts'
import { searchCatalog } from './client.ts'

const RUNS_ASKED_AT_ONCE = 500

/** When the oldest live tree began: in one project, or with no `project` in any. */
export async function oldestLiveTree(platform: Platform, project: string | undefined): Promise<number> {
  let oldest = Infinity
  await mapInParallel(allShards(platform), async (shard) => {
    for (let volume = 0, more = true; more; volume++) {
      const { began = Infinity, sealed } = await catalogOf(platform, shard, volume).oldestLive({ project })
      oldest = Math.min(oldest, began)
      more = sealed
    }
  })
  return oldest
}

/** Asks one page of the project's live runs. `below` is set if there are more to ask. */
export async function findRunThatMayWait(
  platform: Platform,
  project: string,
  event: string,
  key: string,
  below: string | undefined,
): Promise<{ found: boolean; below?: string }> {
  const page = await searchCatalog(platform, { project, status: 'running', limit: RUNS_ASKED_AT_ONCE, below })
  const answers = await mapInParallel(page.rows, ({ run }) => runOf(platform, run.run_id).mayWait({ event, key }))
  return { found: answers.includes(true), below: page.below }
}
