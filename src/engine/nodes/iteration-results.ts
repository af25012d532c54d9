import type { Json } from '../../common/json-types.ts'
import { memberOf, type Step } from '../../definition/plan.ts'
import type { RunState } from '../context.ts'
import { lazyArray } from '../lazy.ts'
import { isFailure } from '../outcomes.ts'
import { outputOf, shownState, viewError } from '../scope.ts'
import { iterationAt, iterationsOf } from '../state/lookup.ts'
import { itemsIn } from '../state/paged-list.ts'
import type { Iteration, StepState } from '../state/types.ts'
import { progressOf } from './container.ts'

/** What templates read of a `foreach` or a `loop`. */
export function iterationResults(
  run: RunState,
  step: Step,
  state: StepState,
): Record<'outputs' | 'errors' | 'last', () => Json> {
  const { opened, failed } = progressOf(state)
  const outputAt = (index: number): Json =>
    outputOf(run, memberOf(step, index), shownState(state, iterationAt(run, step, state, index)))
  const errors = (): Json => {
    const body = memberOf(step, 0).position
    const failures: Iteration[] = []
    for (const iteration of failed > 0 ? itemsIn(iterationsOf(run, step, state)) : []) {
      if (isFailure(body, shownState(state, iteration))) failures.push(iteration)
    }
    failures.sort((a, b) => a.index - b.index)
    return lazyArray(failures.length, (position) => {
      const found = failures[position]
      return found?.error ? viewError(run.values.get(found.error), { index: found.index }) : null
    })
  }
  return { outputs: () => lazyArray(opened, outputAt), errors, last: () => (opened > 0 ? outputAt(opened - 1) : null) }
}
