/**
 * Where an offer is stored, and which workers it is for. The key is `pool/definition[@priority]/[~fairness/]time/run/seq`,
 * so an offer with neither of the two has the key that every release gives it.
 */
import { DEFAULT_POOL, type LeaseTerms } from '../../wire/steps.ts'
import { sortable, under } from '../platform/rows.ts'
import type { Interest, OfferName, WorkKind } from './client.ts'

export interface KeyRange {
  from: string
  to: string
}

export const kindKeyOf = ({ pool, definitionId }: WorkKind): string =>
  `${encodeURIComponent(pool)}/${encodeURIComponent(definitionId)}`

export const lanePrefixOf = (name: OfferName): string =>
  `${kindKeyOf(name)}${name.priority ? `@${name.priority}` : ''}/`

/** The keys of a lane's offers with this fairness key. Those with none sort before all the others. */
export const flowRangeOf = (lanePrefix: string, fairness = ''): KeyRange =>
  fairness === '' ? { from: lanePrefix, to: `${lanePrefix}~` } : under(`${lanePrefix}~${fairness}/`)

export const keyOf = (name: OfferName): string =>
  `${flowRangeOf(lanePrefixOf(name), name.fairness).from}${sortable(name.at)}/${name.runId}/${name.seq}`

export function interestOf({ worker_id, pools, versions }: LeaseTerms, definitions: string[] | undefined): Interest {
  const newest = versions && Object.fromEntries(Object.entries(versions).map(([id, own]) => [id, Math.max(...own)]))
  return { workerId: worker_id, pools: pools?.length ? pools : [DEFAULT_POOL], definitions, newest }
}

export function covers(
  { pools, definitions, newest }: Interest,
  { pool, definitionId, version = 0 }: WorkKind & Pick<OfferName, 'version'>,
): boolean {
  if (version > (newest?.[definitionId] ?? Infinity)) return false
  return pools.includes(pool) && (definitions?.includes(definitionId) ?? true)
}
