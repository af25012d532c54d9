import type { AgentCache } from './caches/external.ts'
import type { NodeCache } from './caches/memory.ts'
import type { ProgressReport } from './diagnostics/records.ts'
import type { SubFlowLogger } from './diagnostics/sub-flow.ts'
import type { ModelPort } from './models/port.ts'
import type { ToolPort } from './tools/port.ts'

/** What one execution of one node may use. Every member can be destructured. */
export interface NodeContext<App = unknown> {
  /** The engine's `app`. */
  readonly app: App
  /** The `workflowInvocationId` of this run's records. */
  readonly runId: string
  readonly nodeId: string
  readonly round: number
  /** Aborts when the run is cancelled, times out or fails. */
  readonly signal: AbortSignal
  readonly model: ModelPort
  readonly tools: ToolPort
  readonly cache: NodeCache
  /** Absent unless the engine was given an `agentCache` port. */
  readonly agentCache?: AgentCache
  /** Emits a `node.progress` record. It changes neither state nor routing. */
  report(report: ProgressReport): void
  /** Returns the one logger of this node execution. */
  createSubFlowLogger(): SubFlowLogger
}
