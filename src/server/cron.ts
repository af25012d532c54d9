import { Cron } from 'croner'
import { checkAt } from '../definition/check-expressions.ts'
import type { Refusal } from '../definition/errors.ts'
import { zoneFormat } from '../definition/instant.ts'
import { describeValue } from '../definition/json.ts'
import { refusalAt } from '../definition/place.ts'

export interface Timetable {
  cron: string
  time_zone?: string
}

/** The next `count` instants after `afterMs`, or as many as there are. */
export function ticksAfter({ cron, time_zone = 'UTC' }: Timetable, afterMs: number, count: number): number[] {
  // "no-wildcard" makes `30 2,14 * * *` a fixed-time job too: it runs once when its hour is skipped or repeated.
  const options = {
    timezone: time_zone,
    mode: '5-or-6-parts',
    fixedTimeRule: 'no-wildcard',
    sloppyRanges: true,
  } as const
  return new Cron(cron, options).nextRuns(count, new Date(afterMs)).map((tick) => tick.getTime())
}

export function checkTimetable(timetable: Timetable, nowMs: number): void {
  const { cron, time_zone } = timetable
  const refuse = (reason: string): Refusal => refusalAt(['cron'], `is ${describeValue(cron)}, which ${reason}`)
  if (time_zone !== undefined) checkAt(['time_zone'], () => zoneFormat(time_zone))
  // Croner would read text with a colon as a single date.
  if (cron.includes(':')) throw refuse('is not a cron expression such as "30 9 * * MON-FRI"')
  let ticks: number[]
  try {
    ticks = ticksAfter(timetable, nowMs, 1)
  } catch (error) {
    throw refuse(`is not a cron expression: ${(error as Error).message.replace(/^CronPattern: /, '')}`)
  }
  if (ticks.length === 0) throw refuse('names a day that never comes')
}
