/** The records that make up a run. They are stored as they stand here: a change of shape needs a step in `upgrade.ts`. */
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { DefinitionBody, SleepNode, SubworkflowNode, TaskNode, WaitEventNode } from '../../definition/types.ts'
import type {
  CompensationOutcome,
  CorrelationInput,
  RetryRequest,
  RunErrorCode,
  RunStatus,
  StepStatus,
  Tags,
} from '../../wire/runs.ts'
import type { EndedStep, StepError, Usage } from '../../wire/steps.ts'
import type { TraceContext } from '../../wire/trace-context.ts'
import type { Ref } from './values.ts'

/** The version that a subworkflow node will start, and what its tree may do. */
export interface Pin {
  version?: number
  /** The events that its tree may wait for. */
  events: string[]
  /** Some version in its tree is chosen later, and may wait for other events. */
  floats?: boolean
  /** Some step in its tree has a compensation. */
  compensates?: boolean
}

export interface RetryOptions extends Omit<RetryRequest, 'version' | 'dry_run' | 'idempotency_key'> {
  /** Nothing is kept: the run is under a step that runs again. */
  redo?: boolean
  /** The retry of the root named a new `max_cost_usd`, so what was spent before no longer counts. */
  recount?: boolean
  /** The run is under a failed item: each step runs again, with its old key unless it was undone. */
  restart?: boolean
  /** With `failed_items`: the child runs that have some in their trees, by step key. */
  children?: Record<string, ChildItems>
  /** For a dry run: how many keys of each list the review is to name. */
  listed?: number
}

export interface ChildItems extends Pick<RetryOptions, 'children'> {
  /** It failed only because they did. */
  failedByItems?: boolean
}

export type ChildRetry = Pick<RetryOptions, 'restart' | 'failed_items' | 'children'>

/** The run to take results from. */
export interface RetrySource<Options = RetryOptions> {
  runId: string
  options: Options
}

/** A version that the run has been migrated from. */
export interface EarlierVersion extends Pick<Spec, 'version' | 'body' | 'input'> {
  /** The commit of that migration. */
  until: number
}

/** A `limits.budget`, rendered. */
export interface Budget {
  gate: string
  key: string
  maxUsd: number
  perMs: number
  /** The run that declared it. */
  runId: string
  /** This run is under that one's `on_failure`, so it pays but is never stopped. */
  chargeOnly?: boolean
}

/** The slot under `limits.concurrency` of a run above this one. */
export interface HeldAbove extends Pick<Spec, 'createdAt' | 'depth'> {
  gate: string
  runId: string
}

/** What only a migration, or a later start of a debounced run, changes. */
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
  /** Left out for 0. */
  priority?: number
  fairnessKey?: string
  pins: Record<string, Pin>
  createdAt: number
  traceId: string
  /** From the `traceparent` that the root of its tree was started with. */
  caller?: Omit<TraceContext, 'traceId'>
  span: string
  shard: number
  /** For a retry, `createdAt` is the first run's, and `restartedAt` is when one last went back over undone work. */
  root: { id: string; createdAt: number; restartedAt?: number }
  depth: number
  parent?: { runId: string; key: string; span: string }
  /** A run above this one has `max_steps` or `max_cost_usd`. */
  governed?: boolean
  /** Those of the runs above it, from the top, and then its own. */
  budgets?: Budget[]
  /** The definition's `max_cost_usd`, rendered. */
  maxCost?: number
  /** The name of the slots that this run shares with others, and how many there are. */
  slots?: { name: string; max: number; key?: string }
  heldAbove?: HeldAbove[]
  retry?: RetrySource<Ref<RetryOptions>>
  /** Oldest first. */
  earlier?: EarlierVersion[]
  /** For each node that a migration has renamed, the ids that it has had, oldest first. */
  renames?: string[][]
}

/**
 * How a step or a run is told to stop, from the gentlest up. `drain` lets the attempts that workers hold finish.
 * `cancel` waits only for those that may need undoing. `abandon` waits for nothing and undoes nothing.
 */
export type Stop = 'drain' | 'cancel' | 'abandon'

