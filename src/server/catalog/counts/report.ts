/** What one ProjectCatalog knows of each definition: its stored counts, its tail and its overdue runs. */
import type { Run } from '../../../wire/runs.ts'
import { RUN_STATUSES } from '../../../wire/runs.ts'
import type { Host } from '../../platform/ports.ts'
import type { RunKey } from '../calls.ts'
import type { Groups } from '../project/groups.ts'
import type { Period } from './buckets.ts'
import type { CountsReport, CountsRequest, DefinitionCounts, PeriodCounts } from './calls.ts'
import { ROWS_AT_ONCE, shortenTail } from './counter.ts'
import { addTotals, Counts } from './counts.ts'
import { commonest, findExample } from './errors.ts'
import { definitionsWithCounts, StoredCounts } from './stored-counts.ts'
import { addSums, addTally, emptyTally, noSums } from './tally.ts'

/** How much of the tails one call or alarm stores. */
const ROWS_PER_TURN = 10 * ROWS_AT_ONCE
const MAX_OVERDUE = 1_000
const EXAMPLES = 10

export function reportCounts(host: Host, groups: Groups, request: CountsRequest, now: number): CountsReport {
  const { definitions, period } = request
  const overdue = overdueRuns(host, now)
  const report: CountsReport = { definitions: [], isPartial: false }
  let rowsLeft = ROWS_PER_TURN
  for (const id of definitionIds(host, groups).filter((id) => definitions?.includes(id) ?? true)) {
    const stored = new StoredCounts(host, id, now)
    let tail: Run[] | undefined
    while (!tail && rowsLeft > 0) {
      const { rest, taken } = shortenTail(host, stored, now)
      tail = rest
      rowsLeft -= taken
    }
    report.isPartial ||= !tail
    const ofTail = new Counts(tail ?? [])
    const counts: DefinitionCounts = {
      id,
      firstAt: stored.head.firstAt,
      totals: addTotals(ofTail.totals, stored.head.totals),
      overdue: overdue.filter(({ definitionId }) => definitionId === id).map(({ runId }) => runId),
      period: period && countPeriod(host, stored, ofTail, period),
    }
    report.definitions.push(counts)
  }
  return report
}

function definitionIds(host: Host, groups: Groups): string[] {
  const withRows = RUN_STATUSES.flatMap((status) => groups.firstOfEach(status, 'newest').map((key) => key.definitionId))
  return [...new Set([...definitionsWithCounts(host), ...withRows])]
}

/** Oldest first. An ended run may be due as well, while it has a message to deliver. */
function overdueRuns(host: Host, now: number): RunKey[] {
  const query = `SELECT status, definition_id AS definitionId, run_id AS runId FROM runs INDEXED BY by_due
    WHERE due_at IS NOT NULL AND due_at <= ? ORDER BY due_at LIMIT ${MAX_OVERDUE}`
  return host.sql<RunKey & Pick<Run, 'status'>>(query, now).filter(({ status }) => status === 'running')
}

function countPeriod(host: Host, stored: StoredCounts, ofTail: Counts, period: Period): PeriodCounts {
  const { since, until, intervalMs } = period
  const counts: PeriodCounts = { ended: emptyTally(), trend: {}, examples: {} }
  for (const [start, tally] of [...stored.buckets(since, until), ...ofTail.buckets]) {
    if (start < since || start >= until) continue
    const point = Math.floor((start - since) / intervalMs)
    addTally(counts.ended, tally)
    counts.trend[point] = addSums(counts.trend[point] ?? noSums(), tally)
  }
  counts.ended.errors = Object.fromEntries(commonest(counts.ended.errors))
  for (const [kind, error] of commonest(counts.ended.errors, EXAMPLES))
    counts.examples[kind] = findExample(host, stored.definitionId, kind, error)
  return counts
}
