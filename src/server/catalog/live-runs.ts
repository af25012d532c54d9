/** Questions about the runs that have not ended, which decide how long a parked event is needed. */

import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { runOf } from '../runs/client.ts'
import { projectCatalogOf, shardCatalogOf } from './address.ts'
import { askEveryVolume, searchCatalog } from './client.ts'

const RUNS_ASKED_AT_ONCE = 100

/** When the oldest live tree began, or earlier: in one project, or with no `project` in any. */
export async function oldestLiveTree(platform: Platform, project: string | undefined): Promise<number> {
  const answers = await askEveryVolume(platform, async (shard, volume) => {
    const own =
      project === undefined ? null : await projectCatalogOf(platform, { project, shard, volume }).firstLive({})
    return own ?? shardCatalogOf(platform, shard, volume).oldestLive({ project })
  })
  return Math.min(...answers.map(({ began = Infinity }) => began))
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
