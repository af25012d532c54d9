import { LRUCache } from 'lru-cache'
import { Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { canonicalJson } from '../../common/json.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import type { DefinitionDocument } from '../../definition/types.ts'
import type { PublishedDefinition, StoredDefinition } from '../../wire/runs.ts'
import { mapInParallel } from '../platform/parallel.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import { leasedReads, READ_LEASE_MS } from '../platform/read-lease.ts'
import { encodeRecord, readRecord } from '../platform/record.ts'
import { stub } from '../platform/rpc.ts'
import { shelfOf } from '../projects/client.ts'
import { type Publication, type Registry, versionTaken } from './registry.ts'
import { withStranded } from './stranded.ts'

const CACHED_CHARACTERS = 8 * 1024 * 1024

const cacheOf = perIsolate(() => new LRUCache<string, StoredDefinition>({ maxSize: CACHED_CHARACTERS }))
const currentVersions = leasedReads<number>(READ_LEASE_MS, 10_000)

const registryOf = (platform: Platform, project: string, id: string) =>
  stub<Registry>(platform, 'Registry', `${project}/${id}`)

// Hashed, because KV keys end at 512 bytes.
const documentKey = (project: string, id: string, version: number): string =>
  `definition/${fingerprint(project, id)}/${version}`

function notFound(project: string, id: string, version?: number): Refusal {
  const wanted = version === undefined ? `definition "${id}"` : `version ${version} of definition "${id}"`
  return new Refusal('not_found', `Project "${project}" has no ${wanted}.`)
}

/** KV only spares the Registry some reads, so a failure here costs nothing but that. */
function copyToKv(platform: Platform, definition: StoredDefinition): void {
  const key = documentKey(definition.project, definition.id, definition.version)
  platform.background(platform.documents.put(key, encodeRecord(definition)).catch((error) => platform.logFault(error)))
}

async function load(platform: Platform, project: string, id: string, version: number): Promise<StoredDefinition> {
  const text = await platform.documents.get(documentKey(project, id, version)).catch((error: unknown) => {
    platform.logFault(error)
    return null
  })
  const copy = readRecord<StoredDefinition>(text)
  if (copy) return copy
  const definition = await registryOf(platform, project, id).read(version)
  if (!definition) throw notFound(project, id, version)
  copyToKv(platform, definition)
  return definition
}

/** Keeps the first object seen for a version, so that callers can key their own caches on it. */
function remember(platform: Platform, definition: StoredDefinition): StoredDefinition {
  const key = `${definition.project}/${definition.id}/${definition.version}`
  const cached = cacheOf(platform).get(key)
  if (!cached) cacheOf(platform).set(key, definition, { size: JSON.stringify(definition).length })
  return cached ?? definition
}

export async function currentVersion(platform: Platform, project: string, id: string): Promise<number> {
  const read = () => registryOf(platform, project, id).current()
  const version = await currentVersions.get(platform, `${project}/${id}`, read)
  if (version === undefined) throw notFound(project, id)
  return version
}

/** With no version, the current one. The result is shared: do not change it. */
export async function resolveDefinition(
  platform: Platform,
  project: string,
  id: string,
  version?: number,
): Promise<StoredDefinition> {
  const wanted = version ?? (await currentVersion(platform, project, id))
  const cached = cacheOf(platform).get(`${project}/${id}/${wanted}`)
  return cached ?? remember(platform, await load(platform, project, id, wanted))
}

function toPublication(project: string, { id, version, body }: DefinitionDocument): Publication {
  return { project, id, version, body, digest: fingerprint(canonicalJson(body)) }
}

async function publish(platform: Platform, publication: Publication): Promise<PublishedDefinition> {
  const { project, id } = publication
  // The index goes first: a crash then leaves an id with no versions, which lists pass over, never a hidden definition.
  await shelfOf(platform, project, 'definitions').put(id, id)
  const { version, created } = await registryOf(platform, project, id).publish(publication)
  if (created) copyToKv(platform, remember(platform, created))
  return { id, version, assigned: created !== undefined && publication.version === undefined }
}

export async function publishDefinition(
  platform: Platform,
  project: string,
  document: DefinitionDocument,
): Promise<PublishedDefinition> {
  const published = await publish(platform, toPublication(project, document))
  return (await withStranded(platform, project, [published]))[0] ?? published
}

/** Stores none of the documents if one of them names a version that is taken. */
export async function publishDefinitions(
  platform: Platform,
  project: string,
  documents: DefinitionDocument[],
): Promise<PublishedDefinition[]> {
  const publications = documents.map((document) => toPublication(project, document))
  const claimed = new Map<string, string>()
  await mapInParallel(publications, async ({ id, version, digest }) => {
    if (version === undefined) return
    if ((claimed.get(`${id}/${version}`) ?? digest) !== digest) throw versionTaken(id, version)
    claimed.set(`${id}/${version}`, digest)
    await registryOf(platform, project, id).find({ project, id, version, digest })
  })
  // Named versions go first, or a document beside them could be assigned their number.
  const rank = ([, { version }]: [number, Publication]): number => (version === undefined ? 1 : 0)
  const published: PublishedDefinition[] = []
  await mapInParallel(
    [...publications.entries()].sort((a, b) => rank(a) - rank(b)),
    async ([index, publication]) => {
      published[index] = await publish(platform, publication)
    },
    ([, { id }]) => id,
  )
  return withStranded(platform, project, published)
}

export async function setCurrentVersion(
  platform: Platform,
  project: string,
  id: string,
  version: number,
): Promise<StoredDefinition> {
  const definition = await registryOf(platform, project, id).setCurrent(version)
  if (!definition) throw notFound(project, id, version)
  return { ...definition, current: true }
}

/** By id, then version. A cursor is `<version>/<id>`. */
export async function listDefinitions(
  platform: Platform,
  project: string,
  query: { id?: string; current?: boolean; cursor?: string },
): Promise<{ definitions: StoredDefinition[]; cursor?: string }> {
  const [, firstVersion, firstId] = /^(\d{1,15})\/(.*)$/.exec(query.cursor ?? '1/') ?? []
  if (firstId === undefined) {
    throw new Refusal('bad_request', 'cursor is not one that this list gave out.', { field: 'cursor' })
  }
  const index = query.id === undefined ? await shelfOf(platform, project, 'definitions').list(firstId) : undefined
  const definitions: StoredDefinition[] = []
  let maxBytes = MAX_BATCH_BYTES
  for (const id of query.id === undefined ? (index?.entries ?? []) : [query.id]) {
    const from = id === firstId ? Number(firstVersion) : 1
    const part = await registryOf(platform, project, id).list({ from, onlyCurrent: query.current, maxBytes })
    for (const definition of part.definitions) definitions.push(definition)
    if (part.next !== undefined) return { definitions, cursor: `${part.next}/${id}` }
    maxBytes -= part.bytes
  }
  return { definitions, cursor: index?.page.next_cursor && `1/${index.page.next_cursor}` }
}
