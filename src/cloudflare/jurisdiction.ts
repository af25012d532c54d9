/**
 * The same name is another object in each jurisdiction, so under a changed setting a deployment would look empty, and
 * repeat what its idempotency keys had prevented. The first write therefore fixes the jurisdiction, and no other is served.
 */
import { Refusal } from '../common/errors.ts'
import { versionRecords } from '../server/definitions/format.ts'
import { deploymentOf } from '../server/deployment/client.ts'
import { type Platform, type Purpose, perIsolate } from '../server/platform/ports.ts'
import { allShards } from '../server/platform/shards.ts'
import { describeJurisdictionChange } from '../wire/deployment.ts'
import type { StoredDefinition } from '../wire/runs.ts'
import { type Bindings, noSuchClass } from './bindings.ts'
import { DEPLOYED_KINDS } from './names.ts'

const NONE = 'none'
const KV_KEY = 'jurisdiction'
/** How long a read goes by the answer that there is no data yet. A write always asks. */
const EMPTY_FOR_MS = 30_000
/** The first release's copies of definitions, whose keys are not set apart by deployment. */
const OLDER_COPIES = { prefix: 'definition/', limit: 20 }

const knownTo = perIsolate((): { fixed?: string; emptyUntil?: number } => ({}))

export async function checkJurisdiction(platform: Platform, bindings: Bindings, purpose: Purpose): Promise<void> {
  const wanted = bindings.placement.jurisdiction
  const known = knownTo(platform)
  if (!known.fixed && (purpose === 'write' || platform.now() >= (known.emptyUntil ?? 0))) {
    const missing = DEPLOYED_KINDS.find((className) => !bindings.has(className))
    if (missing) throw noSuchClass(missing)
    const fixed = await readFixed(platform, bindings, purpose)
    if (fixed) known.fixed = fixed
    else known.emptyUntil = platform.now() + EMPTY_FOR_MS
  }
  if (!known.fixed || known.fixed === (wanted ?? NONE)) return
  throw new Refusal('unavailable', describeJurisdictionChange(known.fixed === NONE ? undefined : known.fixed, wanted))
}

/** It never changes, so a copy in KV spares each new isolate a call to the one object that has it. */
async function readFixed(platform: Platform, bindings: Bindings, purpose: Purpose): Promise<string | undefined> {
  const documents = bindings.documents({})
  const copy = await documents.get(KV_KEY).catch(platform.logFault)
  if (copy) return copy
  const wanted = bindings.placement.jurisdiction
  const deployment = deploymentOf(platform)
  let state = await deployment.read()
  if (state.since === undefined)
    state = await deployment.record({ jurisdiction: (await hasOlderData(platform, bindings)) ? NONE : undefined })
  if (!state.jurisdiction && purpose === 'write') state = await deployment.record({ jurisdiction: wanted ?? NONE })
  if (state.jurisdiction) platform.background(documents.put(KV_KEY, state.jurisdiction))
  return state.jurisdiction
}

/** Whether a release that kept no record has stored anything. Objects cannot be listed, so it asks those that index the rest. */
async function hasOlderData(platform: Platform, bindings: Bindings): Promise<boolean> {
  const { location, jurisdiction } = bindings.placement
  const hasRows = (kind: 'Catalog' | 'Project', name: string): Promise<boolean> =>
    bindings.object(kind, name, { location }).hasRows()
  try {
    if (await hasRows('Project', 'default')) return true
    for (const shard of allShards(platform)) if (await hasRows('Catalog', `${shard}/0`)) return true
    for (const project of await projectsInKv(bindings)) if (await hasRows('Project', project)) return true
    return false
  } catch (error) {
    // An object that still runs the older code cannot say. With no jurisdiction set, a wrong guess hides nothing.
    if (!jurisdiction) return true
    platform.logFault(error)
    throw new Refusal(
      'unavailable',
      "It is not yet known whether STEPWARD_JURISDICTION would hide earlier data. If this lasts, the Worker's logs say why.",
    )
  }
}

/** These may be another deployment's, so they only say where to look. */
async function projectsInKv({ kv }: Bindings): Promise<Set<string>> {
  const projects = new Set<string>()
  if (!kv) return projects
  for (const { name } of (await kv.list(OLDER_COPIES)).keys) {
    const copy = versionRecords.read<StoredDefinition>(await kv.get(name))
    if (copy) projects.add(copy.project)
  }
  return projects
}
