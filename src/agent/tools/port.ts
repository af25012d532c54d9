import type { StepProgress } from '../durable.ts'
import { AgentError } from '../errors.ts'
import type { CallResult, Visit } from '../visit.ts'
import type { Tool, ToolBinding } from './registry.ts'

export type ToolResult<Value> = CallResult<Value, { toolId: string }>

interface CallOptions {
  /** Ends this call only. The run's own cancellation and deadline still apply. */
  signal?: AbortSignal
}

export interface ToolPort {
  /** Calls the bound tool that has this tool's id, with the input and the value typed by it. */
  invoke<Input, Output>(
    request: { tool: Tool<Input, Output>; input: NoInfer<Input> } & CallOptions,
  ): Promise<ToolResult<Output>>
  /** An id says nothing of types: the value fits any field, and `invoke<Value>(…)` lets you look inside it. */
  invoke<Value = never>(request: { toolId: string; input?: unknown } & CallOptions): Promise<ToolResult<Value>>
}

type Request = ({ tool: Tool } | { toolId: string }) & { input?: unknown } & CallOptions

export function toolPort(
  visit: Visit,
  runId: string,
  binding: ToolBinding | undefined,
  progress: StepProgress | undefined,
): ToolPort {
  const { nodeId } = visit.place
  async function invoke({ input, signal, ...which }: Request): Promise<ToolResult<unknown>> {
    if (!binding) {
      const message = 'No tool runtime is bound. Pass tools to the constructor, or call bindToolRuntime.'
      throw new AgentError('NOT_BOUND', message, { nodeId })
    }
    const toolId = 'tool' in which ? which.tool.id : which.toolId
    const key = progress?.toolKey(visit.place.visit, toolId, input)
    return visit.call({ toolId }, { input, signal }, ({ id, cancellation }) =>
      binding.invoke({
        toolId,
        input,
        signal: cancellation.signal,
        nodeId,
        runId,
        invocationId: id,
        idempotencyKey: key ?? id,
      }),
    )
  }
  return { invoke } as ToolPort
}
