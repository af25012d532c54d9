/** The sweep looks in on a project's alerts for as long as it has any, in case an alarm is lost or a Catalog is new. */
import type { ScheduleCheck } from '../catalog/calls.ts'
import { planScheduleChecks } from '../catalog/client.ts'
import { OVERDUE_MS } from '../platform/alarms.ts'
import type { Platform } from '../platform/ports.ts'
import { alertsOf } from './client.ts'

/** No schedule's id has a slash. */
const ID = 'alerts/'

/** Checks for the same time share a row, so a project ends up with one however often its alerts are put. */
function nextCheck(platform: Platform, project: string): ScheduleCheck {
  const at = platform.now() + OVERDUE_MS
  return { project, id: ID, at: at - (at % OVERDUE_MS) }
}

export const planAlertsCheck = (platform: Platform, project: string): Promise<void> =>
  planScheduleChecks(platform, { next: [nextCheck(platform, project)] })

export const isAlertsCheck = ({ id }: ScheduleCheck): boolean => id === ID

/** Resolves to the checks that follow from this one. */
export async function checkAlerts(platform: Platform, { project }: ScheduleCheck): Promise<ScheduleCheck[]> {
  return (await alertsOf(platform, project).repair()) ? [nextCheck(platform, project)] : []
}
