import type { Host, Platform } from '../platform/ports.ts'
import { parseCatalogName } from './address.ts'
import { ProjectCatalog } from './project/project-catalog.ts'
import { ShardCatalog } from './shard/shard-catalog.ts'

/** An index of runs, since objects cannot be listed: for lists, erasure by subject, retention and the repair sweep. */
export class Catalog {
  constructor(host: Host, platform: Platform) {
    const { project } = parseCatalogName(host.name)
    // biome-ignore lint/correctness/noConstructorReturn: both kinds are deployed as one Durable Object class.
    return project === undefined ? new ShardCatalog(host, platform) : new ProjectCatalog(host, platform)
  }
}
