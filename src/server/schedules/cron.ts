import { Cron, CronDate } from 'croner'
import type { Refusal } from '../../common/errors.ts'
import { refusalAt } from '../../common/field-path.ts'
import { describeValue } from '../../common/json.ts'
import { checkAt } from '../../definition/check-expressions.ts'
import { checkZone, readInstant } from '../../definition/instant.ts'
import { ambiguityOf } from './cron-dialects.ts'

export interface Timetable {
  cron: string
  time_zone?: string
}

function cronIn(timezone: string, cron: string): Cron {
  // "no-wildcard" makes `30 2,14 * * *` a fixed-time job too: it runs once when its hour is skipped or repeated.
  return new Cron(cron, { timezone, mode: '5-or-6-parts', fixedTimeRule: 'no-wildcard', sloppyRanges: true })
}

/** The next match of the clock on the wall, moved forward by the gap if the clocks skip it. */
function nextByWallClock(cron: string, timeZone: string, afterMs: number): number | undefined {
  const { year, month, day, hour, minute, second } = new CronDate(new Date(afterMs), timeZone)
  const match = cronIn('UTC', cron).nextRun(new Date(Date.UTC(year, month, day, hour, minute, second)))
  return match ? readInstant(match.toISOString().replace('Z', ''), timeZone) : undefined
}

export function nextTick({ cron, time_zone = 'UTC' }: Timetable, afterMs: number): number | undefined {
  const tick = cronIn(time_zone, cron).nextRun(new Date(afterMs))?.getTime()
  if (tick === undefined) return undefined
  // Croner leaves out a day whose skipped hour ends at midnight, as in Greenland.
  const byWallClock = nextByWallClock(cron, time_zone, afterMs) ?? tick
  return byWallClock > afterMs ? Math.min(tick, byWallClock) : tick
}

export function comingTicks(timetable: Timetable, afterMs: number, count: number): number[] {
  const tick = count > 0 ? nextTick(timetable, afterMs) : undefined
  return tick === undefined ? [] : [tick, ...comingTicks(timetable, tick, count - 1)]
}

export function checkTimetable(timetable: Timetable, nowMs: number): void {
  const { cron, time_zone } = timetable
  const refuse = (reason: string): Refusal => refusalAt(['cron'], `is ${describeValue(cron)}, which ${reason}`)
  if (time_zone !== undefined) checkAt(['time_zone'], () => checkZone(time_zone))
  // Croner would read text with a colon as a single date.
  if (cron.includes(':')) throw refuse('is not a cron expression such as "30 9 * * MON-FRI"')
  let complaint: string | undefined
  try {
    complaint = ambiguityOf(cron) ?? (nextTick(timetable, nowMs) ? undefined : 'names a day that never comes')
  } catch (error) {
    throw refuse(`is not a cron expression: ${(error as Error).message.replace(/^CronPattern: /, '')}`)
  }
  if (complaint) throw refuse(complaint)
}
