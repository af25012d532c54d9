/** Catalogs come in chains of volumes: a full one is sealed, and later runs go to the next. */
import type { Platform } from '../platform/ports.ts'
import { type MessageFormat, type Stub, stub } from '../platform/rpc.ts'
import type { CatalogAddress, ProjectCatalogCalls, ShardCatalogCalls } from './calls.ts'

export function shardCatalogOf(
  platform: Platform,
  shard: number,
  volume: number,
  format?: MessageFormat,
): Stub<ShardCatalogCalls> {
  return stub(platform, 'Catalog', `${shard}/${volume}`, format)
}

export function projectCatalogOf(
  platform: Platform,
  address: CatalogAddress,
  format?: MessageFormat,
): Stub<ProjectCatalogCalls> {
  return stub(platform, 'Catalog', catalogName(address), format)
}

export const catalogName = ({ shard, volume, project }: CatalogAddress): string => `${shard}/${volume}/${project}`

/** A ShardCatalog's name has no project. */
export function parseCatalogName(name: string): { shard: number; volume: number; project?: string } {
  const [shard, volume, project] = name.split('/')
  return { shard: Number(shard), volume: Number(volume), project }
}
