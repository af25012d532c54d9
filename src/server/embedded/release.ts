import type { Release } from '../../wire/operations.ts'
import { FIRST_QUEUE, queueOf } from '../dispatch/client.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { runOf } from '../runs/client.ts'

const OFFERS_AT_ONCE = 100
/** Within the calls that one request may make on the free plan. The next sweep goes on. */
const MAX_WOKEN = 400

/** The version that a start takes. Older workflow objects may be deployed beside it, for the runs that need them. */
export function versionInRelease({ definitions }: Release, definitionId: string): number {
  return Math.max(...definitions.map(({ id, version }) => (id === definitionId ? version : 0)))
}

/**
 * A run that began to wait for a worker before this code was deployed has an offer in the Queue, and no alarm. Asking
 * after it makes it look at the code again.
 */
export async function wakeWaitingRuns(platform: Platform, release: Release): Promise<void> {
  const definitions = [...new Set(release.definitions.map(({ id }) => id))]
  if (definitions.length === 0) return
  const newest = Object.fromEntries(definitions.map((id) => [id, versionInRelease(release, id)]))
  const claim = { workerId: 'engine', pools: release.pools, definitions, newest, max: OFFERS_AT_ONCE, parkMs: 0 }
  const woken = new Set<string>()
  const shards = new Set([FIRST_QUEUE])
  for (const shard of shards) {
    for (let found = true; found && woken.size < MAX_WOKEN; ) {
      const { tickets, extras = [] } = await queueOf(platform, release.project, shard).take({
        ...claim,
        since: platform.now(),
      })
      for (const extra of extras) shards.add(extra)
      const runIds = tickets.map(({ name }) => name.runId).filter((runId) => !woken.has(runId))
      for (const runId of runIds) woken.add(runId)
      await mapInParallel(runIds, (runId) =>
        runOf(platform, runId)
          .summary({})
          .catch((error: unknown) => logUnlessRefusal(platform, error)),
      )
      found = runIds.length > 0
    }
  }
}
