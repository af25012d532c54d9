/** Finding the state of any step that a run has reached, whether it is still a frame or has gone into a page. */
import { expected } from '../../common/invariant.ts'
import { memberOf, type Position, type Step, stepAt } from '../../definition/plan.ts'
import { itemsIn, listOfPages, PAGE_ITEMS, type ReadonlyList } from './paged-list.ts'
import type { RunRecords } from './run-records.ts'
import type { CodeNode, Frame, Iteration, StepState } from './types/steps.ts'

const LONG_LISTS_REMEMBERED = 4

export const iterates = ({ node }: Position): boolean => node.kind === 'foreach' || node.kind === 'loop'

export const codeOf = ({ node, position }: Step): CodeNode | undefined =>
  position.fromCode ? (node as CodeNode) : undefined

export function frameOf(run: RunRecords, { key }: Pick<Step, 'key'>): Frame {
  return expected(run.frames.get(key), `the frame of ${key}`)
}

export function stateOf(run: RunRecords, step: Step): StepState | undefined {
  const frame = run.frames.get(step.key)
  const around = step.position.iterations.at(-1)
  if (frame || !around) return frame
  const container = stepAt(around, step.indices)
  const state = stateOf(run, container)
  const iteration = state && iterationAt(run, container, state, expected(step.indices.at(-1), 'an index'))
  if (step.position.parent === around || !iteration?.inner)
    return step.position.parent === around ? iteration : undefined
  const inner = run.values.get(iteration.inner)
  return Object.hasOwn(inner, step.node.id) ? inner[step.node.id] : undefined
}

/** The ended items or rounds, in the order they ended. */
export function iterationsOf(run: RunRecords, { key }: Step, { pages, progress }: StepState): ReadonlyList<Iteration> {
  return pages ? listOfPages(run.values, pages, progress?.ended ?? 0) : run.iterations(key)
}

/** The item or round at `index`, if it has ended. */
export function iterationAt(run: RunRecords, container: Step, state: StepState, index: number): Iteration | undefined {
  const list = iterationsOf(run, container, state)
  const inOrder = index < list.length ? list.at(index) : undefined
  if (inOrder?.index === index) return inOrder
  if (list.length <= PAGE_ITEMS) return [...itemsIn(list)].find((iteration) => iteration.index === index)
  const position = positionsIn(run, container.key, list).get(index)
  return position === undefined ? undefined : list.at(position)
}

function positionsIn({ memo }: RunRecords, key: string, list: ReadonlyList<Iteration>): Map<number, number> {
  memo.positions ??= new Map()
  const positions = memo.positions.get(key) ?? new Map<number, number>()
  if (positions.size === 0 && memo.positions.size >= LONG_LISTS_REMEMBERED) memo.positions.clear()
  memo.positions.set(key, positions)
  for (const { index } of itemsIn(list, positions.size)) positions.set(index, positions.size)
  return positions
}

/** The members that a container has reached and, for a `foreach` or `loop`, ended. */
export function* reachedMembers(run: RunRecords, container: Step, state: StepState): Generator<[Step, StepState]> {
  if (iterates(container.position)) {
    for (const iteration of itemsIn(iterationsOf(run, container, state)))
      yield [memberOf(container, iteration.index), iteration]
    return
  }
  for (const position of container.position.members) {
    const member = stepAt(position, container.indices)
    const found = stateOf(run, member)
    if (found) yield [member, found]
  }
}

/** A step's index among its container's steps, branches, items or rounds. */
export function indexOf({ position, indices }: Step): number {
  return position.parent && iterates(position.parent) ? expected(indices.at(-1), 'an index') : position.order
}

/** Moves an item or a round that has ended, with every frame inside it, out of the state and onto its container's list. */
export function archiveIteration(run: RunRecords, container: Step, body: Step): void {
  const inner: Record<string, StepState> = {}
  const take = ({ key }: Step): StepState | undefined => {
    const frame = run.frames.get(key)
    if (!frame) return undefined
    run.frames.delete(key)
    const { span: _span, endedAt: _endedAt, stop: _stop, lastUndo: _lastUndo, ...state } = frame
    return state
  }
  const takeInside = (position: Position): void => {
    for (const member of iterates(position) ? [] : position.members) {
      const state = take(stepAt(member, body.indices))
      if (state) inner[member.node.id] = state
      if (state) takeInside(member)
    }
  }
  const state = expected(take(body), `the frame of ${body.key}`)
  takeInside(body.position)
  const stored = Object.keys(inner).length > 0 ? run.values.put(inner) : undefined
  run.iterations(container.key).push({ ...state, index: indexOf(body), inner: stored })
}
