/** The builder at run time: it writes the document's nodes and collects their bodies. */
import type { DefinitionDocument } from '../../definition/types.ts'
import { toWire } from '../casing.ts'
import type { StepBody } from '../context.ts'
import { jsonText } from '../json-text.ts'
import { toJsonSchema } from './input-schema.ts'
import type { ChildOptions, LoopOptions, RemoteOptions, SequenceOptions, WorkflowOptions } from './options.ts'
import type { Workflow } from './workflow.ts'

type Node = Record<string, unknown>
type Build = (members: NodeList) => unknown

/** What all the node lists of one workflow share. */
interface Shared {
  ids: Set<string>
  bodies: Map<string, StepBody>
  children: Set<Workflow>
  revision: number
}

const UNDOABLE_KINDS: unknown[] = ['task', 'agent', 'subworkflow', 'wait_event']

/** The top-level steps, or the members of one container. */
class NodeList {
  protected readonly nodes: Node[] = []
  protected readonly shared: Shared
  protected outputTemplate: unknown

  constructor(shared: Shared) {
    this.shared = shared
  }

  step(id: string, body: StepBody, options: object = {}): this {
    return this.#add(id, { kind: 'task', ...options }).#setBody(id, body)
  }

  agent(id: string, body: StepBody, options: object = {}): this {
    return this.#add(id, { kind: 'agent', ...options }).#setBody(id, body)
  }

  remote(id: string, options: Partial<RemoteOptions> = {}): this {
    if (options.pool === undefined) {
      throw new TypeError(`the remote step "${id}" needs a pool, so that only the service with its body is given it`)
    }
    return this.#add(id, { kind: 'task', ...options })
  }

  compensate(id: string, body: StepBody, options: object = {}): this {
    const last = this.nodes.at(-1)
    if (!last || last.compensate || !UNDOABLE_KINDS.includes(last.kind)) {
      throw new TypeError(
        `compensate("${id}") must come right after the step, agent, subworkflow or waitFor that it undoes`,
      )
    }
    last.compensate = this.#node(id, options)
    return this.#setBody(id, body)
  }

  subworkflow(id: string, { definition, ...options }: ChildOptions): this {
    if (typeof definition !== 'object') return this.#add(id, { kind: 'subworkflow', definition, ...options })
    this.shared.children.add(definition)
    const version = options.version ?? definition.document().version
    return this.subworkflow(id, { ...options, definition: definition.id, version })
  }

  sleep(id: string, options: object): this {
    return this.#add(id, { kind: 'sleep', ...options })
  }

  sleepUntil(id: string, options: object): this {
    return this.#add(id, { kind: 'sleep_until', ...options })
  }

  waitFor(id: string, options: object): this {
    return this.#add(id, { kind: 'wait_event', ...options })
  }

  fail(id: string, options: object): this {
    return this.#add(id, { kind: 'fail', ...options })
  }

  sequence(id: string, build: Build, options: SequenceOptions = {}): this {
    const { nodes, outputTemplate } = this.#members(id, build)
    if (outputTemplate !== undefined && options.output !== undefined) {
      throw new TypeError(`the sequence "${id}" has both an output option and an output() call. Keep one.`)
    }
    const { output = outputTemplate } = options
    return this.#add(id, { kind: 'sequence', ...options, steps: nodes, output })
  }

  switch(id: string, build: Build, options: object = {}): this {
    return this.#add(id, { kind: 'switch', ...options, branches: this.#branches(id, build) })
  }

  parallel(id: string, build: Build, options: object = {}): this {
    return this.#add(id, { kind: 'parallel', ...options, branches: this.#branches(id, build) })
  }

  foreach(id: string, options: object, build: Build): this {
    return this.#add(id, { kind: 'foreach', ...options, body: this.oneNode(id, `${id}_body`, build) })
  }

  loop(id: string, options: LoopOptions, build: Build): this {
    if (options.until !== undefined && options.onMax === undefined) {
      const choices = "onMax: 'fail' if that is an error, or onMax: 'succeed' to go on with the last round"
      throw new TypeError(`the loop "${id}" may reach maxIterations before its until holds. Add ${choices}.`)
    }
    return this.#add(id, { kind: 'loop', ...options, body: this.oneNode(id, `${id}_body`, build) })
  }

  output(template: unknown): this {
    this.outputTemplate = template
    this.shared.revision++
    return this
  }

  /** The node that `build` adds, or a sequence if it adds several or an output. */
  protected oneNode(owner: string, sequenceId: string, build: Build): Node {
    const { nodes, outputTemplate: output } = this.#members(owner, build)
    if (nodes[0] && nodes.length === 1 && output === undefined) return nodes[0]
    return this.#node(sequenceId, { kind: 'sequence', steps: nodes, output })
  }

  #branches(id: string, build: Build): Node[] {
    const { nodes, outputTemplate } = this.#members(id, build)
    if (outputTemplate === undefined) return nodes
    throw new TypeError(`the branches of "${id}" have no output of their own. Call output() inside a sequence.`)
  }

  #members(owner: string, build: Build): NodeList {
    if (typeof build !== 'function') {
      throw new TypeError(`"${owner}" needs a function that adds its nodes; got ${typeof build}`)
    }
    const members = new NodeList(this.shared)
    build(members)
    if (members.nodes.length > 0) return members
    throw new TypeError(`"${owner}" is empty: add a node to the builder that its function is given`)
  }

  #add(id: string, fields: object): this {
    this.nodes.push(this.#node(id, fields))
    return this
  }

  #node(id: string, fields: object): Node {
    const { ids } = this.shared
    if (ids.has(id)) throw new TypeError(`the id "${id}" is used twice in one workflow`)
    ids.add(id)
    this.shared.revision++
    return { id, ...toWire(fields) }
  }

  #setBody(id: string, body: StepBody): this {
    if (typeof body !== 'function') throw new TypeError(`the body of "${id}" must be a function; got ${typeof body}`)
    this.shared.bodies.set(id, body)
    return this
  }
}

export class Draft extends NodeList implements Workflow {
  readonly id: string
  readonly #options: WorkflowOptions
  readonly #inputSchema: unknown
  #onFailure: Node | undefined

  constructor(options: WorkflowOptions) {
    super({ ids: new Set(), bodies: new Map(), children: new Set(), revision: 0 })
    this.id = options.id
    this.#options = options
    this.#inputSchema = toJsonSchema(options.id, options.inputSchema)
  }

  get bodies(): Workflow['bodies'] {
    return this.shared.bodies
  }

  get children(): Workflow['children'] {
    return this.shared.children
  }

  get revision(): number {
    return this.shared.revision
  }

  onFailure(build: Build): this {
    if (this.#onFailure) throw new TypeError(`"${this.id}" already has an onFailure. Add all its steps in one call.`)
    this.#onFailure = this.oneNode('onFailure', 'on_failure', build)
    return this
  }

  document(): DefinitionDocument {
    const { id, version, description, ...options } = this.#options
    const body = toWire({
      ...options,
      inputSchema: this.#inputSchema,
      steps: this.nodes,
      output: this.outputTemplate,
      onFailure: this.#onFailure,
    })
    return JSON.parse(jsonText(id, { id, version, description, body }))
  }
}
