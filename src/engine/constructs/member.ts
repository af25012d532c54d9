/** Beginning one step, whether it is a top-level node, a branch, an item or a round. */

import type { Json } from '../../common/json-types.ts'
import { holds } from '../../definition/guard.ts'
import type { MemberNode, WorkflowNode } from '../../definition/types.ts'
import { failOnRenderError, finishStep } from '../outcomes.ts'
import { keptFor, stillKept } from '../retry/import.ts'
import { scopeAt } from '../scope.ts'
import type { Place } from '../state/types.ts'
import type { Transition } from '../transition.ts'
import { openChild } from './subworkflow.ts'
import { openTask } from './task.ts'

/** True if the step is over before it began: its guard is false, or a retry keeps its result. */
export function passOver(tx: Transition, node: WorkflowNode, place: Place): boolean {
  let guardHolds = !node.when
  failOnRenderError(tx, place, () => {
    guardHolds = !node.when || holds(node.when, scopeAt(tx.run, place))
    if (!guardHolds) finishStep(tx, place, { status: 'skipped' })
  })
  if (!guardHolds) return true
  const kept = stillKept(tx.run, node, place.key)
  if (!kept?.outcome) return false
  const { origin, unknown, inDoubt, child } = kept
  finishStep(
    tx,
    place,
    { ...kept.outcome, origin, unknown, inDoubt, lineage: child === undefined ? undefined : [child] },
    { kept: true },
  )
  return true
}

/** Returns the rendered input, unless rendering failed the step. */
export function openMember(tx: Transition, node: MemberNode, place: Place): Json | undefined {
  let input: Json | undefined
  const kept = keptFor(tx.run, place.key)
  failOnRenderError(tx, place, () => {
    input = node.kind === 'subworkflow' ? openChild(tx, node, place, kept) : openTask(tx, place, kept)
  })
  return input
}
