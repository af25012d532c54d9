import type { Platform } from '../platform/ports.ts'
import { collectionOf } from '../projects/client.ts'
import { documentKey, registryOf } from './client.ts'

/** Only for an id that is never used again: routers keep the versions that they have read. */
export async function deleteDefinition(platform: Platform, project: string, id: string): Promise<void> {
  const registry = registryOf(platform, project, id)
  for (const { version } of (await registry.list({})).definitions)
    await platform.documents.delete(documentKey(project, id, version)).catch(platform.logFault)
  await registry.destroy()
  // The index goes last, so that a deletion which was cut short can be found again.
  await collectionOf(platform, project, 'definitions').remove(id)
}
