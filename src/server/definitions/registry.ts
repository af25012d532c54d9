import { Refusal } from '../../common/errors.ts'
import { utf8Bytes } from '../../common/json.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import type { DefinitionBody } from '../../definition/types.ts'
import type { StoredDefinition } from '../../wire/runs.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { ReadLeases } from '../platform/read-lease.ts'
import { decodeRecord, encodeRecord, readRecord } from '../platform/record.ts'

export interface Publication {
  project: string
  id: string
  version?: number
  body: DefinitionBody
  /** Of the body's canonical JSON. */
  digest: string
}

interface Head {
  highest: number
  current: number
  /** When no router can still believe in an earlier `current`. */
  settlesAt: number
}

interface Version {
  digest: string
  definition: StoredDefinition
}

const MAX_VERSION = 2 ** 31 - 1
const HEAD = 'head'
const digestKey = (digest: string): string => `digest/${digest}`

export function versionTaken(id: string, version: number): Refusal {
  const advice = 'Name another version, or leave it out to get the next one.'
  return new Refusal('version_taken', `Version ${version} of "${id}" holds another body. ${advice}`, {
    field: 'version',
  })
}

/** The versions of one definition, and which of them a start with no version takes. It calls no other object. */
export class Registry {
  readonly #host: Host
  readonly #platform: Platform
  readonly #leases: ReadLeases

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#leases = new ReadLeases(platform)
  }

  /** Answers with the stored definition only when this call created it. */
  async publish(publication: Publication): Promise<{ version: number; created?: StoredDefinition }> {
    const known = this.find(publication)
    const outcome = known === undefined ? this.#host.transact(() => this.#store(publication)) : { version: known }
    await this.#settle()
    return outcome
  }

  /** The version that already holds this publication. Refuses a named version that holds another body. */
  find({ id, version, digest }: Omit<Publication, 'body'>): number | undefined {
    if (version === undefined) return readRecord<number>(this.#host.keyed.get(digestKey(digest)))
    const stored = this.#version(version)
    if (stored && stored.digest !== digest) throw versionTaken(id, version)
    return stored && version
  }

  /** The caller may reuse the answer for `READ_LEASE_MS`. */
  current(): number | undefined {
    this.#leases.grant()
    return this.#head()?.current
  }

  read(version: number): StoredDefinition | undefined {
    return this.#version(version)?.definition
  }

  async setCurrent(version: number): Promise<StoredDefinition | undefined> {
    const head = this.#head()
    const definition = this.read(version)
    if (!head || !definition) return undefined
    this.#host.transact(() => this.#moveHead(head, head.highest, version))
    await this.#settle()
    return definition
  }

  /** Oldest first. `next` is the first version that did not fit in `maxBytes`. */
  list({ from = 1, onlyCurrent = false, maxBytes = MAX_BATCH_BYTES }): {
    definitions: StoredDefinition[]
    bytes: number
    next?: number
  } {
    const current = this.#head()?.current
    const definitions: StoredDefinition[] = []
    let bytes = 0
    // A row at a time, since each may hold a megabyte.
    for (let cursor = onlyCurrent ? current : from; cursor !== undefined; ) {
      const [row] = this.#host.numbered.scan({ from: cursor, limit: 1 })
      if (!row) break
      const [version, text] = row
      const size = utf8Bytes(text)
      if (bytes + size > maxBytes) return { definitions, bytes, next: version }
      bytes += size
      definitions.push({ ...decodeRecord<Version>(text).definition, current: version === current })
      cursor = onlyCurrent ? undefined : version + 1
    }
    return { definitions, bytes }
  }

  #store({ project, id, body, digest, version: named }: Publication): { version: number; created: StoredDefinition } {
    const head = this.#head()
    const version = named ?? (head?.highest ?? 0) + 1
    if (version > MAX_VERSION) {
      throw new Refusal('conflict', `"${id}" has version ${MAX_VERSION}, the highest there can be. Name a free one.`)
    }
    const created_at = new Date(this.#platform.now()).toISOString()
    const definition: StoredDefinition = { project, id, version, kind: 'workflow', body, created_at }
    const sameBody = this.find({ project, id, digest }) ?? 0
    this.#host.numbered.put(version, encodeRecord({ digest, definition } satisfies Version))
    this.#host.keyed.put(digestKey(digest), encodeRecord(Math.max(sameBody, version)))
    const highest = Math.max(head?.highest ?? 0, version)
    this.#moveHead(head, highest, highest)
    return { version, created: definition }
  }

  #moveHead(head: Head | undefined, highest: number, current: number): void {
    if (head?.current === current && head.highest === highest) return
    // Routers never keep a miss, so a first version has no lease to outlast.
    const settlesAt = head ? this.#leases.lapseAt : 0
    this.#host.keyed.put(HEAD, encodeRecord({ highest, current, settlesAt } satisfies Head))
  }

  #settle(): Promise<void> {
    return this.#leases.outlast(this.#head()?.settlesAt ?? 0)
  }

  #head(): Head | undefined {
    return readRecord(this.#host.keyed.get(HEAD))
  }

  #version(version: number): Version | undefined {
    return readRecord(this.#host.numbered.get(version))
  }
}
