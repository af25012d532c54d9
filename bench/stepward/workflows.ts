import { setTimeout as pause } from 'node:timers/promises'
import { type StepBody, type Workflow, type WorkflowBuilder, type WorkOptions, when, workflow } from 'stepward'
import { range } from '../harness/timing.ts'
import { CODE_WORKFLOWS } from './code-workflows.ts'

export const SLEEPER_WAITS = 9
export const HOUR_MS = 3_600_000

export const addOne: StepBody<number, number> = (_ctx, value) => value + 1

/** Each step is fed by the one before. */
export function chain(
  id: string,
  steps: number,
  body: StepBody<never> = addOne,
  options: WorkOptions = {},
): WorkflowBuilder {
  let builder: WorkflowBuilder = workflow({ id })
  let input = '${input}'
  for (const index of range(steps)) {
    builder = builder.step(`s${index}`, body, { ...options, input })
    input = `\${steps.s${index}.output}`
  }
  return builder.output(input)
}

export function fanOut(id: string, body: StepBody<never> = addOne): Workflow {
  return workflow<never[]>({ id })
    .foreach('all', { over: 'input', maxItems: 100_000 }, (each) => each.step('one', body))
    .output('${steps.all.outputs}')
}

/** Goes round as often as its input says, and then waits for `waits` events in turn. */
export function loop(id: string, waits = 0): WorkflowBuilder {
  let builder: WorkflowBuilder = workflow({ id }).loop(
    'rounds',
    { maxIterations: 100_000, onMax: 'fail', until: when('steps.round.output.last', 'eq', true) },
    (each) =>
      each.step(
        'round',
        (_ctx, { index, rounds }: { index: number; rounds: number }) => ({
          count: index + 1,
          last: index + 1 === rounds,
        }),
        {
          input: { index: '${iter.index}', rounds: '${input}' },
        },
      ),
  )
  for (const index of range(waits)) {
    builder = builder.waitFor(`w${index}`, { event: 'go', key: '${run.run_id}', timeoutMs: HOUR_MS })
  }
  return builder
}

export const WORKFLOWS: Workflow[] = [
  ...[1, 3, 10, 20].map((steps) => chain(`chain-${steps}`, steps)),
  ...[1, 10].map((steps) => chain(`once-${steps}`, steps, addOne, { effect: 'at_most_once' })),
  chain('slow-3', 3, (_ctx, value: number) => pause(400, value + 1)),
  fanOut('fan-out'),
  fanOut('slow-fan-out', (_ctx, item) => pause(10, item + 1)),
  fanOut('calls', async (_ctx, url: string) => (await fetch(url)).json()),
  ...CODE_WORKFLOWS,
  loop('loop').output('${steps.rounds.output.count}'),
  loop('sleeper', SLEEPER_WAITS).output('${steps.rounds.output.count}'),
  workflow({ id: 'waiter' })
    .waitFor('wait', { event: 'go', key: '${run.run_id}', timeoutMs: HOUR_MS })
    .output('${steps.wait.output}'),
]