export interface Ending {
  status: Exclude<RunStatus, 'running'>
  code?: RunErrorCode
  error?: string
  failedStep?: string
  abandon?: boolean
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
  phase: 'debouncing' | 'copying' | 'queued' | 'walking' | 'compensating' | 'on_failure' | 'ended'
  /** The top-level node that the run is at. */
  index: number
  updatedAt: number
  /** Totals over the tree. */
  steps: number
  cost: number
  descendants: number
  unpriced?: string
  /** Only under a budget: what its own steps have cost, and how much of that the budgets have counted. */
  ownCost?: number
  charged?: number
  /** What the runs that this one retries have spent under the same ceiling. */
  earlierCost?: number
  /** A ceiling that a retry named in place of the definition's. */
  maxCost?: number
  state?: SharedState
  tags?: Ref<Tags>
  ending?: Ending
  /** How live work has been told to stop, since the run began to end. */
  stopSent?: Stop
  endedAt?: number
  paused?: boolean
  /** Why a child is paused. It goes on once neither holds. */
  pausedByParent?: boolean
  pausedItself?: boolean
  draining?: boolean
  /** The revision of the parent's last control. */
  controlled?: number
  /** The event that matched `cancel_on`. */
  cancelledBy?: string
  /** How far the run that this one retries has been read. */
  copied?: number
  /** The run that this one retries was erased before it had been read. */
  copyFailed?: boolean
  /** How many entries of the undo list, from its end, the run's own compensation has come past. */
  undone?: number
  /** The charges of lost leases up to this commit may have been forgotten. */
  chargesForgottenTo?: number
  /** How many starts became this run, when the last came, and when the run begins or began. */
  debounce?: { starts: number; lastAt: number; until: number }
  /** How many times its steps have asked for a slot. */
  slotRequests?: number
  /** How many events its stream has. */
  streamed?: number
}

export type StoredError = Pick<StepError, 'class' | 'message' | 'details'>

/** The node of a step from code. Its id is its name, none of its fields is a template, and a wait's key may be empty. */
export type CodeNode = (TaskNode | SleepNode | WaitEventNode | SubworkflowNode) & {
  /** The span of the attempt that made it. */
  under: string
  /** How far into its ended steps the body had been answered when it asked for this one. */
  follows: number
  /** A child run's input. */
  given?: Ref<Json>
}

/** A step from code that has ended. */
export interface MadeStep<Output = Ref<Json>, Error = Ref<StoredError>>
  extends Pick<StepState, 'unknown' | 'inDoubt' | 'lineage' | 'stopped' | 'tookEvent' | 'settled'> {
  name: string
  kind: EndedStep['kind']
  status: StepStatus
  output?: Output
  error?: Error
  follows: number
  /** It is `at_most_once`. */
  once?: boolean
  /** It failed in a run that this one retries, and the body went on from there. */
  passed?: boolean
  /** Its body failed with its error, so a retry runs it again whatever came after it. */
  rethrown?: boolean
  retryAs?: ChildRetry
}

/** The steps from code of a body that has ended, in the order they ended. */
export interface MadeSteps {
  pages: Ref<MadeStep[]>[]
  length: number
  /** They had other idempotency keys, so a retry keeps none of them. */
  discarded?: boolean
}

/** How a step ended. */
export interface Outcome {
  status: StepStatus
  output?: Ref<Json>
  error?: Ref<StoredError>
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
  /** Its failure fails what holds it. */
  halts?: boolean
  /** For a container: the step inside whose failure this is. */
  cause?: Cause
  /** It was cut short by something outside it. */
  stopped?: boolean
  /** An `end_when` in it held. */
  endsRun?: boolean
  /** A retry kept it as it was, although it had been compensated. */
  undone?: boolean
  /** A person gave its output, in a retry. */
  settled?: boolean
  /** A subworkflow's run is known to have no failed item in its tree. */
  noFailedItems?: boolean
  made?: MadeSteps
}

export interface Cause {
  key: string
  timedOut?: boolean
}

