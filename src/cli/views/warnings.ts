/** What someone must look into, although the command itself went well. */
import type { CompensationOutcome, Run, StrandedRuns } from '../../wire/runs.ts'
import { warn } from '../terminal.ts'

export function describeCompensation({ step_key, compensation, status, run_id, error }: CompensationOutcome): string {
  const step = run_id ? `${step_key} (in ${run_id})` : step_key
  if (status === 'succeeded') return `${compensation} undid ${step}`
  if (status === 'in_doubt') return `${step} may have had its effect, and ${compensation} did not run`
  return `${compensation} did not undo ${step}${error ? `: ${error.message}` : ''}`
}

export function notUndone({ compensations = [] }: Run): CompensationOutcome[] {
  return compensations.filter(({ status }) => status !== 'succeeded')
}

export function warnOfRun(run: Run): void {
  for (const outcome of notUndone(run)) warn(describeCompensation(outcome))
  if (run.unpriced_model !== undefined) warn(`The run's cost leaves out ${run.unpriced_model}, which has no price.`)
}

export function warnOfStranded({ message, version, run_ids, has_more }: StrandedRuns): void {
  warn(message)
  if (run_ids.length > 0) warn(`Live runs of v${version}: ${run_ids.join(', ')}${has_more ? ', and more' : ''}`)
}
