/** Which projects there are. The shards' directories know those with runs, and the first is told of the others. */
import { DOCTOR_PROJECT } from '../../wire/deployment.ts'
import type { ProjectList } from '../../wire/operations.ts'
import { shardCatalogOf } from '../catalog/address.ts'
import { askEveryShard } from '../catalog/shards.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import type { Platform } from '../platform/ports.ts'

const PROJECTS_PER_PAGE = 250

/** Nobody waits for it, since the project's first run would list it anyway. */
export function noteProject(platform: Platform, project: string): void {
  // Any visit that the project's Catalog plans has a higher sequence, so this never replaces one.
  const visit = { project, shard: 0, volume: 0, sequence: -1, dueAt: null, endedAt: null }
  const noted = shardCatalogOf(platform, 0, 0).planVisit(visit)
  platform.background(noted.catch((error: unknown) => logUnlessRefusal(platform, error)))
}

/** By name, beginning at `from`. */
export async function listProjects(platform: Platform, from = ''): Promise<ProjectList> {
  // One more tells a last page from a full one, and another may be the doctor's.
  const request = { from, limit: PROJECTS_PER_PAGE + 2 }
  const found = await askEveryShard(platform, (shard) => shardCatalogOf(platform, shard, 0).projects(request))
  const names = [...new Set(found.flat())].filter((name) => name !== DOCTOR_PROJECT).sort()
  const next_cursor = names[PROJECTS_PER_PAGE]
  return {
    projects: names.slice(0, PROJECTS_PER_PAGE).map((name) => ({ name })),
    page: { has_more: next_cursor !== undefined, next_cursor },
  }
}