/** How far a container has come. */
export interface Progress {
  total: number
  opened: number
  ended: number
  failed: number
  /** Of those that failed, how many were cancelled. */
  cancelled?: number
  /** Members that were cut short with no error. */
  stopped?: number
  /** Of all outputs and errors. */
  bytes: number
  /** The first failure, or the one that halted the container. */
  failure?: Cause & { error: Ref<StoredError> }
  /** A member's failure has failed the container. */
  halted?: boolean
  /** The container around it has already counted that failure. */
  failurePassedUp?: boolean
  /** The member whose end ended the container early, by `ends_with` or `end_when`. */
  winner?: number
  /** A retry is joining it again as it ended, with this many members begun. None of them stops another. */
  rejoins?: number
  /** Some member was stopped. */
  cutShort?: boolean
  /** A loop's rounds whose `until` has been checked. */
  checked?: number
  /** The member that a sequence ran last, or that a switch chose. */
  last?: number
}

/** What is known of a step that the run has reached. */
export interface StepState extends Omit<Outcome, 'status'> {
  status: StepStatus | 'running'
  startedAt?: number
  /** Set if `startedAt` is that of the run that this one retries, from which `accept_since` still counts. */
  reopenedAt?: number
  endedAt?: number
  progress?: Progress
  /** The items or rounds of a `foreach` or `loop` that has ended, in the order they ended. */
  pages?: Ref<Iteration[]>[]
  /** A loop reached `max_iterations` and its `until` never held. */
  exhausted?: boolean
  /** The event that ended the wait, so that a repeated delivery is answered alike. */
  tookEvent?: string
  /** How many events the stream had as the step began. */
  streamedBefore?: number
  /** A migration added it behind the run, so it counts as skipped. */
  passedOver?: boolean
}

/** An item or a round that has ended: the state of its body and, by node id, of the steps inside that. */
export interface Iteration extends StepState {
  index: number
  inner?: Ref<Record<string, StepState>>
}

export interface OpenWait {
  key: string
  /** The earliest arrival that counts. */
  from: number
  /** The events whose mailboxes have not yet said that nothing came. */
  events: string[]
  expiring?: boolean
}

/** A step in the run's state, by its key. Those of an item or a round leave the state when that ends. */
export interface Frame extends StepState {
  code?: CodeNode
  /** Of a sleep, a wait or a container. */
  span?: string
  /** Of a top-level node, for a retry from there. */
  stateBefore?: SharedState
  /** When to look at it again: the end of a sleep, of a wait, or of a pause in a container. */
  dueAt?: number
  wait?: OpenWait
  stop?: Stop
  /** The newest entry of the undo list that is for this step or one inside it. */
  lastUndo?: number
  /** It has its outcome, and ends once the steps inside it, from `lastUndo` back, are undone. */
  undoing?: boolean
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
  /** Its body runs in the Run object itself, so it needs no heartbeat and ends with that object's memory. */
  inRun?: boolean
  /** Its holder waits its turn among bodies that may be crashing the process, and then posts `started`. */
  alone?: boolean
  /** Its holder reports a timeout itself. */
  keepsTime?: boolean
  /** Its holder goes on through an outage, and reports afterwards. */
  resumes?: boolean
  /** It lapsed and was given to its holder again, who must not begin its body anew. */
  returned?: boolean
  /** It neither lapses nor times out before this. */
  keptUntil?: number
  /** It has been kept for an outage of the engine, and has not been renewed since. */
  excused?: boolean
  /** The highest `checkpoint_number` that it has saved. */
  checkpointNumber?: number
}

