/** Filtered lists. An index for each filter would be paid for by every run, so a search reads rows in order instead. */
import { CORRELATION_FIELDS, type Run, type RunFilter } from '../../../protocol/runs.ts'
import type { Table } from '../../platform.ts'
import { decodeRecord } from '../record.ts'
import { sortable } from '../rows.ts'
import { type Filed, runsOf } from './summaries.ts'

const ROWS_EXAMINED = 100_000
const FILTERS = ['status', 'definition_id', 'run_id', 'root_run_id'] as const

export interface Query extends RunFilter {
  project: string
  rootsOnly?: boolean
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
  const prefix = runsOf(query.project)
  const bounds = [query.below, query.created_before && sortable(Date.parse(query.created_before)), '~']
  const to = prefix + bounds.filter(Boolean).sort()[0]
  const oldest = prefix + (query.created_after ? sortable(Date.parse(query.created_after) + 1) : '')
  const { containing, matches } = sieveOf(query)
  const bound = { from: oldest, to, reverse: true, skip: ROWS_EXAMINED, limit: 1 }
  const edge = containing.length > 0 ? table.scan(bound)[0]?.[0] : undefined
  const rows = table.scan({ from: edge ?? oldest, to, reverse: true, containing, limit: query.limit })
  return {
    rows: rows.flatMap(([key, text]) => {
      const { run, exact } = decodeRecord<Filed>(text)
      return matches(run) ? [{ run, exact, position: key.slice(prefix.length) }] : []
    }),
    reached: (rows[query.limit - 1]?.[0] ?? edge)?.slice(prefix.length),
  }
}

/** SQLite sifts rows by their text, which is quick; `matches` then makes sure. */
function sieveOf(query: Query): { containing: string[]; matches(run: Run): boolean } {
  const wanted: [name: string, value: unknown, read: (run: Run) => unknown][] = []
  for (const name of FILTERS) wanted.push([name, query[name], (run) => run[name]])
  for (const name of CORRELATION_FIELDS) wanted.push([name, query[name], (run) => run.correlation[name]])
  if (query.rootsOnly) wanted.push(['depth', 0, (run) => run.depth])
  const tests = wanted.filter(([, value]) => value !== undefined)
  return {
    containing: tests.map(([name, value]) => `"${name}":${JSON.stringify(value)}`),
    matches: (run) => tests.every(([, value, read]) => read(run) === value),
  }
}
