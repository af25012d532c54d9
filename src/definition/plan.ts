/** A definition with its nodes indexed, and the step keys that they make. */
import { expected } from '../common/invariant.ts'
import { compensationOf, membersOf } from './tree.ts'
import type { Compensation, DefinitionBody, TaskNode, WorkflowNode } from './types.ts'

/** The id, and the step key, of the sequence that a definition's top-level steps form. */
export const ROOT = ''

export type AnyNode = WorkflowNode | Compensation

/** Where a node stands in its definition. */
export interface Position {
  node: AnyNode
  /** Its container or, for a compensation, the node that it undoes. The root and `on_failure` have none. */
  parent?: Position
  members: Position[]
  compensation?: Position
  isCompensation: boolean
  /** Its parent's body made it, so it is in no plan. */
  fromCode?: boolean
  /** It is `on_failure`, or inside it. */
  onFailure: boolean
  /** Its index among its container's members. */
  order: number
  /** The index of the top-level node that it is, or is part of. For `on_failure`, one past the last. */
  top: number
  /** Nodes are numbered in the order written, so those inside this one are `serial + 1` to `lastSerial`. */
  serial: number
  lastSerial: number
  /** The `foreach` and `loop` nodes around it, outermost first. */
  iterations: Position[]
  /** Its step key, with `[]` for each item or round. */
  pattern: string
}

/** A node in one item or round of each `foreach` and `loop` around it. */
export interface Step<Node extends AnyNode = AnyNode> {
  key: string
  node: Node
  position: Position
  /** One for each of `position.iterations`. */
  indices: number[]
}

const INDEX = /\[(0|[1-9]\d*)\]/g

export class Plan {
  readonly body: DefinitionBody
  readonly root: Position
  readonly onFailure: Position | undefined
  readonly #byId = new Map<string, Position>()
  readonly #byPattern = new Map<string, Position>()

  constructor(body: DefinitionBody) {
    const { steps, output, on_failure } = body
    const outermost = { isCompensation: false, order: 0, iterations: [] }
    this.body = body
    this.root = this.#add(
      { id: ROOT, kind: 'sequence', steps, output },
      { ...outermost, onFailure: false, top: 0, pattern: ROOT },
    )
    this.onFailure =
      on_failure && this.#add(on_failure, { ...outermost, onFailure: true, top: steps.length, pattern: on_failure.id })
  }

  find(id: string): Position | undefined {
    return this.#byId.get(id)
  }

  position(id: string): Position {
    return expected(this.#byId.get(id), `node ${id}`)
  }

  /** Every node and compensation in the order written, without the root. */
  positions(): Position[] {
    return [...this.#byId.values()].slice(1)
  }

  /** The step that a key names, if this definition could have made that key. */
  findStep(key: string): Step | undefined {
    const indices: number[] = []
    const pattern = key.includes('[')
      ? key.replace(INDEX, (_, index) => {
          indices.push(Number(index))
          return '[]'
        })
      : key
    const position = this.#byPattern.get(pattern)
    return position?.iterations.length === indices.length ? { key, node: position.node, position, indices } : undefined
  }

  /** Give `code` for a step from code: its node. */
  step(key: string, code?: WorkflowNode): Step {
    if (code) return codeStepOf(this.step(key.slice(0, -code.id.length - 1)), code)
    return expected(this.findStep(key), `step ${key}`)
  }

  /** A task, an agent or a compensation. */
  work(id: string): TaskNode | Compensation {
    return this.position(id).node as TaskNode | Compensation
  }

  #add(node: AnyNode, where: Omit<Position, 'node' | 'members' | 'serial' | 'lastSerial'>): Position {
    const position: Position = { ...where, node, members: [], serial: this.#byId.size, lastSerial: 0 }
    const { onFailure, top, pattern } = position
    const isRoot = node.id === ROOT
    const iterates = node.kind === 'foreach' || node.kind === 'loop'
    const iterations = iterates ? [...where.iterations, position] : where.iterations
    const inside = { parent: position, onFailure, iterations, isCompensation: false }
    this.#byId.set(node.id, position)
    this.#byPattern.set(pattern, position)
    position.members = membersOf(node).map((member, order) =>
      this.#add(member, { ...inside, order, top: isRoot ? order : top, pattern: patternOfMember(position, member) }),
    )
    const undo = compensationOf(node)
    if (undo) {
      const undoPattern = pattern === node.id ? undo.id : `${pattern}/${undo.id}`
      position.compensation = this.#add(undo, { ...inside, isCompensation: true, order: 0, top, pattern: undoPattern })
    }
    position.lastSerial = this.#byId.size - 1
    return position
  }
}

function patternOfMember({ node, pattern }: Position, member: WorkflowNode): string {
  if (node.kind === 'foreach') return `${pattern}[]`
  if (node.kind === 'loop') return `${pattern}[]/${member.id}`
  return pattern === ROOT ? member.id : `${pattern}/${member.id}`
}

/** `indices` may go on past those that the position needs. */
export function stepAt(position: Position, indices: number[] = []): Step {
  const { node, pattern, iterations } = position
  let used = 0
  const key = iterations.length === 0 ? pattern : pattern.replaceAll('[]', () => `[${indices[used++]}]`)
  return { key, node, position, indices: indices.slice(0, iterations.length) }
}

/** A step that the body of another made. Its node's id is its name. */
export function codeStepOf(body: Step, node: WorkflowNode): Step {
  const { position: parent, indices } = body
  const own = { node, parent, members: [], compensation: undefined, fromCode: true, order: 0 }
  return {
    key: `${body.key}/${node.id}`,
    node,
    position: { ...parent, ...own, pattern: `${parent.pattern}/${node.id}` },
    indices,
  }
}

export function parentOf({ position, indices }: Step): Step | undefined {
  return position.parent && stepAt(position.parent, indices)
}

/** A container's step, branch, item or round of that index. */
export function memberOf({ position, indices, key }: Step, index: number): Step {
  const iterates = position.members[0]?.iterations.at(-1) === position
  const member = expected(position.members[iterates ? 0 : index], `member ${index} of ${key}`)
  return stepAt(member, iterates ? [...indices, index] : indices)
}

/** Whether `inner` is `outer` or lies inside it. */
export function isWithin(inner: Position, outer: Position): boolean {
  return outer.serial <= inner.serial && inner.serial <= outer.lastSerial
}

/** Whether a worker runs it. */
export function isWork({ node }: Position): boolean {
  return node.kind === undefined || node.kind === 'task' || node.kind === 'agent'
}
