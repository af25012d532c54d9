import type { DefinitionBody, SubworkflowNode } from '../../../src/definition/types.ts'
import type { Dice } from '../dice.ts'
import { CHILD_INPUT } from './input.ts'

/** Adds a step that starts the definition itself, one level deep, and a limit that the child must wait under. */
export function withRecursion(dice: Dice, id: string, body: DefinitionBody): DefinitionBody {
  const again: SubworkflowNode = {
    id: 'again',
    kind: 'subworkflow',
    definition: id,
    version: 'latest',
    input: { ...CHILD_INPUT, n: '${input.n}', nested: true },
    when: { all: [{ not: { path: 'input.nested', op: 'exists' } }, { path: 'input.n', op: 'gte', value: 2 }] },
    ...dice.maybe(0.5, () => ({ on_error: 'continue' })),
  }
  const steps = body.steps.toSpliced(dice.between(0, body.steps.length), 0, again)
  const concurrency = { max: dice.between(1, 2), ...dice.maybe(0.3, () => ({ key: '${input.key}' })) }
  return { ...body, steps, limits: { ...body.limits, concurrency } }
}
