/**
 * Lists. A page is a merge of groups, and reads its own rows and about one more for each group. With a label in its
 * filter, it reads its own rows and the pages of the label index that it passes.
 */
import TinyQueue from 'tinyqueue'
import type { Host } from '../../platform/ports.ts'
import type { Found, Query } from '../calls.ts'
import { filterOf, MAX_ROWS_EXAMINED, rangeOf } from '../queries.ts'
import { type Groups, statusesOf, userHash } from './groups.ts'
import type { LabelIndex } from './label-index.ts'
import { hasLabels } from './labels.ts'
import { columnsOf, type Range, RangeReader } from './range-reader.ts'

/** Most users have fewer runs than this, and then their own index is the quicker way. */
const FEW_RUNS = 20

/** `labels` is unset while that index is being built. */
export function findRuns(host: Host, groups: Groups, labels: LabelIndex | undefined, query: Query): Found {
  if (!labels || !hasLabels(query) || query.namedRun) return merge(host, groups, query)
  const hasFew = query.user_id !== undefined && groups.countOfUser(query.user_id, FEW_RUNS) < FEW_RUNS
  return hasFew ? merge(host, groups, query) : findByLabels(host, labels, query)
}

function findByLabels(host: Host, labels: LabelIndex, query: Query): Found {
  const { matches } = filterOf(query)
  const rows: Found['rows'] = []
  const entries = labels.search(query)
  for (let next = entries.next(); ; next = entries.next()) {
    if (next.done) return { rows, reached: next.value }
    const { position, status, definitionId } = next.value
    const [row] = host.sql<{ exact: number; summary: string }>(
      'SELECT exact, summary FROM runs WHERE status = ? AND definition_id = ? AND created_at = ? AND run_id = ?',
      ...[status, definitionId, ...columnsOf(position)],
    )
    const found = row && { position, exact: row.exact === 1, run: JSON.parse(row.summary) }
    if (found && matches(found.run) && rows.push(found) === query.limit) return { rows, reached: position }
  }
}

function merge(host: Host, groups: Groups, query: Query): Found {
  const { from, to } = rangeOf(query)
  const filter = filterOf(query)
  const readers = rangesOf(groups, query).map((range) => new RangeReader(host, range, filter, from, to))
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
function rangesOf(groups: Groups, query: Query): Range[] {
  const { namedRun, root_run_id, user_id } = query
  if (!namedRun) return user_id === undefined ? groups.inTable(query) : groups.inIndex('user', userHash(user_id), query)
  const own = statusesOf(query).map((status) => ({
    rows: 'runs WHERE status = ? AND definition_id = ? AND created_at = ? AND run_id = ?',
    values: [status, namedRun.definitionId, namedRun.createdAt, namedRun.runId],
  }))
  if (query.run_id !== undefined || root_run_id === undefined) return own
  return [...own, ...groups.inIndex('root', root_run_id, query)]
}

/** When the oldest live tree began, or earlier. A retry counts from the first of its line, which no row says. */
export function oldestLive(host: Host, groups: Groups): number | undefined {
  const retries = host.sql("SELECT 1 FROM runs INDEXED BY live_retries WHERE is_retry AND status = 'running' LIMIT 1")
  if (retries.length > 0) return 0
  return groups.firstOfEach('running', 'oldest').sort((a, b) => a.createdAt - b.createdAt)[0]?.createdAt
}
