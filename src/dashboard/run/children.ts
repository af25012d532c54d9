/** What the live runs under a run say of it. */
import type { ChildRun } from '../../wire/children.ts'
import type { Run, RunDetail } from '../../wire/runs.ts'
import { type State, stateOfRun } from '../parts/status.tsx'

type Family = Pick<RunDetail, 'children'>

export const childrenOf = ({ children }: Family): ChildRun[] => children?.runs ?? []

/** A run that waits for its children is running only if one of them is. */
export function stateInTree(run: Run, family: Family): State {
  const state = stateOfRun(run)
  if (state !== 'running' || !run.waiting_on) return state
  const under = childrenOf(family).filter((child) => child.run.parent_run_id === run.run_id)
  const mayMove = ({ run: child }: ChildRun): boolean => stateInTree(child, family) === 'running'
  return under.length === 0 || family.children?.has_more || under.some(mayMove) ? 'running' : 'waiting'
}
