/** What a query means, wherever its rows are kept. */
import { CORRELATION_FIELDS, type Run } from '../../wire/runs.ts'
import { sortable } from '../platform/rows.ts'
import type { Found, Query, RunKey } from './calls.ts'

/** A search that has to scan stops after this many rows, and says where. */
export const MAX_ROWS_EXAMINED = 100_000

const FILTERS = ['status', 'definition_id', 'run_id', 'root_run_id'] as const

export function keyOfRun(run: Run): RunKey {
  return { definitionId: run.definition_id, createdAt: Date.parse(run.created_at), runId: run.run_id }
}

/** Sorts as lists do: by age, then by id. */
export const positionOf = ({ createdAt, runId }: Omit<RunKey, 'definitionId'>): string =>
  `${sortable(createdAt)}/${runId}`

/** The positions that a query covers: `from` is inclusive and `to` is not. */
export function rangeOf({ below, created_after, created_before }: Query): { from: string; to: string } {
  const firstAt = (createdAt: number): string => positionOf({ createdAt, runId: '' })
  const end = firstAt(created_before ? Date.parse(created_before) : 10 ** 15 - 1)
  return {
    from: firstAt(created_after ? Date.parse(created_after) + 1 : 0),
    to: below !== undefined && below < end ? below : end,
  }
}

export interface Filter {
  /** The JSON of every run that matches holds these, which SQLite can test quickly. */
  containing: string[]
  matches(run: Run): boolean
}

export function filterOf(query: Query): Filter {
  const wanted: [name: string, value: unknown, read: (run: Run) => unknown][] = []
  for (const name of FILTERS) wanted.push([name, query[name], (run) => run[name]])
  for (const name of CORRELATION_FIELDS) wanted.push([name, query[name], (run) => run.correlation[name]])
  if (query.rootsOnly) wanted.push(['depth', 0, (run) => run.depth])
  const tests = wanted.filter(([, value]) => value !== undefined)
  return {
    containing: tests.map(([name, value]) => `"${name}":${JSON.stringify(value)}`),
    matches: (run) =>
      tests.every(([, value, read]) => read(run) === value) && (query.definitions?.includes(run.definition_id) ?? true),
  }
}

/** One page from several answers to one query. Of a run that is in two of them, the later answer's row is kept. */
export function mergeFound(answers: Found[], limit: number): Found {
  // Below the highest point where a search stopped, rows may be missing.
  const complete = answers.reduce((highest, { reached = '' }) => (reached > highest ? reached : highest), '')
  const byPosition = new Map(answers.flatMap(({ rows }) => rows).map((row) => [row.position, row]))
  const merged = [...byPosition.values()].filter(({ position }) => position >= complete)
  const rows = merged.sort((a, b) => (a.position < b.position ? 1 : -1)).slice(0, limit)
  return { rows, reached: merged.length > rows.length ? rows.at(-1)?.position : complete || undefined }
}
