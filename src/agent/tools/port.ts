import type { CallFacts } from '../diagnostics/records.ts'
import type { StepProgress } from '../durable.ts'
import { AgentError } from '../errors.ts'
import type { CallResult, Visit } from '../visit.ts'
import type { Tool, ToolBinding } from './registry.ts'

export type ToolResult<Value> = CallResult<Value, { toolId: string } & Pick<CallFacts, 'replayed'>>

interface CallOptions {
  /** Ends this call only. The run's own cancellation and deadline still apply. */
  signal?: AbortSignal
  /** With `false`, a durable step's next attempt makes the call again, as a poll needs. Default: it gets the saved result. */
  save?: boolean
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
  async function invoke({ input, signal, save = true, ...which }: Request): Promise<ToolResult<unknown>> {
    if (!binding) {
      const message = 'No tool runtime is bound. Pass tools to the constructor, or call bindToolRuntime.'
      throw new AgentError('NOT_BOUND', message, { nodeId })
    }
    const toolId = 'tool' in which ? which.tool.id : which.toolId
    const keyed = progress?.toolCalls.begin(visit.place.visit, toolId, input, save)
    const replay = keyed?.replay
    if (replay) return visit.call({ toolId }, { input, signal, replayed: true }, () => replay.value)
    const result = await visit
      .call({ toolId }, { input, signal }, ({ id, cancellation }) => {
        const idempotencyKey = keyed?.idempotencyKey ?? id
        const call = { signal: cancellation.signal, nodeId, runId, invocationId: id, idempotencyKey }
        return binding.invoke({ toolId, input, ...call })
      })
      .catch((error: unknown) => {
        keyed?.failed()
        throw error
      })
    // A node that has ended does not run again.
    const saved = visit.open && keyed?.toSave(result.value)
    if (saved) await progress?.saveResult(saved)
    return result
  }
  return { invoke } as ToolPort
}
