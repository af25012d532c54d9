/** What the sweep reads in a ProjectCatalog. Each answer comes from the start of an index. */
import { END_OF_TIME } from '../../../common/time.ts'
import type { Host } from '../../platform/ports.ts'
import type { DueRun, Mark, NextVisit } from '../calls.ts'
import { erasedRoots, firstForgottenAt } from './tombstones.ts'

const OVERDUE = { column: 'due_at', rows: 'runs INDEXED BY by_due WHERE due_at IS NOT NULL' }
const ENDED_ROOTS = {
  column: 'ended_at',
  rows: 'runs INDEXED BY roots_by_end WHERE ended_at IS NOT NULL AND root_group IS NULL',
}

/** Oldest first. */
const runsUpTo =
  ({ column, rows }: typeof OVERDUE) =>
  (host: Host, until: number, after: Mark | undefined, limit: number): DueRun[] =>
    host.sql<DueRun>(
      `SELECT ${column} AS at, run_id AS runId, definition_id AS definitionId, created_at AS createdAt
       FROM ${rows} AND (${column}, run_id) > (?, ?) AND ${column} <= ? ORDER BY ${column}, run_id LIMIT ?`,
      after?.at ?? -1,
      after?.runId ?? '',
      until,
      limit,
    )

export const overdueRuns = runsUpTo(OVERDUE)
export const endedRoots = runsUpTo(ENDED_ROOTS)

export type VisitTimes = Omit<NextVisit, 'sequence'>

/** `null` is never. */
export const earlier = (a: number | null, b: number | null): number | null => (a === null || (b ?? a) < a ? b : a)

export function visitTimes(host: Host, erasedAfter: Mark | undefined): VisitTimes {
  const first = ({ column, rows }: typeof OVERDUE): number | null =>
    host.sql<{ at: number }>(`SELECT ${column} AS at FROM ${rows} ORDER BY ${column} LIMIT 1`)[0]?.at ?? null
  const [unchecked] = erasedRoots(host, END_OF_TIME, erasedAfter, 1)
  return {
    dueAt: [first(OVERDUE), firstForgottenAt(host), unchecked?.at ?? null].reduce(earlier),
    endedAt: first(ENDED_ROOTS),
  }
}
