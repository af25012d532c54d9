/**
 * The rows that 0.1.0 stored: one for each run, by project and age, with indexes by due time and by user. They are read
 * and deleted, and never written.
 */
import { fingerprint } from '../../../common/hash.ts'
import type { Run } from '../../../wire/runs.ts'
import type { Table } from '../../platform/ports.ts'
import { after, sortable, under, walk } from '../../platform/rows.ts'
import type { Filed, Retention, SweepWork } from '../calls.ts'
import { keyOfRun, positionOf } from '../queries.ts'
import { records } from '../records.ts'

const RUNS = 'run/'
const DUE = 'due/'
const ERASED = 'erased/'
const FORGET = 'forget/'
const FORGOTTEN_AT_ONCE = 10_000

/** With no `project`, the runs of all. */
export const runsOf = (project?: string): string => (project === undefined ? RUNS : `${RUNS}${project}/`)
export const runsOfUser = (project: string, userId: string): string => `user/${fingerprint(project, userId)}/`
export const rowKeyOf = (run: Run): string => runsOf(run.project) + positionOf(keyOfRun(run))

export function firstRows(table: Table<string>, limit: number): Filed[] {
  return table.scan({ ...under(RUNS), limit }).map(([, text]) => records.decode(text))
}

export function removeRow(table: Table<string>, rowKey: string): void {
  const filed = records.read<Filed>(table.get(rowKey))
  if (!filed) return
  const { project, correlation, run_id } = filed.run
  table.delete(rowKey)
  if (filed.dueAt !== null) table.delete(`${DUE}${sortable(filed.dueAt)}/${run_id}`)
  if (correlation.user_id !== undefined)
    table.delete(runsOfUser(project, correlation.user_id) + positionOf(keyOfRun(filed.run)))
}

/** A tombstone does not name its project, so it cannot be copied. It stays here until it is forgotten. */
export function wasErased(table: Table<string>, run: Run): boolean {
  return records.read<number>(table.get(ERASED + run.run_id)) === Date.parse(run.created_at)
}

export function forgetTombstones(table: Table<string>, now: number): void {
  for (const [key, text] of table.scan({ from: FORGET, to: FORGET + sortable(now), limit: FORGOTTEN_AT_ONCE })) {
    table.delete(key)
    table.delete(ERASED + records.decode<string>(text))
  }
}

export function overdueRuns(
  table: Table<string>,
  now: number,
  from: string | undefined,
  limit: number,
): Pick<SweepWork, 'overdue' | 'overdueAfter'> {
  const rows = table.scan({ from: from ?? DUE, to: DUE + sortable(now + 1), limit })
  const last = rows[limit - 1]?.[0]
  return {
    overdue: rows.map(([key, text]) => ({ runId: key.slice(key.lastIndexOf('/') + 1), rowKey: records.decode(text) })),
    overdueAfter: last && after(last),
  }
}

/** The roots of trees that ended longer ago than their project keeps them. */
export function expiredRoots(
  table: Table<string>,
  now: number,
  retention: Retention,
  defaultMs: number | undefined,
  limit: number,
): string[] {
  const settings = new Map(retention)
  const expired: string[] = []
  for (const project of projectsIn(table)) {
    const cutoff = now - (settings.get(project) ?? defaultMs ?? Infinity)
    const from = runsOf(project)
    const endedRoots = { from, to: from + sortable(cutoff + 1), containing: ['"depth":0,', '"ended_at"'] }
    for (const [, text] of walk(table, endedRoots)) {
      const { run } = records.decode<Filed>(text)
      if (Date.parse(run.ended_at ?? '') <= cutoff && expired.push(run.run_id) === limit) return expired
    }
  }
  return expired
}

export function* projectsIn(table: Table<string>): Generator<string> {
  for (let range = under(RUNS); ; ) {
    const project = table.scan({ ...range, limit: 1 })[0]?.[0].split('/')[1]
    if (project === undefined) return
    yield project
    range = { ...range, from: under(runsOf(project)).to }
  }
}
