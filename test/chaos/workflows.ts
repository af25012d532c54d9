import type { DefinitionBody } from '../../src/definition/types.ts'
import type { StepBody, Workflow } from '../../src/sdk/index.ts'
import { Dice } from '../simulation/dice.ts'
import { BodyWriter, type Feature } from '../simulation/generator.ts'
import { membersOf } from '../simulation/history.ts'

const ROOTS = 24

/** Limits that all runs share are left out: thousands of runs would queue behind them for hours. */
const FEATURES = new Set<Feature>([
  'wait_event',
  'sleep',
  'parallel',
  'foreach',
  'loop',
  'guards',
  'at_most_once',
  'compensation',
])

/** The simulator's generator with short timers, by id. Every process makes the same ones from the same seed. */
export function generateDefinitions(seed: number): Map<string, DefinitionBody> {
  const dice = new Dice(seed)
  const write = (children: string[], maxNodes: number) =>
    new BodyWriter(dice, FEATURES, children, 2_000).write(maxNodes)
  const children = ['child_a', 'child_b']
  return new Map([
    ...children.map((id) => [id, write([], 2)] as const),
    ...Array.from({ length: ROOTS }, (_, n) => [`root_${n}`, write(n % 2 === 0 ? children : [], 6)] as const),
  ])
}

/** Every step and compensation gets the same body. */
export function asWorkflow(id: string, body: DefinitionBody, stepBody: StepBody): Workflow {
  const stepIds = body.steps.flatMap(membersOf).flatMap((member) => [member.id, member.compensate?.id ?? member.id])
  const bodies = new Map(stepIds.map((stepId) => [stepId, stepBody]))
  return { id, bodies, children: new Set(), revision: 0, document: () => ({ id, body }) }
}
