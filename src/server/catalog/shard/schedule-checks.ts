import { fingerprint } from '../../../common/hash.ts'
import type { Table } from '../../platform/ports.ts'
import { sortable } from '../../platform/rows.ts'
import { CHECKS_AT_ONCE, type CheckPlan, type ScheduleCheck } from '../calls.ts'
import { records } from '../records.ts'

const CHECKS = 'schedule/'

/** Checks for the same time share a row, so a schedule that is put again and again still ends up with one. */
const keyOf = ({ project, id, at }: ScheduleCheck): string => `${CHECKS}${sortable(at)}/${fingerprint(project, id)}`

export function planChecks(table: Table<string>, { done = [], next }: CheckPlan): void {
  for (const check of done) table.delete(keyOf(check))
  for (const check of next) table.put(keyOf(check), records.encode(check))
}

export function dueChecks(table: Table<string>, now: number): ScheduleCheck[] {
  return table
    .scan({ from: CHECKS, to: CHECKS + sortable(now + 1), limit: CHECKS_AT_ONCE })
    .map(([, text]) => records.decode(text))
}
