import { checkAlerts, isAlertsCheck } from '../../alerts/checks.ts'
import { shardCatalogOf } from '../../catalog/address.ts'
import { CHECKS_AT_ONCE, type ScheduleCheck } from '../../catalog/calls.ts'
import { planScheduleChecks } from '../../catalog/client.ts'
import { checkEndpoint, isEndpointCheck } from '../../endpoints/checks.ts'
import { checkMailbox, isMailboxCheck } from '../../events/checks.ts'
import { logUnlessRefusal } from '../../platform/alarms.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Platform } from '../../platform/ports.ts'
import { checkSchedule } from '../../schedules/client.ts'
import type { Turn } from '../client.ts'

/** Each check sets its object's alarm again if that was lost, and gives the checks that follow from it. */
function runCheck(platform: Platform, check: ScheduleCheck): Promise<ScheduleCheck[]> {
  if (isAlertsCheck(check)) return checkAlerts(platform, check)
  if (isMailboxCheck(check)) return checkMailbox(platform, check)
  return isEndpointCheck(check) ? checkEndpoint(platform, check) : checkSchedule(platform, check)
}

/** One that is not answered stays due. */
export async function runChecks(platform: Platform): Promise<Turn> {
  const { schedules: due } = await shardCatalogOf(platform, 0, 0).errands({ retention: [] })
  const plan: Record<'done' | 'next', ScheduleCheck[]> = { done: [], next: [] }
  await mapInParallel(due, async (check) => {
    try {
      const next = await runCheck(platform, check)
      plan.next.push(...next)
      // A schedule that is behind is checked for the same tick again.
      if (!next.some(({ at }) => at === check.at)) plan.done.push(check)
    } catch (error) {
      logUnlessRefusal(platform, error)
    }
  })
  await planScheduleChecks(platform, plan)
  const goesOn = due.length === CHECKS_AT_ONCE && plan.done.length > 0
  return { woken: 0, erased: 0, next: goesOn ? { kind: 'checks' } : undefined }
}
