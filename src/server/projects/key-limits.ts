/** What a key that is limited to named definitions or pools may ask for. Runs check their own visibility. */
import { type ErrorBody, Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { clip } from '../../common/json.ts'
import { isRendered } from '../../definition/rendered-fields.ts'
import { nodesOf } from '../../definition/tree.ts'
import type { DefinitionDocument } from '../../definition/types.ts'
import type { KeyLimits } from '../../wire/operations.ts'
import type { ClaimRequest } from '../../wire/steps.ts'
import { isPublished, listDefinitions } from '../definitions/client.ts'
import type { Caller } from '../platform/caller.ts'

const KINDS = ['definitions', 'pools'] as const

type Kind = (typeof KINDS)[number]

export const isLimited = (limits: KeyLimits): boolean => KINDS.some((kind) => limits[kind])

export const allows = (limits: KeyLimits, kind: Kind, name: string): boolean => limits[kind]?.includes(name) ?? true

/** Whether `inner` allows nothing that `outer` does not. */
export function isWithin(inner: KeyLimits, outer: KeyLimits): boolean {
  return KINDS.every((kind) => inner[kind]?.every((name) => allows(outer, kind, name)) ?? !outer[kind])
}

function beyondLimit(limits: KeyLimits, kind: Kind, consequence: string, field?: string): Refusal {
  const names = clip(JSON.stringify(limits[kind]), 500)
  return new Refusal('forbidden', `This key is limited to the ${kind} ${names}, so ${consequence}.`, { field })
}

/** The refusal is the same whether or not such a definition or pool exists. */
export function checkAllowed(limits: KeyLimits, kind: Kind, name: string | undefined, field: string): void {
  if (name !== undefined && !allows(limits, kind, name))
    throw beyondLimit(limits, kind, `it cannot use "${name}"`, field)
}

/** The lists that a request names, which must be within the key's, and the key's own where it names none. */
export function narrowLimits(own: KeyLimits, asked: KeyLimits): KeyLimits {
  for (const kind of KINDS) for (const name of asked[kind] ?? []) checkAllowed(own, kind, name, kind)
  return { definitions: asked.definitions ?? own.definitions, pools: asked.pools?.length ? asked.pools : own.pools }
}

export function narrowClaim(caller: Caller, claim: ClaimRequest): ClaimRequest {
  if (!isLimited(caller)) return claim
  // A repeat is given the first claim's leases, so it must not pass for a claim made under other limits.
  const request_id =
    claim.request_id && fingerprint(JSON.stringify([claim.request_id, caller.definitions, caller.pools]))
  return { ...claim, ...narrowLimits(caller, claim), request_id }
}

/** A version says which pool gets each step, so whoever chooses the version could send every step to their own. */
export function checkMayChooseVersion(limits: KeyLimits, id: string): void {
  checkAllowed(limits, 'definitions', id, 'definition_id')
  if (limits.pools) throw beyondLimit(limits, 'pools', `it cannot change the current version of "${id}"`)
}

/**
 * A limited key may always publish again what is stored, since every worker does that as it starts. Returns the
 * document to publish: a key that could not have stored the version does not change its description either.
 */
export async function allowedDocument(
  caller: Caller,
  project: string,
  document: DefinitionDocument,
): Promise<DefinitionDocument> {
  checkAllowed(caller, 'definitions', document.id, 'id')
  const child = childBeyondLimits(caller, document)
  if (child === undefined && !caller.pools) return document
  if (await isPublished(caller.platform, project, document)) return { ...document, description: undefined }
  const refused = `it cannot store a new version of "${document.id}"`
  const advice = 'Publish that with another key first'
  throw child === undefined
    ? beyondLimit(caller, 'pools', `${refused}. ${advice}`, 'body')
    : beyondLimit(caller, 'definitions', `${refused} that runs "${clip(child, 200)}". ${advice}`, 'body')
}

/** A parent starts its child and reads its output. A name that is rendered in the run could be any definition's. */
function childBeyondLimits(limits: KeyLimits, { body }: DefinitionDocument): string | undefined {
  if (!limits.definitions) return undefined
  return nodesOf(body)
    .flatMap((node) => (node.kind === 'subworkflow' ? [node.definition] : []))
    .find((name) => isRendered(name) || !allows(limits, 'definitions', name))
}

/** No stored definition names a child that a body starts from code, so a limited key must name it itself. */
export function refusalOfChild(limits: KeyLimits, name: string): ErrorBody | undefined {
  if (!isLimited(limits) || limits.definitions?.includes(name)) return undefined
  const consequence = `its steps cannot start "${clip(name, 200)}". Name that among the key's definitions`
  const { body } = beyondLimit(limits, limits.definitions ? 'definitions' : 'pools', consequence, 'step')
  // A worker takes `forbidden` to mean that its lease is lost.
  return { ...body, error: 'bad_request' }
}

/** `listDefinitions` without the definitions beyond the key's limits, which the cursor must not name either. */
export async function listAllowedDefinitions(
  caller: Caller,
  project: string,
  query: Parameters<typeof listDefinitions>[2],
): ReturnType<typeof listDefinitions> {
  checkAllowed(caller, 'definitions', query.id, 'id')
  const page = await listDefinitions(caller.platform, project, query)
  const definitions = page.definitions.filter(({ id }) => allows(caller, 'definitions', id))
  const nextId = page.cursor?.slice(page.cursor.indexOf('/') + 1)
  if (nextId === undefined || allows(caller, 'definitions', nextId)) return { ...page, definitions }
  // The index is in the order of the encoded ids.
  const order = (id: string): string => encodeURIComponent(id.toWellFormed())
  const [nextAllowed] = (caller.definitions ?? [])
    .filter((id) => order(id) > order(nextId))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1))
  return { definitions, cursor: nextAllowed && `1/${nextAllowed}` }
}
