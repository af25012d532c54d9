/** The records that make up a run. They are stored as they stand here: a change of shape needs a new format number. */

import type { Json, JsonObject } from '../../common/json-types.ts'
import type { DefinitionBody } from '../../definition/types.ts'
import type {
  CompensationOutcome,
  CorrelationInput,
  RetryRequest,
  RunErrorCode,
  RunStatus,
  StepStatus,
} from '../../wire/runs.ts'
import type { StepError, Usage } from '../../wire/steps.ts'
import type { Ref } from './values.ts'

/** The version that a subworkflow node will start, and the events that its tree may wait for. */
export interface Pin {
  version?: number
  events: string[]
  /** Some version in its tree is chosen later, and may wait for other events. */
  floats?: boolean
  /** Some step in its tree has a compensation. */
  compensates?: boolean
}

export interface RetryOptions extends Omit<RetryRequest, 'version'> {
  /** Nothing is kept: the run is under a step that runs again. */
  redo?: boolean
  /** The retry of the root named a new `max_cost_usd`, so what was spent before no longer counts. */
  recount?: boolean
}

/** The run to take results from. */
export interface RetrySource<Options = RetryOptions> {
  runId: string
  options: Options
}

/** What never changes after the start. */
export interface Spec {
  id: string
  project: string
  definitionId: string
  version: number
  body: Ref<DefinitionBody>
  input?: Ref<Json>
  correlation: CorrelationInput
  idempotencyKey?: string
  scheduledFor?: string
  pins: Record<string, Pin>
  createdAt: number
  traceId: string
  span: string
  shard: number
  root: { id: string; createdAt: number }
  depth: number
  parent?: { runId: string; key: string; span: string }
  /** A run above this one has `max_steps` or `max_cost_usd`. */
  governed?: boolean
  /** The object that holds this run's concurrency slot. */
  gate?: string
  retry?: RetrySource<Ref<RetryOptions>>
}

/** `drain` lets leased steps finish first; `abandon` skips compensation. */
export type Stop = 'drain' | 'cancel' | 'abandon'

export interface Ending {
  status: Exclude<RunStatus, 'running'>
  code?: RunErrorCode
  error?: string
  abandon?: boolean
}

/** What the Catalog was last told. */
export interface Listing {
  /** When the repair sweep should look in; `null` for never. */
  dueAt: number | null
  /** The Catalog's copy is up to date, so a list need not ask the run. */
  exact: boolean
  ended: boolean
}

export interface SharedState {
  whole: Ref<JsonObject>
  since?: Ref<JsonObject>
  /** Bytes stored for `since`, in all, after `whole` was. */
  spent: number
  bytes: number
}

/** The few fields that most transitions change. Every commit stores it whole. */
export interface Head {
  phase: 'copying' | 'queued' | 'walking' | 'compensating' | 'ended'
  index: number
  updatedAt: number
  /** Totals over the tree. */
  steps: number
  cost: number
  descendants: number
  unpriced?: string
  /** What the runs that this one retries have spent under the same ceiling. */
  earlierCost?: number
  /** A ceiling that a retry named in place of the definition's. */
  maxCost?: number
  /** Numbers messages and offers. */
  revision: number
  listing?: Listing
  state?: SharedState
  output?: Ref<Json>
  ending?: Ending
  endedAt?: number
  paused?: boolean
  draining?: boolean
  /** The revision of the parent's last instruction. */
  steered?: number
  /** The event that matched `cancel_on`. */
  cancelledBy?: string
  /** The run that this one retries was erased before it had been read. */
  copyFailed?: boolean
  /** Compensations begun so far. */
  undone?: number
  /** Children told to erase themselves so far. */
  erasing?: number
  /** Events that were parked on the run's keys in this period are erased with it. */
  erasesEvents?: Period
}

export interface Period {
  from: number
  until: number
}

export interface Outcome {
  status: StepStatus
  output?: Ref<Json>
  error?: Ref<Pick<StepError, 'class' | 'message' | 'details'>>
  event?: string
  /** The run whose id is in this step's idempotency key, when it is not this one. */
  origin?: string
  /** An `at_most_once` body began, and nobody knows what it did. */
  unknown?: boolean
  /** It did not succeed, but a body of it may have had its effect unseen. */
  inDoubt?: boolean
  /** What the last attempt had saved, if it did not succeed. */
  checkpoint?: Ref<Json>
  /** A subworkflow's run, then the one that it retries, which counts if the first turns out never to have begun. */
  lineage?: string[]
}

export interface MemberOutcome extends Outcome {
  index: number
}

/** One step of one run: enough to render its templates again at any later time. */
export interface Place {
  key: string
  node: string
  /** The branch, item or round. */
  index?: number
  /** What the body's own id reads: the round before, or the step that is being undone. */
  own?: Outcome
}

