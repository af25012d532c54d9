/** Filtered lists. An index for each filter would be paid for by every run, so only `user_id` has one, for erasure's sake. */
import { CORRELATION_FIELDS, type Run, type RunFilter } from '../../wire/runs.ts'
import type { Table } from '../platform/ports.ts'
import { decodeRecord, readRecord } from '../platform/record.ts'
import { sortable } from '../platform/rows.ts'
import { type Filed, runsOf, runsOfUser } from './summaries.ts'

const ROWS_EXAMINED = 100_000
const USER_ROWS_EXAMINED = 5_000
const ROWS_READ_AT_ONCE = 1_000
const FILTERS = ['status', 'definition_id', 'run_id', 'root_run_id'] as const

export interface Query extends RunFilter {
  project: string
  rootsOnly?: boolean
  /** Only runs of one of these. */
  definitions?: string[]
  /** Only runs whose position is below this. */
  below?: string
  limit: number
}

export interface Found {
  /** Newest first. */
  rows: (Pick<Filed, 'run' | 'exact'> & { position: string })[]
  /** The search stopped at this position, with rows below it unread. */
  reached?: string
}

export function findRuns(table: Table<string>, query: Query): Found {
  const { project, user_id, definitions, limit } = query
  const prefix = user_id === undefined ? runsOf(project) : runsOfUser(project, user_id)
  const bounds = [query.below, query.created_before && sortable(Date.parse(query.created_before)), '~']
  const to = prefix + bounds.filter(Boolean).sort()[0]
  const from = prefix + (query.created_after ? sortable(Date.parse(query.created_after) + 1) : '')
  const { containing, mayMatch, matches } = sieveOf(query)
  const rows: Found['rows'] = []
  const collect = (key: string, text: string | undefined): void => {
    const filed = text && mayMatch(text) ? readRecord<Filed>(text) : undefined
    if (filed && matches(filed.run))
      rows.push({ run: filed.run, exact: filed.exact, position: key.slice(prefix.length) })
  }
  if (user_id !== undefined) {
    const index = table.scan({ from, to, reverse: true, limit: USER_ROWS_EXAMINED })
    for (const [key, rowKey] of index) {
      collect(key, table.get(decodeRecord(rowKey)))
      if (rows.length === limit) return { rows, reached: key.slice(prefix.length) }
    }
    return { rows, reached: index[USER_ROWS_EXAMINED - 1]?.[0].slice(prefix.length) }
  }
  const bound = { from, to, reverse: true, skip: ROWS_EXAMINED, limit: 1 }
  const edge = containing.length > 0 || definitions ? table.scan(bound)[0]?.[0] : undefined
  // SQLite cannot sift for one of several definitions, so most of what it gives may be passed over here.
  const atOnce = definitions ? ROWS_READ_AT_ONCE : limit
  for (let next: string | undefined = to; next !== undefined; ) {
    const sifted: [string, string][] = table.scan({
      from: edge ?? from,
      to: next,
      reverse: true,
      containing,
      limit: atOnce,
    })
    for (const [key, text] of sifted) {
      collect(key, text)
      if (rows.length === limit) return { rows, reached: key.slice(prefix.length) }
    }
    next = sifted[atOnce - 1]?.[0]
  }
  return { rows, reached: edge?.slice(prefix.length) }
}

/** SQLite and `mayMatch` sift rows by their text, which is quick; `matches` then makes sure. */
function sieveOf(query: Query): { containing: string[]; mayMatch(text: string): boolean; matches(run: Run): boolean } {
  const wanted: [name: string, value: unknown, read: (run: Run) => unknown][] = []
  for (const name of FILTERS) wanted.push([name, query[name], (run) => run[name]])
  for (const name of CORRELATION_FIELDS) wanted.push([name, query[name], (run) => run.correlation[name]])
  if (query.rootsOnly) wanted.push(['depth', 0, (run) => run.depth])
  const tests = wanted.filter(([, value]) => value !== undefined)
  const member = (name: string, value: unknown): string => `"${name}":${JSON.stringify(value)}`
  const anyOf = query.definitions?.map((id) => member('definition_id', id))
  return {
    containing: tests.map(([name, value]) => member(name, value)),
    mayMatch: (text) => anyOf?.some((part) => text.includes(part)) ?? true,
    matches: (run) =>
      tests.every(([, value, read]) => read(run) === value) && (query.definitions?.includes(run.definition_id) ?? true),
  }
}
