/** What alerts are told of runs. */
import { clip } from '../../common/json.ts'
import { redactText } from '../../common/redact-text.ts'
import type { Incident } from '../../wire/alerts.ts'
import type { CompensationOutcome, Run } from '../../wire/runs.ts'
import type { TypedIncident } from './client.ts'

const MAX_ERROR_CHARS = 500
const MAX_NOT_UNDONE = 20
const IN_DOUBT = 'the step may have had its effect, and was not undone'

export const briefError = (text: string): string => clip(redactText(text), MAX_ERROR_CHARS)

export function idsOf(run: Run): Omit<Incident, 'at'> {
  const { run_id, root_run_id, parent_run_id, definition_id, definition_version, scheduled_for } = run
  const schedule_id = scheduled_for && /^schedule:([^:]+):/.exec(run.idempotency_key ?? '')?.[1]
  return { run_id, root_run_id, parent_run_id, definition_id, definition_version, schedule_id, scheduled_for }
}

/** A child tells of its own steps, which its parent shows too. */
export function ownNotUndone({ compensations }: Run): CompensationOutcome[] | undefined {
  return compensations
    ?.filter(({ status, run_id }) => status !== 'succeeded' && run_id === undefined)
    .slice(0, MAX_NOT_UNDONE)
    .map(({ error, ...outcome }) => ({ ...outcome, error: error && { ...error, message: briefError(error.message) } }))
}

export function incidentsOfEnd(run: Run, notUndone: CompensationOutcome[] = []): TypedIncident[] {
  const { status, error, error_code, failed_step, ended_at: at } = run
  if (at === undefined || status === 'running') return []
  const ids = { at, ...idsOf(run) }
  const end = { ...ids, step_key: failed_step, error: error && briefError(error), error_code }
  const incidents = notUndone.map(
    ({ step_key, compensation, status, error }): TypedIncident => ({
      type: 'compensation.failed',
      ...ids,
      step_key,
      compensation,
      in_doubt: status === 'in_doubt',
      error: error?.message ?? IN_DOUBT,
    }),
  )
  if (status === 'cancelled') return incidents
  incidents.push({ type: `run.${status}`, ...end })
  if (error_code === 'budget') incidents.push({ type: 'budget.spent', ...end })
  if (status !== 'succeeded' && ids.schedule_id) incidents.push({ type: 'schedule.failed', ...end })
  return incidents
}

/** Takes out what the run's data could have reached, if the incident is of that run. A body makes step keys too. */
export function afterErasure<Given extends Incident>(runId: string, incident: Given): Given {
  if (incident.run_id !== runId) return incident
  return { ...incident, error: undefined, step_key: undefined, compensation: undefined, pool: undefined, erased: true }
}
