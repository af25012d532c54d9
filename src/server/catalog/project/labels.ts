/** A label is a name and a value that a list can filter by. A run's line in the label index holds a short hash of each. */
import { fingerprint } from '../../../common/hash.ts'
import { CORRELATION_FIELDS, type CorrelationInput, type Run } from '../../../wire/runs.ts'
import type { Query } from '../calls.ts'
import { keyOfRun, positionOf } from '../queries.ts'
import { definitionsOf } from './groups.ts'

/** A false match only costs the read of a row. */
const HASH_CHARS = 8

/** `user_id` has an index of its own, so by itself it puts no run in this one. */
export const hasLabels = (fields: CorrelationInput): boolean =>
  CORRELATION_FIELDS.some((name) => name !== 'user_id' && fields[name] !== undefined)

export const hashesOf = (fields: CorrelationInput): string[] =>
  CORRELATION_FIELDS.flatMap((name) => {
    const value = fields[name]
    return value === undefined ? [] : `\t${fingerprint(name, value).slice(0, HASH_CHARS)}`
  })

export const lineOf = (run: Run): string =>
  [positionOf(keyOfRun(run)), run.status, run.definition_id].join('\t') + hashesOf(run.correlation).join('')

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
  const hashes = hashesOf(query)
  const definitions = definitionsOf(query)
  return (line) => {
    if (!hashes.every((hash) => line.includes(hash))) return undefined
    const [position = '', status = '', definitionId = ''] = line.split('\t', 3)
    const matches = status === (query.status ?? status) && (definitions?.includes(definitionId) ?? true)
    return matches ? { position, status, definitionId } : undefined
  }
}
