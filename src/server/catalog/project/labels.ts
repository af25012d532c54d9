/** A label is a name and a value that a list can filter by. A run's line in the label index holds a short hash of each. */
import { fingerprint } from '../../../common/hash.ts'
import {
  CORRELATION_FIELDS,
  type CorrelationInput,
  RUN_STATUSES,
  type Run,
  type RunFilter,
} from '../../../wire/runs.ts'
import type { Query } from '../calls.ts'
import { keyOfRun, positionOf, statusesOf, wantsRoots } from '../queries.ts'
import { definitionsOf } from './groups.ts'

/** A false match only costs the read of a row. */
const HASH_CHARS = 8

type Labels = CorrelationInput & Pick<RunFilter, 'tags' | 'version' | 'root_only'>

/** `user_id` has an index of its own, and every run has a version, so these alone put no run in this one. */
export const hasLabels = (fields: Labels): boolean =>
  Object.keys(fields.tags ?? {}).length > 0 ||
  CORRELATION_FIELDS.some((name) => name !== 'user_id' && fields[name] !== undefined)

const hashOf = (name: string, value: string | undefined): string | undefined =>
  value === undefined ? undefined : fingerprint(name, value).slice(0, HASH_CHARS)

/** Those that are likely to be rare come first. A version and being a root are short enough to need no hash. */
function hashesOf(fields: Labels): string[] {
  const { tags = {}, version, root_only } = fields
  return [
    ...Object.entries(tags).map(([name, value]) => hashOf(`tag.${name}`, value)),
    ...CORRELATION_FIELDS.map((name) => hashOf(name, fields[name])),
    version !== undefined && `v${version}.`,
    root_only && 'root',
  ].flatMap((hash) => (hash ? `\t${hash}` : []))
}

export const hashesWanted = (query: Query): string[] => hashesOf({ ...query, root_only: wantsRoots(query) })

/** Unset for a run that is not in the index. */
export function lineOf(run: Run): string | undefined {
  const labels = { ...run.correlation, tags: run.tags, version: run.definition_version, root_only: run.depth === 0 }
  if (!hasLabels(labels)) return undefined
  return [positionOf(keyOfRun(run)), run.status, run.definition_id].join('\t') + hashesOf(labels).join('')
}

/** What the directory finds a page by: the statuses and the hashes of its lines. */
export function termsOf(lines: string[]): Set<string> {
  const terms = new Set<string>()
  for (const line of lines) {
    const [, status = '', , ...hashes] = line.split('\t')
    for (const term of [status, ...hashes]) terms.add(term)
  }
  return terms
}

/** A page with a match has a term from each of these lists. */
export function termsWanted(query: Query): string[][] {
  const statuses = statusesOf(query)
  const labels = hashesWanted(query).map((hash) => [hash.trimStart()])
  return statuses.length < RUN_STATUSES.length ? [...labels, statuses] : labels
}

export function positionIn(line: string): string {
  const end = line.indexOf('\t')
  return end < 0 ? line : line.slice(0, end)
}

/** Enough to read a run's row. */
export interface Entry {
  position: string
  status: string
  definitionId: string
}

/** Gives the entry of a line whose run may match the query. */
export function lineFilterOf(query: Query): (line: string) => Entry | undefined {
  const hashes = hashesWanted(query)
  const statuses: string[] = statusesOf(query)
  const definitions = definitionsOf(query)
  return (line) => {
    if (!hashes.every((hash) => line.includes(hash))) return undefined
    const [position = '', status = '', definitionId = ''] = line.split('\t', 3)
    const matches = statuses.includes(status) && (definitions?.includes(definitionId) ?? true)
    return matches ? { position, status, definitionId } : undefined
  }
}
