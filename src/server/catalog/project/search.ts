/**
 * Lists. A page is a merge of groups, and reads its own rows and about one more for each group. With a label in its
 * filter, it reads its own rows and the pages of the label index that it passes. Filters that neither serves are looked
 * for in the blocks that may hold a match.
 */
import type { Host } from '../../platform/ports.ts'
import type { Found, Query } from '../calls.ts'
import { filterOf, isOldestFirst, MAX_ROWS_EXAMINED, overlapOf, spanOf, statusesOf } from '../queries.ts'
import { tokensWanted, usesDigests } from './block-digest.ts'
import { type Blocks, spanOfBlock } from './blocks.ts'
import { definitionsOf, type Groups, userHash } from './groups.ts'
import type { LabelIndex } from './label-index.ts'
import { hasLabels } from './labels.ts'
import { columnsOf, mergeRanges, type Range } from './range-reader.ts'
import { firstPositionAt, lastPositionAt } from './slots.ts'

/** Most users have fewer runs than this, and then their own index is the quicker way. */
const FEW_RUNS = 20
/** The work of reading one row by its key, or a block's digest, in rows that a scan examines. */
const LOOKUP_IN_ROWS = 10

export interface Indexes {
  groups: Groups
  blocks: Blocks
  /** Unset while it is being built. */
  labels?: LabelIndex
}

export function findRuns(host: Host, indexes: Indexes, query: Query): Found {
  const { groups, labels } = indexes
  const byLabels = labels && hasLabels(query) && tokensWanted(query).length === 0
  const hasFew = (): boolean => query.user_id !== undefined && groups.countOfUser(query.user_id, FEW_RUNS) < FEW_RUNS
  if (query.namedRun || !(byLabels || usesDigests(query)) || hasFew())
    return mergeRanges(host, rangesOf(groups, query), query, spanOf(query)).found
  return byLabels ? findByLabels(host, labels, query) : findInBlocks(host, indexes, query)
}

function findByLabels(host: Host, labels: LabelIndex, query: Query): Found {
  const { matches } = filterOf(query)
  const rows: Found['rows'] = []
  const entries = labels.search(query)
  for (let next = entries.next(), examined = 0; ; next = entries.next()) {
    if (next.done) return { rows, reached: next.value }
    const { position, status, definitionId } = next.value
    const [row] = host.sql<{ exact: number; summary: string }>(
      'SELECT exact, summary FROM runs WHERE status = ? AND definition_id = ? AND created_at = ? AND run_id = ?',
      ...[status, definitionId, ...columnsOf(position)],
    )
    const found = row && { position, exact: row.exact === 1, run: JSON.parse(row.summary) }
    if (found && matches(found)) rows.push(found)
    else examined += LOOKUP_IN_ROWS
    if (rows.length === query.limit || examined >= MAX_ROWS_EXAMINED) return { rows, reached: position }
  }
}

function findInBlocks(host: Host, { groups, blocks }: Indexes, query: Query): Found {
  const span = spanOf(query)
  const wanted = definitionsOf(query)
  const rows: Found['rows'] = []
  let examined = 0
  for (const block of blocks.search(query)) {
    if (examined >= MAX_ROWS_EXAMINED)
      return { rows, reached: isOldestFirst(query) ? lastPositionAt(block.slot - 1) : firstPositionAt(block.until) }
    examined += LOOKUP_IN_ROWS
    const definitions = block.definitions?.filter((id) => wanted?.includes(id) ?? true) ?? query.definitions
    if (definitions?.length === 0) continue
    const part = { ...query, definitions, limit: query.limit - rows.length }
    const merged = mergeRanges(host, rangesOf(groups, part), part, overlapOf(span, spanOfBlock(block)))
    rows.push(...merged.found.rows)
    if (merged.found.reached !== undefined) return { rows, reached: merged.found.reached }
    if (query.waiting_on && merged.found.rows.length === 0) blocks.forgetOldWaits(block)
    examined += merged.examined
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
