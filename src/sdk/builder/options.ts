import type { Effect, OnError } from '../../definition/types.ts'
import type { Workflow } from './blueprint.ts'
import type { Condition, Data } from './guards.ts'

/** A JSON Schema, or a schema object that can write one (Zod, ArkType and others with Standard JSON Schema). */
export type InputSchema<Input = unknown> =
  SchemaObject<Input> | boolean | { readonly [keyword: string]: Data | undefined }

export interface SchemaObject<Input> {
  readonly '~standard': {
    readonly types?: { readonly input: Input } | undefined
    readonly jsonSchema: { input(options: { target: 'draft-2020-12' }): Record<string, unknown> }
  }
}

export interface WorkflowOptions<Input = unknown> {
  id: string
  /** Default: the engine numbers each new body. A version, once stored, never changes. */
  version?: number
  /** A start whose input fails it is refused. The input is checked, never transformed. */
  inputSchema?: InputSchema<Input>
  /** Ceilings over the run and all its children. Passing one ends the run, whatever `onError` says. */
  limits?: {
    /** Attempts of tasks and agents, retries included. */
    maxSteps?: number
    runTimeoutMs?: number
    /** Aborts a step midway once the usage it has reported passes this. */
    maxCostUsd?: number
    /** At most `max` runs at once for each `key`, a template over `input`. The others wait in order. */
    concurrency?: { max: number; key?: string }
  }
  /** Events that cancel the run wherever it is. `key` is a template over `input` and `run`. */
  cancelOn?: readonly { event: string; key: string; compensate?: boolean }[]
}

export interface MemberOptions {
  /** Skip this node unless the guard holds. */
  when?: Condition
  /** `continue` records a failure and goes on. Default `fail_run`; a branch or a body takes its container's. */
  onError?: OnError
}

export interface NodeOptions extends MemberOptions {
  /** Checked after this node. If it holds, the rest is skipped and the run succeeds. */
  endWhen?: Condition
}

export interface WorkOptions {
  /** Any JSON whose strings may hold `${path}`. Default: the run's input, or in a `foreach` the item. */
  input?: Data
  /** `at_most_once` is never run again after a crash or a timeout. Default `at_least_once`. */
  effect?: Effect
  /** Bounds one attempt. A timeout counts as a retryable failure. */
  stepTimeoutMs?: number
  /** Applies to a `RetryableError` and to a timeout. */
  retry?: {
    /** Counts the first. Default 1: no retry. */
    maxAttempts?: number
    /** Default `exponential`: each pause doubles. */
    backoff?: 'fixed' | 'exponential'
    /** Default 1,000. */
    initialMs?: number
    /** Default 60,000. */
    maxMs?: number
  }
  /** Only a worker that names this pool gets the step. */
  pool?: string
  /** At most `max` attempts begin in any `perMs`, across all runs of the project whose `key` renders the same. */
  rate?: { key: string; max: number; perMs: number }
}

export interface ChildOptions {
  /** A definition's id, or a workflow object, which is then published and served with its parent. */
  definition: string | Workflow
  /** Default: the version that is current when the parent starts. `latest` looks again as each child starts. */
  version?: number | 'latest'
  /** A template. Default: the run's input, or in a `foreach` the item. */
  input?: Data
}

export interface SleepOptions extends NodeOptions {
  ms: number
}

export interface SleepUntilOptions extends NodeOptions {
  /** A template that gives an RFC 3339 time, a date or epoch milliseconds. A past time is due at once. */
  at: string
  /** The IANA zone of a date, or of a time with no offset. */
  timeZone?: string
}

export interface WaitForOptions extends NodeOptions {
  /** With a list, the first to come ends the wait, and `steps.<id>.event` says which. */
  event: string | readonly string[]
  /** A template. The event must be published with the same key. */
  key: string
  timeoutMs: number
  /** A template for an earlier deadline, read like `sleepUntil`'s `at`. */
  timeoutAt?: string
  /** The zone of a `timeoutAt` that has no offset. */
  timeZone?: string
  /** Whether an event that came before the wait counts. Default true. */
  acceptParked?: boolean
  /** A step's id. Events that came before that step began are ignored. */
  acceptSince?: string
  /** Default `fail`. Either way the wait's status is `timed_out`. */
  onTimeout?: 'fail' | 'continue'
}

export interface ForeachOptions extends NodeOptions {
  /** The path of an array, such as `steps.list.output.rows`, with no `${}`. */
  over: string
  /** A longer array fails the node; nothing is cut off. Default 500, at most 100,000. */
  maxItems?: number
  /** The most items under way at once. Default: no bound. */
  concurrency?: number
}

export interface LoopOptions extends NodeOptions {
  maxIterations: number
  /** Checked after each round. It reads that round as `steps.<body id>`. */
  until?: Condition
  /** A durable pause between rounds. */
  intervalMs?: number
  /** What it means that `until` never held. Default `succeed`. */
  onMax?: 'succeed' | 'fail'
}
