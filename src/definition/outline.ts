import { type FieldPath, formatPlace, refusalAt } from '../common/field-path.ts'
import { MAX_NODES } from '../common/limits.ts'
import { compensationOf, membersOf } from './tree.ts'
import type { DefinitionBody, WorkflowNode } from './types.ts'

/** A top-level node is at level 1. */
const MAX_LEVELS = 16

/** Where a container's member of that index is written. */
export function placeOfMember(container: WorkflowNode, place: FieldPath, index: number): FieldPath {
  if ('body' in container) return [...place, 'body']
  return [...place, container.kind === 'sequence' ? 'steps' : 'branches', index]
}

/** Refuses a repeated id, too many nodes and too many levels. Only a body that passes can be made into a Plan. */
export function checkOutline({ steps, on_failure }: DefinitionBody): void {
  const places = new Map<string, FieldPath>()
  const declare = (id: string, place: FieldPath): void => {
    const earlier = places.get(id)
    if (earlier) {
      const complaint = `is "${id}", which ${formatPlace(earlier)} already has. Ids must be unique in a definition`
      throw refusalAt([...place, 'id'], complaint)
    }
    places.set(id, place)
  }
  const visit = (node: WorkflowNode, place: FieldPath, level: number): void => {
    if (level > MAX_LEVELS) {
      throw refusalAt(place, `is at level ${level}; the limit is ${MAX_LEVELS}. Move it into a subworkflow`)
    }
    declare(node.id, place)
    const compensation = compensationOf(node)
    if (compensation) declare(compensation.id, [...place, 'compensate'])
    for (const [index, member] of membersOf(node).entries()) visit(member, placeOfMember(node, place, index), level + 1)
  }
  for (const [index, node] of steps.entries()) visit(node, ['steps', index], 1)
  if (on_failure) visit(on_failure, ['on_failure'], 1)
  if (places.size > MAX_NODES) {
    throw refusalAt(['steps'], `has ${places.size} nodes; the limit is ${MAX_NODES}. Move some into a subworkflow`)
  }
}
