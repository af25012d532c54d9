import { clip } from '../../common/json.ts'
import type { Schedule } from '../../wire/operations.ts'
import { backlogIn, type DefinitionOverview, failedIn, type Overview } from '../../wire/overview.ts'
import { note, print, styled, warn } from '../terminal.ts'
import { counted, dollars, duration, instant } from './format.ts'
import { troubleOf } from './schedules.ts'
import { printTable } from './table.ts'

const ERROR_CHARS = 160

export function printOverview({ since, until, is_partial, total, definitions }: Overview, schedules: Schedule[]): void {
  note(`Runs that ended from ${instant(since)} to ${instant(until)}, and those that are running now.`)
  if (is_partial) warn('Runs from before the upgrade are still being counted.')
  printTable(definitions, {
    DEFINITION: ({ definition_id }) => definition_id,
    RUNNING: ({ runs }) => String(runs.running),
    BACKLOG: (definition) => String(backlogIn([definition])),
    SUCCEEDED: ({ runs }) => String(runs.succeeded),
    FAILED: ({ runs }) => (failedIn(runs) > 0 ? styled('red', String(failedIn(runs))) : '0'),
    CANCELLED: ({ runs }) => String(runs.cancelled),
    P50: ({ duration_ms }) => duration_ms && duration(duration_ms.p50),
    P95: ({ duration_ms }) => duration_ms && duration(duration_ms.p95),
    COST: ({ cost_usd, unpriced_runs }) => (unpriced_runs > 0 ? `${dollars(cost_usd) ?? '$0'}+` : dollars(cost_usd)),
  })
  const lines = [
    ...definitions.flatMap((definition) =>
      concernsOf(definition).map((line) => `${definition.definition_id}: ${line}`),
    ),
    ...schedules.flatMap((schedule) => {
      const trouble = schedule.paused ? undefined : troubleOf(schedule)
      return trouble ? [`The schedule ${schedule.id} ${trouble}`] : []
    }),
    ...(total.unpriced_runs > 0
      ? [`The cost leaves out unpriced usage of ${counted(total.unpriced_runs, 'run')}.`]
      : []),
  ]
  if (lines.length > 0) print()
  for (const line of lines) print(line)
}

function concernsOf({ errors, backlog, set_aside, overdue, overdue_run_ids }: DefinitionOverview): string[] {
  return [
    ...errors.map(({ count, message, run_id }) => `${count} x ${clip(message, ERROR_CHARS)} (${run_id})`),
    ...backlog.map(
      ({ runs, pool, age_ms, has_worker }) =>
        `${counted(runs, 'run')} ${has_worker ? 'waiting' : 'without a worker'} in the pool ${pool}, for up to ${duration(age_ms)}`,
    ),
    ...(set_aside > 0 ? [`${counted(set_aside, 'run')} set aside`] : []),
    ...(overdue > 0 ? [`${counted(overdue, 'run')} overdue (${overdue_run_ids[0]})`] : []),
  ]
}
