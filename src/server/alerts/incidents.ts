/** What alerts are told of runs. */
import { clip } from '../../common/json.ts'
import { redactText } from '../../common/redact-text.ts'
import type { Incident } from '../../wire/alerts.ts'
import type { CompensationOutcome, Run } from '../../wire/runs.ts'
import type { TypedIncident } from './client.ts'

const MAX_ERROR_CHARS = 500
/** For one run. */
export const MAX_NOT_UNDONE = 20
const IN_DOUBT = 'the step may have had its effect, and was not undone'

export const briefError = (text: string): string => clip(redactText(text), MAX_ERROR_CHARS)

export function idsOf(run: Run): Omit<Incident, 'at'> {
  const { run_id, root_run_id, parent_run_id, definition_id, definition_version, scheduled_for } = run
  const schedule_id = scheduled_for && /^schedule:([^:]+):/.exec(run.idempotency_key ?? '')?.[1]
  return { run_id, root_run_id, parent_run_id, definition_id, definition_version, schedule_id, scheduled_for }
}

/** As a summary carries it. */
export const briefOutcome = ({ error, ...outcome }: CompensationOutcome): CompensationOutcome => ({
  ...outcome,
  error: error && { ...error, message: briefError(error.message) },
})

export function incidentsOfNotUndone(run: Run, notUndone: CompensationOutcome[]): TypedIncident[] {
  return notUndone.map(({ step_key, compensation, status, error }) => ({
    type: 'compensation.failed',
    at: run.ended_at ?? run.updated_at,
    ...idsOf(run),
    step_key,
    compensation,
    in_doubt: status === 'in_doubt',
    error: error?.message ?? IN_DOUBT,
  }))
}

export function incidentsOfEnd(run: Run): TypedIncident[] {
  const { status, error, error_code, failed_step, ended_at: at } = run
  if (at === undefined || status === 'running' || status === 'cancelled') return []
  const end = { at, ...idsOf(run), step_key: failed_step, error: error && briefError(error), error_code }
  const incidents: TypedIncident[] = [{ type: `run.${status}`, ...end }]
  if (error_code === 'budget') incidents.push({ type: 'budget.spent', ...end })
  if (status !== 'succeeded' && end.schedule_id) incidents.push({ type: 'schedule.failed', ...end })
  return incidents
}

/** Takes out what the run's data could have reached, if the incident is of that run. A body makes step keys too. */
export function afterErasure<Given extends Incident>(runId: string, incident: Given): Given {
  if (incident.run_id !== runId) return incident
  return { ...incident, error: undefined, step_key: undefined, compensation: undefined, pool: undefined, erased: true }
}
