import type { Schedule } from '../../wire/operations.ts'
import { print, styled } from '../terminal.ts'
import { counted, instant, status } from './format.ts'
import { printTable } from './table.ts'

export function printSchedules(...schedules: Schedule[]): void {
  printTable(schedules, {
    SCHEDULE: (schedule) => schedule.id,
    DEFINITION: (schedule) => schedule.definition_id,
    CRON: ({ cron, time_zone = 'UTC' }) => `${cron} (${time_zone})`,
    STATUS: (schedule) => status(schedule.status),
    NEXT: ({ next }) => instant(next[0]),
    SKIPS: ({ skips }) => skips && String(skips.total),
    LAST: lastRunOf,
  })
  for (const schedule of schedules) {
    const trouble = troubleOf(schedule)
    if (trouble) print(styled('yellow', `${schedule.id} ${trouble}`))
  }
}

function lastRunOf({ last_outcome, last_run_id }: Schedule): string | undefined {
  return last_outcome ? `${last_outcome.status} ${last_outcome.run_id}` : last_run_id
}

export function troubleOf({ status, skips, failures, last_error, last_run_id }: Schedule): string | undefined {
  if (status === 'blocked' && skips) {
    return `has skipped ${counted(skips.in_a_row, 'tick')} since ${instant(skips.since)}: ${last_run_id} has not ended.`
  }
  if (last_error) return `could not start its run: ${last_error}`
  return failures && `has had ${counted(failures.in_a_row, 'failure')} in a row since ${instant(failures.since)}.`
}
