import { expected } from '../common/invariant.ts'
import type {
  Compensation,
  ContainerNode,
  DefinitionBody,
  MemberNode,
  WaitEventNode,
  Work,
  WorkflowNode,
} from '../definition/types.ts'

/** Where a node stands in its definition. */
export interface Position {
  node: WorkflowNode | Compensation
  /** The index of the top-level node that it is, or is part of. */
  top: number
  container?: ContainerNode
  /** For a compensation: the node that it undoes. */
  undoes?: MemberNode
}

/** A definition with its nodes indexed by id. */
export class Plan {
  readonly body: DefinitionBody
  readonly #positions = new Map<string, Position>()

  constructor(body: DefinitionBody) {
    this.body = body
    for (const [top, node] of body.steps.entries()) {
      this.#add({ node, top })
      if (isContainer(node)) for (const member of membersOf(node)) this.#add({ node: member, top, container: node })
    }
  }

  /** The node that a step key names, if this definition could have made that key. */
  findByKey(key: string): Position | undefined {
    const [, topId = '', index, memberId] = /^([^[/]+)(?:\[(\d+)\])?(?:\/(.+))?$/.exec(key) ?? []
    const top = this.#positions.get(topId)
    if (!top || top.container || top.undoes) return undefined
    if (key === topId) return top
    if (!isContainer(top.node)) return undefined
    const at = top.node.kind === 'parallel' ? top.node.branches.findIndex(({ id }) => id === memberId) : Number(index)
    const member = at >= 0 ? memberAt(top.node, at) : undefined
    return member?.key === key ? this.position(member.node.id) : undefined
  }

  find(id: string): Position | undefined {
    return this.#positions.get(id)
  }

  position(id: string): Position {
    return expected(this.#positions.get(id), `node ${id}`)
  }

  /** A task, an agent or a compensation. */
  work(id: string): Work & { kind?: 'task' | 'agent' } {
    return this.position(id).node as Work
  }

  positions(): MapIterator<Position> {
    return this.#positions.values()
  }

  #add(position: Position): void {
    const { node } = position
    this.#positions.set(node.id, position)
    if ('compensate' in node && node.compensate) this.#add({ ...position, node: node.compensate, undoes: node })
  }
}

export function isContainer(node: WorkflowNode | Compensation): node is ContainerNode {
  return node.kind === 'parallel' || node.kind === 'foreach' || node.kind === 'loop'
}

export function membersOf(node: ContainerNode): MemberNode[] {
  return node.kind === 'parallel' ? node.branches : [node.body]
}

export function memberAt(node: ContainerNode, index: number): { node: MemberNode; key: string } {
  if (node.kind === 'foreach') return { node: node.body, key: `${node.id}[${index}]` }
  if (node.kind === 'loop') return { node: node.body, key: `${node.id}[${index}]/${node.body.id}` }
  const branch = expected(node.branches[index], `branch ${index} of ${node.id}`)
  return { node: branch, key: `${node.id}/${branch.id}` }
}

export function eventsOf(node: WaitEventNode): string[] {
  return typeof node.event === 'string' ? [node.event] : node.event
}
