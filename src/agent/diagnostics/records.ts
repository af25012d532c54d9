import type { ModelUsage } from '../../sdk/context.ts'

export interface ProgressReport {
  /** Kept in every mode. Unknown unless you report it. */
  usedModel?: boolean
  /** Read only in `content` mode. */
  payload?: unknown
}

export interface SubFlowEntry {
  readonly id: number
  readonly name: string
  /** `pending` from `write` until `fix`. */
  readonly status: 'pending' | 'done'
  readonly intent?: unknown
  readonly result?: unknown
}

export interface ErrorSummary {
  name: string
  code?: string
  /** Only in `content` mode: a message may quote private data. */
  message?: string
}

export type CallSubject = { toolId: string } | { modelId: string; transportId?: string }

export interface CallFacts {
  usage?: ModelUsage
  /** The value came from the step's checkpoint, and the provider or the tool was not called. */
  replayed?: true
}

type CallEvent<Kind extends string, Subject> = Subject & { invocationId: string } & (
    | { type: `${Kind}.start`; input?: unknown }
    | ({ type: `${Kind}.complete`; durationMs: number; output?: unknown } & CallFacts)
    | ({ type: `${Kind}.error`; durationMs: number; error: ErrorSummary } & CallFacts)
  )

interface NodeExit extends ProgressReport {
  routeId?: string
  conditionId?: string
  update?: unknown
}

/** `input`, `output`, `update`, `payload` and a sub-flow entry's `intent` and `result` appear only in `content` mode. */
export type ExecutionEvent =
  | { type: 'node.enter' }
  | ({ type: 'node.jump'; targetNodeId: string } & NodeExit)
  | ({ type: 'node.complete'; output?: unknown } & NodeExit)
  | { type: 'node.error'; error: ErrorSummary }
  | ({ type: 'node.progress'; subFlow?: SubFlowEntry } & ProgressReport)
  | CallEvent<'tool', { toolId: string }>
  | CallEvent<'model', { modelId: string; transportId?: string }>

export type ExecutionRecord = ExecutionEvent & {
  /** The run's own id, which `toChain` takes. */
  workflowInvocationId: string
  workflowId: string
  agentId: string
  branchId: string
  nodeId: string
  /** Counts the run's node executions from 1. */
  visit: number
  round: number
  /** Counts the run's records from 1. */
  sequence: number
  /** Epoch milliseconds. */
  time: number
  /** The `scope` of a bound model runtime. */
  scope?: Readonly<Record<string, unknown>>
}

/** What it throws or rejects with is ignored: watching a run cannot fail it. */
export type Observer = (record: ExecutionRecord) => unknown

export interface ExecutionOptions {
  observe?: Observer
  /** Default `metadata`. `content` also records prompts, payloads, patches, results and error messages. */
  mode?: 'metadata' | 'content'
}
