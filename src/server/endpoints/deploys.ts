/** An idle endpoint is not polled, so a start that would take the current version first has it look for a new deploy. */
import { LRUCache } from 'lru-cache'
import { endpointsServing } from '../definitions/client.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { mapInParallel } from '../platform/parallel.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import { within } from '../platform/waiting.ts'
import { collectionOf } from '../projects/client.ts'
import { endpointOf, LONGEST_START_WAIT_MS } from './client.ts'

/** By endpoint, until when it need not be asked again. */
const trustedUntil = perIsolate(() => new LRUCache<string, number>({ max: 1_000 }))

/** Waits only briefly, and no trouble with an endpoint fails it. */
export async function noticeDeploys(platform: Platform, project: string, definitionId: string): Promise<void> {
  // The engine's own code decides the version of a workflow that it holds.
  if (platform.code?.has(project, definitionId)) return
  const serving = await endpointsServing(platform, project, definitionId)
  if (serving?.length === 0) return
  const notice = async (name: string): Promise<void> => {
    const key = `${project}/${name}`
    if (platform.now() < (trustedUntil(platform).get(key) ?? 0)) return
    const { trustedForMs } = await endpointOf(platform, project, name).noticeDeploy()
    trustedUntil(platform).set(key, platform.now() + trustedForMs)
  }
  // A definition that the engine does not know may have come with a deploy of any endpoint.
  const noticeAll = async () =>
    mapInParallel(serving ?? (await collectionOf(platform, project, 'endpoints').all()), notice)
  const noticed = noticeAll().catch((error: unknown) => logUnlessRefusal(platform, error))
  await within(platform, LONGEST_START_WAIT_MS, noticed)
}
