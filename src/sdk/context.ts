import type { Json, JsonObject } from '../common/json-types.ts'
import type { Correlation } from '../wire/runs.ts'
import type { CodeChildOptions, CodeStepOptions, CodeWaitOptions } from './step-options.ts'
import type { Stored } from './stored.ts'

/** What a model call consumed. The engine turns it into dollars from its price table. */
export interface ModelUsage {
  model?: string
  /** The name that the call asked for, where the response gave another as `model`. Default: the span's model. */
  requestModel?: string
  provider?: string
  /** Cached tokens included. */
  inputTokens?: number
  outputTokens?: number
  totalTokens?: number
  /** Parts of `inputTokens` that have a price of their own. */
  inputDetails?: { cacheRead?: number; cacheWrite?: number; [part: string]: number | undefined }
  outputDetails?: { reasoning?: number; [part: string]: number | undefined }
  /** A price that you already know. The engine takes it in place of its own. */
  costUsd?: number
  /** How many calls of about the same size these counts sum. Default 1. */
  calls?: number
}

/**
 * A `ModelUsage`, a provider's or the AI SDK's own usage object, or the whole response that holds one; or a list with
 * one for each call. One with no count that is recognised throws.
 */
export type ReportedUsage = ModelUsage | object | null | undefined

export interface SetUsageOptions {
  /** Replace the last `setUsage` even if this one looks like another call's: another model, or counts that did not grow. */
  replace?: boolean
}

export interface SpanOptions {
  /** Default: `model` once the span names a model, else `custom`. */
  kind?: string
  attributes?: JsonObject
  input?: unknown
}

export interface Tracer {
  /**
   * Runs `body` as a span of the run's trace and returns what it returns. A throw marks the span as failed and passes on.
   * Spans opened inside `body` become its children, also when several run at once.
   */
  withSpan<Result>(
    name: string,
    body: (span: StepSpan) => Result | PromiseLike<Result>,
    options?: SpanOptions,
  ): Promise<Result>
}

/** An open span. The engine redacts credentials, e-mail addresses and card numbers before it stores one. */
export interface StepSpan extends Tracer {
  readonly spanId: string
  /** Makes this span a model call. If it succeeds with no usage, the call counts as unpriced. */
  setModel(model: string, provider?: string): void
  /** Charges one more model call to the run, while the step is still running. */
  addUsage(usage: ReportedUsage): void
  /** For a count that grows as one call streams: it replaces the last `setUsage`, unless it is another call's. */
  setUsage(usage: ReportedUsage, options?: SetUsageOptions): void
  /** Merged into the attributes that the span already has. */
  setAttributes(attributes: JsonObject): void
  setInput(input: unknown): void
  setOutput(output: unknown): void
}

/**
 * The type of `ctx.env`. Add your bindings to it:
 *
 * ```ts
 * declare module 'stepward' {
 *   interface StepwardEnv { DB: D1Database }
 * }
 * ```
 */
// biome-ignore lint/suspicious/noEmptyInterface: users augment it.
export interface StepwardEnv {}

/** The run's stream, which clients read as it is written. If the body runs again, they are told that its chunks are void. */
export interface StepStream {
  /** Any JSON up to 1 MiB. It is stored within about 100 ms, and at the latest with the step's result. */
  write(chunk: unknown): void
  /** Resolves once all that was written is on disk. Only a body that writes megabytes without a pause needs it. */
  flush(): Promise<void>
}

export interface ApprovalOptions {
  /** Shown as plain text. Up to 2,000 bytes. */
  question: string
  /** A button for each: up to 10, of up to 100 bytes. */
  choices: readonly string[]
}

/** One attempt of one step. This is what the function of a step from code gets. */
export interface AttemptContext extends Tracer {
  readonly runId: string
  /** The run's version of the definition. It is older than this code's when the code serves a run from before a deploy. */
  readonly version: number
  /** `send`, `fan/left`, `each[3]` or `rounds[3]/review`. */
  readonly stepKey: string
  /** Counted from 0. */
  readonly attempt: number
  /** The same for every attempt of this step, and for no other step. Hand it to the APIs that you call. */
  readonly idempotencyKey: string
  readonly correlation: Correlation
  /** Send it as the `traceparent` header of a call, and that call's spans go under this attempt's. */
  readonly traceparent: string
  /** The bindings of the Worker that the body runs in, or the `env` that its worker was given. */
  readonly env: StepwardEnv
  /** Aborts when the run ends or is cancelled, the step times out, or its lease is lost. */
  readonly signal: AbortSignal
  /** The run's state when this attempt began, with this attempt's own `setState` calls on top. */
  readonly state: Readonly<JsonObject>
  /** The last value saved by any attempt of this step, or `undefined`. */
  readonly checkpoint: Json | undefined
  /** Merged shallowly into the run's state if this attempt succeeds. A member that is `undefined` becomes `null`. */
  setState(patch: JsonObject): void
  /**
   * Adds tags to the run, which lists find it by, however this attempt ends. `null` or `undefined` removes one. A run has
   * up to 16, with names of up to 64 letters, digits and `_-.` that begin with a letter, and values of up to 256 characters.
   */
  setTags(tags: Record<string, string | null | undefined>): void
  /** Charges one more model call to the run. Leave out those that a span has recorded: they are charged already. */
  addUsage(usage: ReportedUsage): void
  /** For a total that you keep yourself: as it grows it replaces the last `setUsage`, and leaves all other usage. */
  setUsage(usage: ReportedUsage, options?: SetUsageOptions): void
  /**
   * Saves progress for the attempt that follows a crash or a retry: any JSON up to 4 MiB. It is on disk when the promise
   * resolves, and the promise rejects if this attempt no longer holds the step.
   */
  saveCheckpoint(checkpoint: unknown): Promise<void>
  readonly stream: StepStream
  /**
   * A URL to send to a person. It shows the question, and their first choice becomes the output of the wait `waitId`, as
   * `{ choice }`. That is the definition's wait in this item or round, or else the body's own `ctx.waitFor(waitId)`,
   * whether or not it has opened yet.
   */
  approvalLink(waitId: string, options: ApprovalOptions): string
}

/**
 * The first argument of a step's body. A body that makes steps from code begins again from the top after a crash or a
 * long wait, and its finished steps then answer at once. So keep all that is slow, random or has an effect inside them.
 *
 * A name is up to 128 letters, digits and `_-.:`, and is used once. A step that fails for good, a wait that times out and
 * a child that fails reject with a `StepFailedError`.
 */
export interface StepContext extends AttemptContext {
  /** Runs `work` as a step of the run, with its own attempts and idempotency key. Gives its result as JSON keeps it. */
  step<Result>(
    name: string,
    work: (step: AttemptContext) => Result,
    options?: CodeStepOptions,
  ): Promise<Stored<Awaited<Result>>>
  sleep(name: string, options: { ms: number }): Promise<void>
  /** Gives the payload of the event or signal. */
  waitFor<Payload = Json>(name: string, options: CodeWaitOptions): Promise<Payload>
  /** Runs a child, and gives its output. */
  subworkflow<Input = unknown, Output = Json>(name: string, options: CodeChildOptions<Input, Output>): Promise<Output>
}

/** Your code for one step. What it returns must be JSON, and is stored before the next step begins. */
export type StepBody<Input = Json, Output = unknown> = (ctx: StepContext, input: Input) => Output | PromiseLike<Output>
