import type { Json } from '../../common/json-types.ts'
import { memberOf, type Step } from '../../definition/plan.ts'
import type { RunState } from '../context.ts'
import { lazyArray } from '../lazy.ts'
import { isFailure } from '../outcomes.ts'
import { outputOf, shownState, viewError } from '../scope.ts'
import { iterationAt, iterationsOf } from '../state/lookup.ts'
import { itemsIn } from '../state/paged-list.ts'
import type { Iteration, Progress, StepState } from '../state/types/steps.ts'
import { progressOf } from './decide.ts'

/** What templates read of a `foreach` or a `loop`. */
export function iterationResults(
  run: RunState,
  step: Step,
  state: StepState,
): Record<'outputs' | 'errors' | 'last', () => Json> {
  const { opened } = progressOf(state)
  const outputAt = (index: number): Json =>
    outputOf(run, memberOf(step, index), shownState(state, iterationAt(run, step, state, index)))
  const errors = (): Json => {
    const failures = failuresOf(run, step, state)
    return lazyArray(failures.length, (position) => {
      const found = failures[position]
      return found?.error ? viewError(run.values.get(found.error), { index: found.index }) : null
    })
  }
  return { outputs: () => lazyArray(opened, outputAt), errors, last: () => (opened > 0 ? outputAt(opened - 1) : null) }
}

/** Each item of a later `foreach` may read them, and finding them takes a pass over all items. */
const failuresByProgress = new WeakMap<Progress, Iteration[]>()

function failuresOf(run: RunState, step: Step, state: StepState): Iteration[] {
  const progress = progressOf(state)
  const known = failuresByProgress.get(progress)
  if (known) return known
  const body = memberOf(step, 0).position
  const failures: Iteration[] = []
  for (const iteration of progress.failed > 0 ? itemsIn(iterationsOf(run, step, state)) : []) {
    if (isFailure(body, shownState(state, iteration))) failures.push(iteration)
  }
  failuresByProgress.set(
    progress,
    failures.sort((a, b) => a.index - b.index),
  )
  return failures
}