export interface Progress {
  total: number
  opened: number
  ended: number
  failed: number
  /** Of all outputs and errors. */
  bytes: number
  /** The first failure, or the one that halted the container. */
  failure?: { key: string; error: NonNullable<Outcome['error']> }
  /** A member failed with `fail_run`. */
  halted?: boolean
  /** A loop's rounds whose `until` has been checked. */
  checked?: number
}

export interface OpenWait {
  key: string
  /** The earliest arrival that counts. */
  from: number
  /** The events whose mailboxes have not yet said that nothing came. */
  events: string[]
  expiring?: boolean
}

/** A top-level node that the run has reached. */
export interface Step extends Omit<Outcome, 'status'> {
  status: StepStatus | 'running'
  startedAt: number
  endedAt?: number
  /** Of a sleep, a wait or a container. */
  span?: string
  stateBefore?: SharedState
  /** The end of a sleep, a wait or the pause between two rounds. */
  dueAt?: number
  wait?: OpenWait
  /** The event that ended the wait, so that a repeated delivery is answered alike. */
  tookEvent?: string
  members?: Progress
  stopsRun?: boolean
  /** A loop reached `max_iterations` and its `until` never held. */
  exhausted?: boolean
}

export interface HeldLease {
  token: string
  /** The commit that granted it. */
  commit: number
  owner: string
  request?: string
  lengthMs: number
  at: number
  until: number
  /** What this lease has been charged. */
  cost?: number
  /** The version of the worker's code, if it is not the run's. */
  codeVersion?: number
}

export interface LiveAttempt {
  place: Place
  attempt: number
  status: 'pending' | 'leased' | 'started'
  span: string
  createdAt: number
  /** The tree's step count once this attempt was made. */
  ordinal: number
  origin?: string
  rateKey?: string
  notBefore?: number
  /** Kept after it lapses: a late result still counts until there is a newer one. */
  lease?: HeldLease
  startedAt?: number
  losses?: number
  /** It reported a result without `started`, so its body has run. */
  ran?: boolean
  /** An earlier body of this step began and never reported. */
  inDoubt?: boolean
  checkpoint?: Ref<Json>
  usage?: Ref<Usage | Usage[]>
  cost?: number
}

export interface Signal<Payload = Json> {
  event: string
  payload: Payload
  at: number
  /** It was sent to a run above this one, which gets it back if this one ends without using it. */
  lent?: boolean
}

export interface Child {
  place: Place
  runId: string
  span: string
  createdAt: number
  inputBytes: number
  steps: number
  cost: number
  retry?: RetrySource<Ref<RetryOptions>>
  signals?: Signal<Ref<Json>>[]
  stop?: Stop
}

/** A step that has a compensation, and that succeeded or is in doubt. */
export type Undo = Required<Pick<Place, 'key' | 'node' | 'own'>> & Pick<Place, 'index'>

export interface Undone extends Pick<Outcome, 'error' | 'unknown'> {
  /** The step, the id of its compensation, and that one's step key. */
  key: string
  node: string
  by: string
  /** The step is in doubt, and its compensation was not run. */
  inDoubt?: boolean
}

/** What a run under this one did not undo. */
export type LeftByChild = CompensationOutcome & { run_id: string }

/** What a retry takes over for one step key. With no `outcome`, the step runs again. */
export interface Kept<Output = Ref<Json>, Error = Outcome['error']> {
  key: string
  /** The sort of step that it was. */
  nature: string
  outcome?: { status: StepStatus; output?: Output; error?: Error; event?: string }
  origin?: string
  unknown?: boolean
  inDoubt?: boolean
  checkpoint?: Output
  /** A subworkflow's run. */
  child?: string
  /** Hand-settled steps inside a subworkflow. */
  outputs?: Output
  startedAt?: number
  /** The fingerprint of a foreach's array. */
  items?: string
}

export interface Offer {
  seq: number
  at: number
  resent?: boolean
}

export interface WaitMessage {
  type: 'wait'
  action: 'open' | 'expire' | 'close'
  waitId: string
  event: string
  key: string
  from: number
  until: number
  /** A `cancel_on`: it gets a copy and leaves the event to the waits. */
  listener?: boolean
  took?: string
}

export type Message =
  | { type: 'offer'; pool: string; seq: number; at: number; withdraw?: boolean; store?: boolean }
  | WaitMessage
  | { type: 'child'; key: string; start: boolean }
  | { type: 'signal'; runId: string; id: string; signal: Signal<Ref<Json>> }
  | { type: 'erase'; runId: string }
  /** `below` is how far the search for another run that may want the events has come. */
  | { type: 'erase_events'; event: string; key: string; below?: string }
  | { type: 'slot'; release: boolean }
  | { type: 'copy'; cursor: number }
  | { type: 'tally' }
  | { type: 'ended' }
  /** Until an `urgent` one arrives, the sweep would not find this run in time. One that `lingers` may soon be replaced. */
  | { type: 'summary'; urgent?: boolean; lingers?: boolean; erases?: boolean }

export type Posted = Message & { revision: number; postedAt: number }
