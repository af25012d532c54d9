/**
 * Lists. The table keeps the runs of each status and definition together, in order of age, so a page is a merge of
 * such ranges, or of a range of an index. It reads its own rows and about one more for each range.
 */
import TinyQueue from 'tinyqueue'
import type { Host } from '../../platform/ports.ts'
import type { Found, Query, RunKey } from '../calls.ts'
import { filterOf, MAX_ROWS_EXAMINED, positionOf, rangeOf } from '../queries.ts'
import { type Range, RangeReader } from './range-reader.ts'
import { STATUSES, userHash } from './tables.ts'

export function findRuns(host: Host, query: Query): Found {
  const { from, to } = rangeOf(query)
  const filter = filterOf(query)
  const readers = rangesOf(host, query).map((range) => new RangeReader(host, range, filter, from, to))
  const queue = new TinyQueue(readers, (a, b) => (a.next < b.next ? 1 : -1))
  const rows: Found['rows'] = []
  for (let examined = 0, reader = queue.pop(); reader; reader = queue.pop()) {
    const row = reader.take()
    if (row && rows.push(row) === query.limit) return { rows, reached: row.position }
    if (!row) {
      if (reader.hasEnded) continue
      if (examined >= MAX_ROWS_EXAMINED && reader.hasRead) return { rows, reached: reader.next }
      examined += reader.read()
    }
    queue.push(reader)
  }
  return { rows }
}

/** The narrowest ranges that hold every match. No run is in two of them. */
function rangesOf(host: Host, query: Query): Range[] {
  const { namedRun, root_run_id, user_id } = query
  const statuses = query.status === undefined ? STATUSES : [query.status]
  if (namedRun) {
    const own = statuses.map((status) => ({
      rows: 'runs WHERE status = ? AND definition_id = ? AND created_at = ? AND run_id = ?',
      values: [status, namedRun.definitionId, namedRun.createdAt, namedRun.runId],
    }))
    if (query.run_id !== undefined || root_run_id === undefined) return own
    return [...own, { rows: 'runs INDEXED BY by_root WHERE root_run_id = ?', values: [root_run_id] }]
  }
  if (user_id !== undefined)
    return [{ rows: 'runs INDEXED BY by_user WHERE user_hash = ?', values: [userHash(user_id)] }]
  const definitions = query.definition_id === undefined ? query.definitions : [query.definition_id]
  return statuses.flatMap((status) =>
    definitions
      ? [...new Set(definitions)].map((id) => groupOf(status, id))
      : firstOfEachDefinition(host, status, 'newest').map((key) => groupOf(status, key.definitionId, positionOf(key))),
  )
}

function groupOf(status: string, definitionId: string, newest?: string): Range {
  return { rows: 'runs WHERE status = ? AND definition_id = ?', values: [status, definitionId], newest }
}

/** Jumps from one definition to the next, reading one row of each. */
function firstOfEachDefinition(host: Host, status: string, first: 'newest' | 'oldest'): RunKey[] {
  // Definition ids are ASCII.
  const [beyond, order, start] = first === 'newest' ? ['<', 'DESC', '\x7f'] : ['>', 'ASC', '']
  const query = `SELECT definition_id AS definitionId, created_at AS createdAt, run_id AS runId FROM runs
    WHERE status = ? AND definition_id ${beyond} ?
    ORDER BY definition_id ${order}, created_at ${order}, run_id ${order} LIMIT 1`
  const keys: RunKey[] = []
  for (;;) {
    const [key] = host.sql<RunKey>(query, status, keys.at(-1)?.definitionId ?? start)
    if (!key) return keys
    keys.push(key)
  }
}

/** When the oldest live tree began, or earlier. A retry counts from the first of its line, which no row says. */
export function oldestLive(host: Host): number | undefined {
  const retries = host.sql("SELECT 1 FROM runs INDEXED BY live_retries WHERE is_retry AND status = 'running' LIMIT 1")
  if (retries.length > 0) return 0
  return firstOfEachDefinition(host, 'running', 'oldest').sort((a, b) => a.createdAt - b.createdAt)[0]?.createdAt
}
