import type { ErrorBody } from '../common/errors.ts'
import type { Json, JsonObject } from '../common/json-types.ts'
import type { DefinitionDocument, Effect } from '../definition/types.ts'
import type { AttemptStatus, Correlation, PublishedDefinition, RunStatus } from './runs.ts'

export const DEFAULT_LEASE_MS = 30_000
export const DEFAULT_POOL = 'default'
/** Items in one report, and follow-on leases that one report may ask for. */
export const MAX_REPORT_ITEMS = 1_000

export type ErrorClass = 'retryable' | 'fatal' | 'invalid_input' | 'cancelled' | 'unservable'

export type StepError = {
  class: ErrorClass
  message: string
  details?: Json
  retry_after_ms?: number
  in_doubt?: boolean
}

export type Usage = {
  model?: string
  /** The name that the call asked for, where the response gave another as `model`. Either may have the price. */
  request_model?: string
  provider?: string
  /** Cached tokens included. */
  input_tokens?: number
  output_tokens?: number
  total_tokens?: number
  input_details?: Record<string, number>
  output_details?: Record<string, number>
  /** A price that the worker already knows. The engine takes it as it is. */
  cost_usd?: number
  /** How many calls of about the same size this entry sums. Default: 1. */
  calls?: number
}

export type Span = {
  span_id: string
  parent_span_id?: string
  name: string
  kind: string
  status: 'ok' | 'error' | 'running'
  start_time: string
  end_time?: string
  model?: string
  provider?: string
  /** Shown, never charged: the lease's `usage` is what counts toward a run's cost. */
  usage?: Usage | Usage[]
  cost_usd?: number
  attributes?: JsonObject
  input?: Json
  output?: Json
  error?: Json
}

export interface Lease {
  lease_id: string
  run_id: string
  project: string
  definition_id: string
  definition_version: number
  step_key: string
  /** The id of the node whose body is wanted. */
  step_id: string
  kind: 'task' | 'agent'
  attempt: number
  effect: Effect
  expires_at: string
  idempotency_key: string
  input: Json
  state: JsonObject
  prior: JsonObject
  correlation: Correlation
  trace_id: string
  span_id: string
  parent_span_id: string
  deadline_ms?: number
  checkpoint?: Json
  /** Which of the worker's `versions` serves this step, when that is not `definition_version`. */
  code_version?: number
  /** The step's `retry.any_throw`. */
  retry_any_throw?: boolean
}

export interface RegisterRequest {
  project?: string
  worker_id: string
  definitions: DefinitionDocument[]
}

export interface Registration {
  worker_id: string
  registered: PublishedDefinition[]
  lease_ttl_ms: number
  heartbeat_ms: number
}

/** Who asks for leases, and on what terms. */
export interface LeaseTerms {
  worker_id: string
  /** A repeat with the same id gets the same live leases again. */
  request_id?: string
  lease_ms?: number
  prior?: boolean
  pools?: string[]
  /** By definition id, the versions whose code the worker has. A definition left out is served in any version. */
  versions?: Record<string, number[]>
}

export interface ClaimRequest extends LeaseTerms {
  project?: string
  max?: number
  wait_ms?: number
  run_id?: string
  definitions?: string[]
  /**
   * Work that arrives after a long wait ends the claim with no leases, and the worker claims again. The engine cannot
   * tell that a waiting worker has died; this way a dead one takes no lease with it.
   */
  recheck?: boolean
}

/** `POST /steps/withdraw` ends a worker's open claims, which then answer with what they hold. */
export interface WithdrawRequest {
  project?: string
  worker_id: string
}

interface Telemetry {
  /** The lease's total so far. */
  usage?: Usage | Usage[]
  /** A span sent twice is shown once. */
  spans?: Span[]
}

export interface HeartbeatRequest extends Telemetry {
  checkpoint?: Json
}

export interface CompleteRequest extends Telemetry {
  output?: Json
  state?: JsonObject
}

export interface FailRequest extends Telemetry {
  error: StepError
}

/** `release` hands back a lease whose body has not begun, even after `started`. */
export type ReportItem = { lease_id: string } & (
  | { type: 'started' }
  | { type: 'release' }
  | ({ type: 'heartbeat' } & HeartbeatRequest)
  | ({ type: 'complete' } & CompleteRequest)
  | ({ type: 'fail' } & FailRequest)
)

export interface ReportRequest extends LeaseTerms {
  /** Applied in order. */
  items: ReportItem[]
  /** How many follow-on leases the worker can take, by run id. Only runs that `items` names count. */
  take?: Record<string, number>
}

export interface LeaseRenewal {
  expires_at: string
  reclaimed: boolean
}

export interface ResultReceipt {
  run_status: RunStatus
  next: 'claim' | 'idle'
  attempts_left?: number
}

export interface LeaseConflict extends ErrorBody {
  error: 'conflict'
  reason: 'fenced' | 'already_applied' | 'run_terminal' | 'not_started'
  attempt: number
  attempt_status?: AttemptStatus
  run_status: RunStatus
}

/** What the single-lease route would have answered. Only an item answered `unavailable` is worth sending again. */
export type ReportAnswer = LeaseRenewal | ResultReceipt | LeaseConflict | ErrorBody

export interface ReportReply {
  /** One for each item, in order. */
  answers: ReportAnswer[]
  leases: Lease[]
}
