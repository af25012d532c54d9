/** A row for each run, by project and age. Runs that have not ended are indexed by due time, and those with a user by it. */
import { fingerprint } from '../../common/hash.ts'
import { TOMBSTONE_MS } from '../../common/limits.ts'
import type { Run } from '../../wire/runs.ts'
import type { Table } from '../platform/ports.ts'
import { decodeRecord, encodeRecord, readRecord } from '../platform/record.ts'
import { after, sortable, under } from '../platform/rows.ts'

export const RUNS = 'run/'
const DUE = 'due/'
const ERASED = 'erased/'
const FORGET = 'forget/'
const FORGOTTEN_AT_ONCE = 10_000

export interface Filed {
  run: Run
  revision: number
  dueAt: number | null
  exact: boolean
}

export interface Summary extends Filed {
  urgent?: boolean
  erases?: boolean
}

export interface Overdue {
  overdue: { runId: string; rowKey: string }[]
  /** Set if more runs are overdue. */
  overdueAfter?: string
}

export const runsOf = (project: string): string => `${RUNS}${project}/`
export const runsOfUser = (project: string, userId: string): string => `user/${fingerprint(project, userId)}/`
const positionOf = (run: Run): string => `${sortable(Date.parse(run.created_at))}/${run.run_id}`
const rowKeyOf = (run: Run): string => runsOf(run.project) + positionOf(run)
const userKeyOf = (run: Run): string | undefined =>
  run.correlation.user_id === undefined ? undefined : runsOfUser(run.project, run.correlation.user_id) + positionOf(run)
const dueKeyOf = ({ dueAt, run }: Filed): string => `${DUE}${sortable(dueAt ?? 0)}/${run.run_id}`

export function storeSummary(
  table: Table<string>,
  { run, revision, dueAt, exact, erases }: Summary,
  now: number,
): void {
  const rowKey = rowKeyOf(run)
  if (erases) {
    removeSummary(table, rowKey)
    table.put(ERASED + run.run_id, encodeRecord(Date.parse(run.created_at)))
    table.put(`${FORGET}${sortable(now + TOMBSTONE_MS)}/${run.run_id}`, encodeRecord(run.run_id))
    return
  }
  const before = readRecord<Filed>(table.get(rowKey))
  const wasErased = (): boolean => readRecord<number>(table.get(ERASED + run.run_id)) === Date.parse(run.created_at)
  if (before ? before.revision >= revision : wasErased()) return
  const filed = { run, revision, dueAt, exact }
  table.put(rowKey, encodeRecord(filed))
  const userKey = before ? undefined : userKeyOf(run)
  if (userKey) table.put(userKey, encodeRecord(rowKey))
  if ((before?.dueAt ?? null) === dueAt) return
  if (before && before.dueAt !== null) table.delete(dueKeyOf(before))
  if (dueAt !== null) table.put(dueKeyOf(filed), encodeRecord(rowKey))
}

export function removeSummary(table: Table<string>, rowKey: string): void {
  const filed = readRecord<Filed>(table.get(rowKey))
  if (!filed) return
  for (const key of [rowKey, dueKeyOf(filed), userKeyOf(filed.run)]) if (key) table.delete(key)
}

export function overdueRuns(table: Table<string>, now: number, from: string | undefined, limit: number): Overdue {
  const rows = table.scan({ from: from ?? DUE, to: DUE + sortable(now + 1), limit })
  const last = rows[limit - 1]?.[0]
  return {
    overdue: rows.map(([key, text]) => ({ runId: key.slice(key.lastIndexOf('/') + 1), rowKey: decodeRecord(text) })),
    overdueAfter: last && after(last),
  }
}

/** When the oldest live tree began, or earlier. A retry counts from the first of its line, which no row says. */
export function oldestLive(table: Table<string>, project: string | undefined): number | undefined {
  const first = (...containing: string[]): Filed | undefined =>
    readRecord(table.scan({ ...under(project === undefined ? RUNS : runsOf(project)), containing, limit: 1 })[0]?.[1])
  const live = '"status":"running"'
  const oldest = first(live)
  if (!oldest) return undefined
  return project === undefined || first(live, '"retry_of"') ? 0 : Date.parse(oldest.run.created_at)
}

export function forgetTombstones(table: Table<string>, now: number): void {
  for (const [key, text] of table.scan({ from: FORGET, to: FORGET + sortable(now), limit: FORGOTTEN_AT_ONCE })) {
    table.delete(key)
    table.delete(ERASED + decodeRecord<string>(text))
  }
}
