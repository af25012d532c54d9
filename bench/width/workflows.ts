import { StepFailure, type Workflow, when, workflow } from 'stepward'
import { CODE_WORKFLOWS } from '../stepward/code-workflows.ts'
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

const items = workflow<number[]>({ id: 'items' })
  .foreach('all', { over: 'input', maxItems: 100_000 }, (each) =>
    each
      .step('first', addOne, { input: '${item}' })
      .switch('size', (branches) =>
        branches
          .step('large', addOne, { input: '${steps.first.output}', when: when('item', 'gt', 1) })
          .step('small', addOne, { input: '${steps.first.output}' }),
      )
      .step('last', (_ctx, value) => value, { input: '${steps.size.output}' }),
  )
  .output('${steps.all.outputs}')

const races = workflow<number[]>({ id: 'races' })
  .foreach('all', { over: 'input', maxItems: 100_000 }, (each) =>
    each
      .parallel(
        'race',
        (branches) => branches.step('work', addOne, { input: '${item}' }).sleep('patience', { ms: HOUR_MS }),
        { endsWith: ['work'] },
      )
      .output('${steps.race.work.output}'),
  )
  .output('${steps.all.outputs}')

let failures = 0

export const WORKFLOWS: Workflow[] = [
  chain('echo', 3, (_ctx, value) => value),
  chain('nodes-3', 3, addOne),
  chain('nodes-1000', 1_000, addOne),
  items,
  races,
  ...CODE_WORKFLOWS,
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
