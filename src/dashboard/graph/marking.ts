import type { Position } from '../../definition/plan.ts'
import type { StepProgress } from '../../wire/runs.ts'
import type { State } from '../parts/status.tsx'

/** How many of a node's steps, one in each item or round, are in each state. */
export interface Tally {
  counts: [State, number][]
  /** Some of the run's attempts were not read, so there may be more. */
  isPartial: boolean
}

/** How far a run has come with one node. */
export interface Mark extends Pick<StepProgress, 'members' | 'exhausted' | 'branch'> {
  state: State
  note?: string
  /** Only inside a `foreach` or a `loop`. */
  tally?: Tally
}

/** What every node of a graph needs to draw itself. */
export interface Marking {
  /** By node id. Absent when a definition is drawn with no run. */
  marks?: ReadonlyMap<string, Mark>
  selected: string | undefined
  /** The one node that Tab stops at. */
  entry: string | undefined
  /** Whether it is, or holds, the node that is kept in view. */
  holdsFocus(position: Position): boolean
  isOpen(container: Position): boolean
  onToggle(container: Position): void
  onSelect(id: string): void
}

export function markOf({ marks }: Pick<Marking, 'marks'>, { node, parent }: Position): Mark | undefined {
  if (!marks) return undefined
  const isPassedOver = parent?.node.kind === 'switch' && parent.members.some((other) => marks.has(other.node.id))
  return marks.get(node.id) ?? (isPassedOver ? { state: 'not_taken', note: 'not taken' } : { state: 'not_reached' })
}
