import type { Json, JsonObject } from '../common/json-types.ts'
import type { DefinitionBody, Effect, NodeKind } from '../definition/types.ts'
import type { Span, StepError, Usage } from './steps.ts'

export type RunStatus = 'running' | 'succeeded' | 'failed' | 'timed_out' | 'cancelled'

export const CORRELATION_FIELDS = [
  'user_id',
  'session_id',
  'thread_id',
  'resource_id',
  'request_id',
  'environment',
  'service_name',
  'service_version',
  'experiment_id',
  'release',
] as const

export type CorrelationInput = { [Field in (typeof CORRELATION_FIELDS)[number]]?: string }
export type Correlation = CorrelationInput & { project: string; run_id: string }

export type RunErrorCode =
  | 'step_failed'
  | 'wait_timed_out'
  | 'invalid_input'
  | 'max_steps'
  | 'max_cost_usd'
  | 'unpriced_usage'
  | 'run_timeout_ms'
  | 'storage_limit'
  | 'cancelled'

/** Why a run is not moving. Absent while a worker holds one of its steps. */
export interface WaitingOn {
  reason:
    | 'worker'
    | 'retry'
    | 'sleep'
    | 'interval'
    | 'event'
    | 'child'
    | 'rate'
    | 'concurrency'
    | 'paused'
    | 'copy'
    | 'set_aside'
  /** One plain sentence. */
  message: string
  step_key?: string
  until?: string
  event?: string | string[]
  key?: string
  pool?: string
  /** The version that the worker must be able to serve. */
  version?: number
  run_id?: string
}

export interface CompensationOutcome {
  /** The step that was undone. */
  step_key: string
  /** The id of the task that undid it. */
  compensation: string
  /** `in_doubt`: the step timed out or lost its worker, so it may have had its effect, and it was not undone. */
  status: 'succeeded' | 'failed' | 'in_doubt'
  /** Set for a step of a run under this one, whose `step_key` then begins with the child's. */
  run_id?: string
  error?: StepError
}

export interface Run {
  run_id: string
  project: string
  definition_id: string
  definition_version: number
  status: RunStatus
  cursor: { index: number; construct: NodeKind | 'end'; step_key?: string }
  correlation: Correlation
  trace_id: string
  /** With the runs under this one, as is `cost_usd`. */
  steps_used: number
  cost_usd: number
  /** What the runs that this one retries have spent under the same `max_cost_usd`. */
  earlier_cost_usd?: number
  /** A model whose usage has no price, and so is missing from `cost_usd`. */
  unpriced_model?: string
  /** The tick of the schedule that started it. */
  scheduled_for?: string
  root_run_id: string
  depth: number
  created_at: string
  updated_at: string
  input?: Json
  output?: Json
  state?: JsonObject
  error?: string
  error_code?: RunErrorCode
  /** The key of the step whose failure ended the run. */
  failed_step?: string
  waiting_on?: WaitingOn
  max_steps?: number
  max_cost_usd?: number
  deadline_at?: string
  idempotency_key?: string
  parent_run_id?: string
  parent_step_key?: string
  ended_at?: string
  paused?: boolean
  retry_of?: string
  /** While compensations run: the status that the run will end with. */
  ending_as?: RunStatus
  /** In the order they ran; past 1,000, those that failed come first and the rest are in the journal. */
  compensations?: CompensationOutcome[]
}

export type AttemptStatus = 'pending' | 'leased' | 'started' | 'succeeded' | 'failed' | 'timed_out' | 'skipped'

export interface Attempt {
  run_id: string
  step_key: string
  attempt: number
  /** Sleeps, event waits and child runs are `wait`. */
  kind: 'task' | 'agent' | 'wait'
  effect: Effect
  status: AttemptStatus
  span_id: string
  created_at: string
  input?: Json
  output?: Json
  error?: StepError
  usage?: Usage | Usage[]
  cost_usd?: number
  lease_owner?: string
  lease_until?: string
  started_at?: string
  ended_at?: string
  child_run_id?: string
  /** The result was taken over from the run that this one retries. */
  kept?: boolean
}

export interface Timer {
  run_id: string
  step_key?: string
  kind: 'sleep' | 'retry' | 'step_timeout' | 'wait_timeout' | 'interval' | 'run_timeout'
  due_at: string
}

export interface Wait {
  run_id: string
  step_key: string
  event: string
  key: string
  expires_at: string
}

export type StepStatus = 'succeeded' | 'failed' | 'timed_out' | 'skipped'

