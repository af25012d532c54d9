import { jsonBytes } from '../../common/json.ts'
import type { JsonObject } from '../../common/json-types.ts'
import type { WorkflowNode } from '../../definition/types.ts'
import { membersByIndex, scopeAfter } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import type { Step } from '../state/types.ts'
import { bytesOf } from '../state/values.ts'
import { briefError } from './run.ts'

const MAX_PRIOR_OUTPUT_BYTES = 1024 * 1024

/** The ended steps, for workers that read them from the lease. */
export function priorOf(run: RunState): { steps: JsonObject; bytes: number } {
  const ended = run.plan.body.steps.slice(0, run.head.index)
  const outputBytes = ended.reduce((sum, { id }) => {
    const step = run.steps.get(id)
    return sum + bytesOf(step?.output) + (step?.members?.bytes ?? 0)
  }, 0)
  const steps: JsonObject =
    outputBytes <= MAX_PRIOR_OUTPUT_BYTES
      ? JSON.parse(JSON.stringify(scopeAfter(run, run.head.index).steps))
      : Object.fromEntries(ended.map((node) => [node.id, withoutOutputs(run, node)]))
  return { steps, bytes: jsonBytes(steps) }
}

/** For a worker of a named pool, which may be another team's or vendor's. */
export function priorStatuses(run: RunState): { steps: JsonObject; bytes: number } {
  const ended = run.plan.body.steps.slice(0, run.head.index)
  const steps = Object.fromEntries(ended.map(({ id }) => [id, { status: run.steps.get(id)?.status ?? 'skipped' }]))
  return { steps, bytes: jsonBytes(steps) }
}

function withoutOutputs(run: RunState, node: WorkflowNode): JsonObject {
  const brief = ({ status = 'skipped', error }: Partial<Step> = {}): JsonObject => ({
    status,
    ...(error && { error: { ...briefError(run, error) } }),
  })
  const step = run.steps.get(node.id)
  if (node.kind !== 'parallel' || !step?.members) return brief(step)
  const members = membersByIndex(run, node.id)
  return { ...brief(step), ...Object.fromEntries(node.branches.map(({ id }, index) => [id, brief(members[index])])) }
}
