import { formatPlace, type Place, refusalAt } from '../common/field-path.ts'
import { MAX_NODES } from '../common/limits.ts'
import type { MemberNode, WorkflowNode } from './types.ts'

/** Where an id is declared. */
export interface Declaration {
  role: 'step' | 'member' | 'compensation'
  place: Place
  /** The top-level node that it is, or belongs to. */
  owner: WorkflowNode
}

export type Outline = ReadonlyMap<string, Declaration>

/** A node's branches or body, each with its place. */
export function membersOf(node: WorkflowNode, place: Place): [MemberNode, Place][] {
  if (node.kind === 'parallel') return node.branches.map((branch, index) => [branch, [...place, 'branches', index]])
  return 'body' in node ? [[node.body, [...place, 'body']]] : []
}

/** Lists every id in a definition. Refuses a repeated one, and too many. */
export function outlineOf(steps: WorkflowNode[]): Outline {
  const outline = new Map<string, Declaration>()
  const declare = (id: string, declaration: Declaration): void => {
    const earlier = outline.get(id)
    if (earlier) {
      const complaint = `is "${id}", which ${formatPlace(earlier.place)} already has. Ids must be unique in a definition`
      throw refusalAt([...declaration.place, 'id'], complaint)
    }
    outline.set(id, declaration)
  }
  const visit = (node: WorkflowNode, place: Place, owner: WorkflowNode): void => {
    declare(node.id, { role: node === owner ? 'step' : 'member', place, owner })
    if ('compensate' in node && node.compensate) {
      declare(node.compensate.id, { role: 'compensation', place: [...place, 'compensate'], owner })
    }
    for (const [member, memberPlace] of membersOf(node, place)) visit(member, memberPlace, owner)
  }
  for (const [index, node] of steps.entries()) visit(node, ['steps', index], node)
  if (outline.size > MAX_NODES) {
    throw refusalAt(['steps'], `has ${outline.size} nodes; the limit is ${MAX_NODES}. Move some into a subworkflow`)
  }
  return outline
}

/** Why `steps.<id>` is out of reach, for an id that is declared. `current` is the top-level node that reads it. */
export function whyUnreadable(id: string, { role, owner }: Declaration, current: WorkflowNode | undefined): string {
  if (role === 'compensation') return `${id} is a compensation, whose result cannot be read.`
  if (role === 'step') {
    return owner === current ? `${id} has not ended at this point.` : `${id} is declared later, and has not run yet.`
  }
  const route = `steps.${owner.id}.${owner.kind === 'parallel' ? id : 'outputs'}`
  return `${id} is inside the ${owner.kind} ${owner.id}. Once that has ended, read ${route}.`
}
