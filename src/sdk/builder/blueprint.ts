import type { DefinitionDocument } from '../../definition/types.ts'
import { toWire } from '../casing.ts'
import type { StepBody } from '../context.ts'
import { jsonText } from '../json-text.ts'
import { toJsonSchema } from './input-schema.ts'
import type { ChildOptions, LoopOptions, WorkflowOptions } from './options.ts'

/** A definition together with the code of its steps: what a Worker serves and a Client starts. */
export interface Workflow<Input = unknown, Output = unknown> {
  readonly id: string
  /** The definition as the engine stores it: what you wrote, with no defaults filled in. */
  document(): DefinitionDocument
  /** By step id. */
  readonly bodies: ReadonlyMap<string, StepBody>
  /** The workflow objects given as subworkflows. */
  readonly children: ReadonlySet<Workflow>
  /** Grows with every change. */
  readonly revision: number
  /** For the compiler only. */
  readonly '~types'?: { input: Input; output: Output }
}

/** Each workflow once, and children before their parents. */
export function withDescendants(workflows: readonly Workflow[]): Workflow[] {
  const seen = new Set<Workflow>()
  const visit = (workflow: Workflow): Workflow[] => {
    if (seen.has(workflow)) return []
    seen.add(workflow)
    return [...[...workflow.children].flatMap(visit), workflow]
  }
  return workflows.flatMap(visit)
}

type Node = Record<string, unknown>
type Build = (members: NodeList) => unknown

/** What all the node lists of one workflow share. */
interface Ledger {
  ids: Set<string>
  bodies: Map<string, StepBody>
  children: Set<Workflow>
}

/** The nodes that may stand anywhere: at the top, as a branch or as a body. */
class NodeList {
  readonly nodes: Node[] = []
  protected readonly ledger: Ledger

  constructor(ledger: Ledger) {
    this.ledger = ledger
  }

  step(id: string, body: StepBody, options: object = {}): this {
    return this.add(this.#work(id, body, { kind: 'task', ...options }))
  }

  agent(id: string, body: StepBody, options: object = {}): this {
    return this.add(this.#work(id, body, { kind: 'agent', ...options }))
  }

  subworkflow(id: string, { definition, ...options }: ChildOptions): this {
    if (typeof definition !== 'object') return this.add(this.node(id, { kind: 'subworkflow', definition, ...options }))
    this.ledger.children.add(definition)
    const version = options.version ?? definition.document().version
    return this.subworkflow(id, { ...options, definition: definition.id, version })
  }

  compensate(id: string, body: StepBody, options: object = {}): this {
    const last = this.nodes.at(-1)
    if (!last || last.compensate || !['task', 'agent', 'subworkflow'].includes(String(last.kind))) {
      throw new TypeError(`compensate("${id}") must come right after the step, agent or subworkflow that it undoes`)
    }
    last.compensate = this.#work(id, body, options)
    return this
  }

  protected add(node: Node): this {
    this.nodes.push(node)
    return this
  }

  protected node(id: string, options: object): Node {
    const { ids } = this.ledger
    if (ids.has(id)) throw new TypeError(`the id "${id}" is used twice in one workflow`)
    ids.add(id)
    return { id, ...toWire(options) }
  }

  #work(id: string, body: StepBody, options: object): Node {
    if (typeof body !== 'function') throw new TypeError(`the body of "${id}" must be a function; got ${typeof body}`)
    const node = this.node(id, options)
    this.ledger.bodies.set(id, body)
    return node
  }
}

/** The builder at run time. `WorkflowBuilder` is the same object as the compiler sees it. */
export class Blueprint extends NodeList implements Workflow {
  readonly id: string
  readonly #options: WorkflowOptions
  readonly #inputSchema: unknown
  #output: unknown
  #outputsSet = 0

  constructor(options: WorkflowOptions) {
    super({ ids: new Set(), bodies: new Map(), children: new Set() })
    this.id = options.id
    this.#options = options
    this.#inputSchema = toJsonSchema(options.id, options.inputSchema)
  }

  get bodies(): Workflow['bodies'] {
    return this.ledger.bodies
  }

  get children(): Workflow['children'] {
    return this.ledger.children
  }

  get revision(): number {
    return this.ledger.ids.size + this.#outputsSet
  }

  sleep(id: string, options: object): this {
    return this.add(this.node(id, { kind: 'sleep', ...options }))
  }

  sleepUntil(id: string, options: object): this {
    return this.add(this.node(id, { kind: 'sleep_until', ...options }))
  }

  waitFor(id: string, options: object): this {
    return this.add(this.node(id, { kind: 'wait_event', ...options }))
  }

  parallel(id: string, build: Build, options: object = {}): this {
    return this.add(this.node(id, { kind: 'parallel', ...options, branches: this.#members(build) }))
  }

  foreach(id: string, options: object, build: Build): this {
    return this.add(this.node(id, { kind: 'foreach', ...options, body: this.#body(id, build) }))
  }

  loop(id: string, options: LoopOptions, build: Build): this {
    if (options.until !== undefined && options.onMax === undefined) {
      const choices = "onMax: 'fail' if that is an error, or onMax: 'succeed' to go on with the last round"
      throw new TypeError(`the loop "${id}" may reach maxIterations before its until holds. Add ${choices}.`)
    }
    return this.add(this.node(id, { kind: 'loop', ...options, body: this.#body(id, build) }))
  }

  output(template: unknown): this {
    this.#output = template
    this.#outputsSet++
    return this
  }

  document(): DefinitionDocument {
    const { id, version, ...options } = this.#options
    const body = toWire({ ...options, inputSchema: this.#inputSchema, steps: this.nodes, output: this.#output })
    return JSON.parse(jsonText(id, { id, version, body }))
  }

  #members(build: Build): Node[] {
    const members = new NodeList(this.ledger)
    build(members)
    return members.nodes
  }

  #body(id: string, build: Build): Node {
    const members = this.#members(build)
    if (members[0] && members.length === 1) return members[0]
    throw new TypeError(
      `the body of "${id}" must be one node; got ${members.length}. Use a subworkflow for several steps.`,
    )
  }
}