export interface LiveAttempt {
  key: string
  /** For a step from code, the node whose body made it. */
  node: string
  code?: Extract<CodeNode, TaskNode>
  attempt: number
  status: 'pending' | 'leased' | 'started'
  span: string
  createdAt: number
  /** The tree's step count once this attempt was made. */
  ordinal: number
  origin?: string
  /** Left out for the default pool. */
  pool?: string
  /** The step's own, or else the run's. Left out for 0. */
  priority?: number
  rate?: { key: string; max: number }
  concurrency?: { key: string; max: number }
  /** Its request under `concurrency`. It is `waiting` once the Gate has put it in line. */
  slot?: {
    request: number
    state: 'asked' | 'waiting' | 'held'
    /** If no worker has taken it by then, the run checks that there is one. */
    checkAt?: number
    checks?: number
  }
  /** No worker served it. It is offered without one, and asks again when a worker does. */
  unserved?: true
  notBefore?: number
  /** Of the attempt before, if this one had to wait out a backoff. */
  lastError?: Ref<StoredError>
  /** While it waits for a worker: when its `claim_timeout_ms` is over. */
  claimBy?: number
  /** Its body waits for its steps from code, and has given up its worker. */
  suspended?: boolean
  /** A step from code that the ceilings of the runs above have yet to count. */
  uncounted?: boolean
  /** Kept after it lapses: a late result still counts until there is a newer one. */
  lease?: HeldLease
  startedAt?: number
  losses?: number
  /** No lease of it lapses sooner than this after it is granted, since its body has outlasted one in silence. */
  needsMs?: number
  /** It reported a result without `started`, so its body has run. */
  ran?: boolean
  /** An earlier body of this step began and never reported. */
  inDoubt?: boolean
  /** For a compensation: the key of the frame that waits for it. With none, the whole run does. */
  undoFor?: string
  checkpoint?: Ref<Json>
  /** How many chunks of this step are in the stream and not void. */
  chunks?: number
  usage?: Ref<Usage | Usage[]>
  /** Spans of its body show usage too, which is part of this. */
  usageInSpans?: true
  cost?: number
}

/** What a lease that is no longer live has been charged, since it may yet report more. */
export interface LostCharge {
  cost: number
  commit: number
  at: number
}

export interface Signal<Payload = Json> {
  event: string
  payload: Payload
  at: number
  /** It was sent to a run above this one, which gets it back if this one ends without using it. */
  lent?: boolean
}

/** A child run that has not said that it has ended. Its step may have stopped waiting for it. */
export interface Child {
  key: string
  /** For a step from code, the node whose body made it. */
  node: string
  /** Only for a step from code. Any other has its pin. */
  version?: number | 'latest'
  /** The version of its pin before a migration. */
  pinned?: number
  definition: string
  runId: string
  span: string
  createdAt: number
  inputBytes: number
  /** Set if its step names one. */
  priority?: number
  steps: number
  cost: number
  retry?: RetrySource<Ref<RetryOptions>>
  signals?: Signal<Ref<Json>>[]
  /** How many events of its stream are in this run's. */
  streamed?: number
  stop?: Stop
}

/** A step that has a compensation, and that succeeded or is in doubt. */
export interface Undo {
  key: string
  /** For each container around it, from the top: the entry before this one that is inside it too. */
  previous?: (number | null)[]
}

export interface Undone extends Pick<Outcome, 'error' | 'unknown'> {
  /** The step, the id of its compensation, and that one's step key. */
  key: string
  node: string
  by: string
  /** The step is in doubt, and its compensation was not run. */
  inDoubt?: boolean
  /** The key of the branch, item or container whose half-done work it was. With none, the whole run was undone. */
  undoFor?: string
}

/** What a run under this one, or one that it retries, did not undo. */
export type LeftByOther = CompensationOutcome & { run_id: string }

/** What a retry takes over for one step key. With no `outcome`, the step runs again. */
export interface Kept<Output = Ref<Json>, Error = Outcome['error']>
  extends Pick<Outcome, 'origin' | 'unknown' | 'inDoubt' | 'made'> {
  key: string
  /** The sort of step that it was. */
  nature: string
  outcome?: Pick<Outcome, 'status' | 'event' | 'halts' | 'stopped' | 'undone' | 'settled' | 'noFailedItems'> & {
    output?: Output
    error?: Error
  }
  checkpoint?: Output
  /** A subworkflow's run. */
  child?: string
  retryAs?: ChildRetry
  /** Outputs that were given by hand for steps inside a subworkflow. */
  outputs?: Output
  startedAt?: number
  /** For a container that is to end as it did: how many members had begun. */
  opened?: number
  /** For a race and its losers: they stay as they were only in a version that still has this branch. */
  winner?: { key: string; nature: string }
  /** The fingerprint of a foreach's array. */
  items?: string
}
