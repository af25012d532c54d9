import { jsonBytes } from '../../definition/json.ts'
import type { JsonObject } from '../../definition/types.ts'
import { scopeAfter } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import { bytesOf } from '../state/values.ts'

const MAX_PRIOR_OUTPUT_BYTES = 1024 * 1024

/** The ended steps, for workers that read them from the lease. */
export function priorOf(run: RunState): { steps: JsonObject; bytes: number } {
  const ended = run.plan.body.steps.slice(0, run.head.index).flatMap(({ id }) => {
    const step = run.steps.get(id)
    return step ? [{ id, step }] : []
  })
  const outputBytes = ended.reduce((sum, { step }) => sum + bytesOf(step.output) + (step.members?.bytes ?? 0), 0)
  const steps =
    outputBytes <= MAX_PRIOR_OUTPUT_BYTES
      ? (JSON.parse(JSON.stringify(scopeAfter(run, run.head.index).steps)) as JsonObject)
      : Object.fromEntries(
          ended.map(({ id, step: { status, error } }) => [
            id,
            { status, ...(error && { error: run.values.get(error) }) },
          ]),
        )
  return { steps, bytes: jsonBytes(steps) }
}
