import { timestamp } from '../../common/time.ts'
import type { TypedIncident } from '../alerts/client.ts'
import { briefError } from '../alerts/incidents.ts'
import type { ScheduleSettings } from './client.ts'
import type { History, TickResult } from './history.ts'

/** What alerts are told of a tick that started no run. They hear from the Catalog how a run ends. */
export function incidentsOfTick(
  { settings, last_run_id }: History & { settings: Pick<ScheduleSettings, 'id' | 'definition_id'> },
  tick: number,
  result: TickResult,
): TypedIncident[] {
  const at = timestamp(tick)
  const ids = { at, schedule_id: settings.id, scheduled_for: at, definition_id: settings.definition_id }
  if (result === 'skipped')
    return [
      { type: 'schedule.skipped', ...ids, run_id: last_run_id, error: 'the run of an earlier tick has not ended' },
    ]
  return 'refusal' in result ? [{ type: 'schedule.failed', ...ids, error: briefError(result.refusal) }] : []
}