/** A node that the run has reached, outside every item and round. */
export interface StepProgress {
  id: string
  step_key?: string
  /** The branch that a switch chose, or that ended a parallel with `ends_with`. */
  branch?: string
  /** It was cut short by something outside it. */
  stopped?: boolean
  status: StepStatus | 'running'
  started_at?: string
  ended_at?: string
  error?: StepError
  /** Containers only. A loop's `total` is its `max_iterations`. */
  members?: { total: number; ended: number; failed: number }
  /** A loop reached `max_iterations` and its `until` never held. */
  exhausted?: boolean
}

export interface Page {
  has_more: boolean
  next_cursor?: string
  /**
   * On a page of attempts or spans that reaches the last one to have ended. As a later `cursor`, it gives those that
   * have ended since, and then the live ones.
   */
  resume_cursor?: string
}

/** `GET /runs/:id?cursor=&limit=&step_key=&values=`. `values=false` leaves out every `input`, `output` and `state`. */
export interface RunDetail {
  run: Run
  /** Ended attempts in the order they ended, then live ones. */
  attempts: Attempt[]
  timers: Timer[]
  waits: Wait[]
  steps: StepProgress[]
  /** The journal's last entry when this was read: watch `after` it for what happens next. */
  seq: number
  /** Of `attempts`. */
  page: Page
}

export type JournalKind =
  | 'run_started'
  | 'run_cursor'
  | 'run_waiting'
  | 'run_resumed'
  | 'run_paused'
  | 'run_unpaused'
  | 'run_compensating'
  | 'run_ended'
  | 'step_leased'
  | 'step_started'
  | 'step_requeued'
  | 'step_finished'
  | 'step_failed'
  | 'step_skipped'
  | 'child_started'
  | 'container_ended'
  | 'signal_parked'

/** As SSE, `id` is `seq`, `event` is `kind` and `data` is this object. The stream closes after `run_ended`. */
export interface JournalEvent {
  run_id: string
  seq: number
  kind: JournalKind
  /** Step entries carry `step_key` and `attempt`; `step_finished` has `output`; `step_failed` has `error`. */
  payload: JsonObject
  at: string
}

export interface JournalPage {
  events: JournalEvent[]
  has_more: boolean
}

/** `GET /runs/:id/trace?cursor=` */
export interface Trace {
  spans: Span[]
  page: Page
}

export interface StartRequest {
  project?: string
  definition_id: string
  version?: number
  input?: Json
  correlation?: CorrelationInput
  idempotency_key?: string
}

export interface RunFilter extends CorrelationInput {
  project?: string
  status?: RunStatus
  definition_id?: string
  run_id?: string
  root_run_id?: string
  created_after?: string
  created_before?: string
}

/** `GET /runs`, with a `RunFilter`, `limit` and `cursor` in the query. */
export interface RunList {
  runs: Run[]
  page: Page
}

export interface CancelRequest {
  compensate?: boolean
}

export interface RetryRequest {
  from_step?: string
  version?: number
  force?: boolean
  /** Keep the events that the run took, although a compensation ran. */
  keep_events?: boolean
  /** A new ceiling, counted from this retry on. */
  max_cost_usd?: number
  /** By step key; a step of a child run is `<the child's step key>/<its own>`. */
  outputs?: JsonObject
}

/** `POST /runs/cancel` and `POST /runs/retry` act on one page of the filter's runs; repeat with `cursor`. */
export interface BulkRequest
  extends RunFilter,
    CancelRequest,
    Pick<RetryRequest, 'version' | 'force' | 'keep_events' | 'max_cost_usd'> {
  limit?: number
  cursor?: string
}

export interface BulkReply {
  /** The cancelled runs, or the new ones. */
  runs: Run[]
  refused: { run_id: string; error: string; message: string }[]
  page: Page
}

export interface Erasure {
  /** Runs erased, children included. */
  erased: number
  runs_in_flight: number
}

export interface SignalRequest {
  event: string
  payload?: Json
  event_id?: string
  /** The open wait that is to take it. The signal is then never parked. */
  step_key?: string
}

export interface EventRequest extends Omit<SignalRequest, 'step_key'> {
  project?: string
  key: string | number | boolean
  broadcast?: boolean
  /** Erasing this subject erases the event too. */
  user_id?: string
}

export interface EventReceipt {
  outcome: 'delivered' | 'parked' | 'duplicate'
  event_id: string
  expires_at?: string
}

export interface StoredDefinition {
  project: string
  id: string
  version: number
  kind: 'workflow'
  description?: string
  body: DefinitionBody
  created_at: string
  /** Whether a start with no version takes this one. */
  current?: boolean
}

export interface PublishedDefinition {
  id: string
  version: number
  assigned: boolean
  stranded?: StrandedRuns[]
}

/** Live runs of one version that the published code cannot serve. */
export interface StrandedRuns {
  version: number
  step_ids: string[]
  run_ids: string[]
  has_more: boolean
  /** The cause and the fix. */
  message: string
}
