import type { StandardSchemaV1 } from '@standard-schema/spec'
import { AgentError, checkFunction, listNames, quote } from '../errors.ts'
import { checkSchema, conform } from '../schema.ts'

export interface ToolCall {
  /** Aborts with the call's own signal or the run's. */
  signal: AbortSignal
  nodeId: string
  runId: string
  invocationId: string
  /** Hand it to the API that you call. In a durable step, a later attempt's repeat of this call has the same key. */
  idempotencyKey: string
}

export interface ToolRequest extends ToolCall {
  toolId: string
  input: unknown
}

/** A tool runtime. `invoke` returns the tool's value. */
export interface ToolBinding {
  invoke(request: ToolRequest): unknown
}

/** `Input` is what callers pass and `Parsed` what `execute` gets; `Returned` is what it returns and `Output` what callers get. */
export interface Tool<Input = unknown, Output = unknown, Parsed = unknown, Returned = unknown> {
  id: string
  description?: string
  inputSchema?: StandardSchemaV1<Input, Parsed>
  outputSchema?: StandardSchemaV1<unknown, Output>
  execute(input: Parsed, call: ToolCall): Returned | PromiseLike<Returned>
}

/** Lets the compiler infer a tool's types, for `execute` and for `tools.invoke({ tool, input })`. */
export function defineTool<Parsed, Returned, Input = Parsed, Output = Returned>(
  tool: Tool<Input, Output, Parsed, Returned>,
): Tool<Input, Output, Parsed, Returned> {
  return tool
}

export class ToolRegistry implements ToolBinding {
  readonly #tools = new Map<string, Tool>()

  register<Parsed>(tool: Tool<unknown, unknown, Parsed>): this {
    return this.registerAll([tool])
  }

  /** Registers all of them or, if one is refused, none. */
  registerAll(tools: Iterable<Tool>): this {
    const added = new Map<string, Tool>()
    for (const tool of tools) {
      const { id, inputSchema, outputSchema } = tool
      if (typeof id !== 'string' || id === '')
        throw new AgentError('INVALID_ARGUMENT', 'A tool needs an id that is not empty.')
      if (this.#tools.has(id) || added.has(id)) {
        throw new AgentError('DUPLICATE_ID', `Two tools have the id ${quote(id)}. Rename one.`)
      }
      checkFunction(`The execute of tool ${quote(id)}`, tool.execute)
      if (inputSchema) checkSchema(`The inputSchema of tool ${quote(id)}`, inputSchema)
      if (outputSchema) checkSchema(`The outputSchema of tool ${quote(id)}`, outputSchema)
      added.set(id, tool)
    }
    for (const [id, tool] of added) this.#tools.set(id, tool)
    return this
  }

  /** In the order registered, for a prompt that offers them to a model. */
  list(): Tool[] {
    return [...this.#tools.values()]
  }

  async invoke({ toolId, input, ...call }: ToolRequest): Promise<unknown> {
    const tool = this.#tools.get(toolId)
    const name = `tool ${quote(toolId)}`
    if (!tool) {
      throw new AgentError(
        'UNKNOWN_TOOL',
        `There is no ${name}. Register it; registered: ${listNames(this.#tools.keys())}.`,
      )
    }
    const parsed = tool.inputSchema
      ? await conform(tool.inputSchema, input, 'TOOL_INPUT', `The input of ${name}`)
      : input
    call.signal.throwIfAborted()
    const output = await tool.execute(parsed, call)
    return tool.outputSchema ? conform(tool.outputSchema, output, 'TOOL_OUTPUT', `The output of ${name}`) : output
  }
}
