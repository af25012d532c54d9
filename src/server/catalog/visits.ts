import type { Platform } from '../platform/ports.ts'
import { projectCatalogOf } from './address.ts'
import type { CatalogAddress, NextVisit } from './calls.ts'

/**
 * Tells a shard's directory that a ProjectCatalog needs the sweep sooner. That Catalog calls nobody, so whoever wrote to
 * it does this. It asks every writer until one has confirmed, so a crash between the calls loses nothing.
 */
export async function announceVisit(
  platform: Platform,
  directory: { planVisit(request: CatalogAddress & NextVisit): unknown },
  address: CatalogAddress,
  visit: NextVisit,
): Promise<void> {
  await directory.planVisit({ ...address, ...visit })
  await projectCatalogOf(platform, address).confirmVisit({ sequence: visit.sequence })
}
