import { memberOf, ROOT, type Step } from '../../definition/plan.ts'
import { render } from '../../definition/template.ts'
import type { SequenceNode } from '../../definition/types.ts'
import { type Fields, type NodeBehaviour, type RunState, record, type Transition } from '../context.ts'
import { isCancelled, renderFailure } from '../outcomes.ts'
import { outputOf, scopeAt } from '../scope.ts'
import { hasMore } from '../state/frame-index.ts'
import { stateOf } from '../state/lookup.ts'
import type { Frame, Outcome, StepState } from '../state/types/steps.ts'
import {
  closeContainer,
  containerBehaviour,
  hasLiveMembers,
  joinedOutcome,
  openContainer,
  openMember,
} from './container.ts'
import { progressOf } from './decide.ts'

/** A definition's top-level steps are a sequence too. */
export const sequence: NodeBehaviour<SequenceNode> = {
  ...containerBehaviour,
  open: (tx, step) => openContainer(tx, step, step.node.steps.length),

  advance(tx, step, frame) {
    if (hasLiveMembers(tx.run, step)) return
    const { opened, total, winner } = progressOf(frame)
    if (winner !== undefined && opened < total && !isCancelled(frame.stop)) return openMember(tx, step, { skip: true })
    if (!hasMore(frame)) return closeContainer(tx, step, outcomeOf(tx, step, frame))
    if (step.key === ROOT) moveCursor(tx, step, opened)
    openMember(tx, step)
  },

  expose: (run, step, state) => (step.node.output === undefined ? outputOfLast(run, step, state) : {}),
}

export function outputOfLast(run: RunState, step: Step, state: StepState): Fields {
  const { last } = progressOf(state)
  if (state.status !== 'succeeded') return {}
  const member = last === undefined ? undefined : memberOf(step, last)
  return { output: () => (member ? outputOf(run, member, stateOf(run, member)) : null) }
}

function moveCursor(tx: Transition, root: Step, index: number): void {
  const { node } = memberOf(root, index)
  tx.run.head.index = index
  record(tx, 'run_cursor', { index, construct: node.kind ?? 'task', step_key: node.id })
}

function outcomeOf({ run }: Transition, step: Step<SequenceNode>, frame: Frame): Outcome {
  const outcome = joinedOutcome(run, step, frame)
  const { output, steps } = step.node
  if (outcome.status !== 'succeeded') return outcome
  if (step.key === ROOT) run.head.index = steps.length
  try {
    return output === undefined
      ? outcome
      : { ...outcome, output: run.values.put(render(output, scopeAt(run, step, 'inside'))) }
  } catch (error) {
    return renderFailure(run, error, 'output: ')
  }
}
