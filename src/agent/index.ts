export type { ModelUsage } from '../sdk/context.ts'
export type { AgentCache, AgentCachePort, CacheAddress, CacheSpace } from './caches/external.ts'
export type { CacheOptions, NodeCache } from './caches/memory.ts'
export type { BranchIdentity, Checkpoint } from './checkpoints.ts'
export type { NodeContext } from './context.ts'
export type { Chain, NodeExecution } from './diagnostics/history.ts'
export type { ExecutionOptions, ExecutionRecord, ProgressReport, SubFlowEntry } from './diagnostics/records.ts'
export type { SubFlowLogger } from './diagnostics/sub-flow.ts'
export { AgentCoreEngine } from './engine.ts'
export { AgentError, type AgentErrorCode, ModelError, WorkflowContractError } from './errors.ts'
export { requireWorkflowValue, type StepOutcome } from './graph/paths.ts'
export { type ConditionOptions, type RouteOptions, route } from './graph/route.ts'
export type { Topology, TopologyEdge, TopologyNode } from './graph/topology.ts'
export type { CompleteRoute, JumpRoute, Route, WorkflowDefinition, WorkflowNode } from './graph/types.ts'
export { defineWorkflow, type Workflow } from './graph/workflow.ts'
export { type AiSdkLanguageModel, fromAiSdk } from './models/ai-sdk.ts'
export type { ModelBudget, UsageTotals } from './models/budget.ts'
export type { Measurement, ModelPort, PreparedCall } from './models/port.ts'
export type { ModelResult } from './models/runner.ts'
export type { StreamedText } from './models/text-stream.ts'
export { defineTransport } from './models/transport.ts'
export type {
  Message,
  ModelConfig,
  ModelInput,
  ModelProvider,
  ModelRuntime,
  StreamOptions,
  Transport,
} from './models/types.ts'
export type { AgentOptions, BranchResources, ForkOptions, RunOptions } from './options.ts'
export type { ToolPort, ToolResult } from './tools/port.ts'
export {
  defineTool,
  type Tool,
  type ToolBinding,
  type ToolCall,
  ToolRegistry,
  type ToolRequest,
} from './tools/registry.ts'
export type { Invocation } from './visit.ts'
