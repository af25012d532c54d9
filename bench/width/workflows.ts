import { StepFailure, type Workflow, workflow } from 'stepward'
import { addOne, chain, HOUR_MS, loop } from '../stepward/workflows.ts'

export const DEPTHS = [2, 15] as const

const leaf = chain('leaf', 1)

const listener = workflow({ id: 'listener' })
  .waitFor('wait', { event: 'go', key: '${input}', timeoutMs: HOUR_MS })
  .output('${steps.wait.output}')

function parentOf(id: string, child: Workflow): Workflow {
  return workflow<unknown[]>({ id })
    .foreach('all', { over: 'input', maxItems: 100_000 }, (each) => each.subworkflow('one', { definition: child }))
    .output('${steps.all.outputs}')
}

function nested(depth: number): Workflow {
  if (depth === 0) return leaf
  return workflow({ id: `depth-${depth}` })
    .subworkflow('child', { definition: nested(depth - 1) })
    .output('${steps.child.output}')
}

let failures = 0

export const WORKFLOWS: Workflow[] = [
  chain('echo', 3, (_ctx, value) => value),
  chain('nodes-3', 3, addOne),
  chain('nodes-1000', 1_000, addOne),
  parentOf('parent', leaf),
  parentOf('listeners', listener),
  nested(DEPTHS[1]),
  // Every other attempt fails, so a run fails and its retry succeeds.
  loop('flaky')
    .step('last', () => {
      if (failures++ % 2 === 0) throw new StepFailure('as planned', { class: 'fatal' })
    })
    .output('${steps.rounds.output.count}'),
]
