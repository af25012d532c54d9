/** Lets the checks treat a step from code as they treat any other. */
import { codeStepOf, Plan, type Step } from '../../src/definition/plan.ts'
import type { DefinitionBody, TaskNode } from '../../src/definition/types.ts'
import { nodesIn, type Program } from './generator/program.ts'
import type { RunRecord } from './history.ts'

export const bodyKeyOf = (key: string): string => key.slice(0, Math.max(key.lastIndexOf('/'), 0))

/** A plan that also knows the steps which its bodies may make. They come from the programs, not from the engine. */
export class PlanWithCode extends Plan {
  readonly #programOf: (nodeId: string) => Program | undefined
  /** The checks look up each key of a journal many times over. */
  readonly #found = new Map<string, Step | undefined>()

  constructor(body: DefinitionBody, programOf: (nodeId: string) => Program | undefined) {
    super(body)
    this.#programOf = programOf
  }

  override findStep(key: string): Step | undefined {
    if (!this.#found.has(key)) this.#found.set(key, this.#lookUp(key))
    return this.#found.get(key)
  }

  #lookUp(key: string): Step | undefined {
    const planned = super.findStep(key)
    const body = planned ? undefined : super.findStep(bodyKeyOf(key))
    const program = body && this.#programOf(body.node.id)
    const node = program && nodesIn(program).find(({ id }) => key === `${body.key}/${id}`)
    if (!node) return planned
    return codeStepOf(body, node.kind === 'task' ? { ...node, pool: (body.node as TaskNode).pool } : node)
  }
}

export const isFromCode = ({ plan }: RunRecord, stepKey: unknown): boolean =>
  plan.findStep(String(stepKey))?.position.fromCode === true

/** Its first attempt may begin before the engine hears of it, and so without a lease. */
export function mayBeginUnasked(record: RunRecord, stepKey: unknown, attempt: unknown): boolean {
  if (attempt !== 0 || !isFromCode(record, stepKey)) return false
  const { effect, step_timeout_ms } = record.plan.step(String(stepKey)).node as TaskNode
  return effect !== 'at_most_once' && step_timeout_ms === undefined
}

/** Whether it is a step from code that was still open when its body ended. */
export function endedWithBody(record: RunRecord, stepKey: string): boolean {
  if (!isFromCode(record, stepKey)) return false
  const lastOf = (key: string) => record.attempts.findLast(({ step_key }) => step_key === key)
  return lastOf(stepKey)?.ended_at === lastOf(bodyKeyOf(stepKey))?.ended_at
}
