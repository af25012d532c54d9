import type { ErrorBody, ErrorCode } from '../common/errors.ts'
import type { Json } from '../common/json-types.ts'
import type { Run } from '../wire/runs.ts'
import type { EndedStep, ErrorClass, StepError } from '../wire/steps.ts'

/**
 * Makes `instanceof` hold for an error from another installed copy of this package, as when a library of workflows
 * brings its own. The name is spelled out because a minifier changes the class's.
 */
export function recogniseAcrossCopies(type: { prototype: Error }, name: string): void {
  const mark = Symbol.for(`stepward.${name}`)
  Object.defineProperty(type.prototype, mark, { value: true })
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A user's subclass inherits this method, and must match only its own instances.
      return this === type ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value)
    },
  })
}

export interface FailureOptions extends ErrorOptions {
  /** Default `fatal`. Only `retryable` is tried again. */
  class?: ErrorClass
  /** Stored with the error. */
  details?: Json
  /** The next attempt waits at least this long, whatever the backoff says. */
  retryAfterMs?: number
  /** The body may have had its effect all the same. An `at_most_once` step is then not tried again. */
  inDoubt?: boolean
}

/** Throw it from a step's body to choose how the attempt fails. Any other throw is `fatal`, unless it is transient. */
export class StepFailure extends Error {
  override readonly name: string = 'StepFailure'
  readonly class: ErrorClass
  readonly details: Json | undefined
  readonly retryAfterMs: number | undefined
  readonly inDoubt: boolean

  constructor(message: string, options: FailureOptions = {}) {
    super(message, options)
    this.class = options.class ?? 'fatal'
    this.details = options.details
    this.retryAfterMs = options.retryAfterMs
    this.inDoubt = options.inDoubt ?? false
  }
}

/** Throw it from a step's body to have the step tried again, as long as its `retry.maxAttempts` allows. */
export class RetryableError extends StepFailure {
  override readonly name = 'RetryableError'

  constructor(message: string, options: Omit<FailureOptions, 'class'> = {}) {
    super(message, { ...options, class: 'retryable' })
  }
}

/** A step from code has failed for good, a wait has timed out, or a child run has failed. Uncaught, it is `fatal`. */
export class StepFailedError extends StepFailure {
  override readonly name = 'StepFailedError'
  /** The name that the body gave it. */
  readonly step: string
  /** A wait that no event ended in time. */
  readonly timedOut: boolean
  /** As the engine stored it. What was thrown is not kept, since a later pass could not have it. */
  readonly error: StepError

  constructor({ name, status, error = { class: 'cancelled', message: 'it was stopped' } }: EndedStep) {
    super(status === 'timed_out' ? error.message : `${name} failed: ${error.message}`, { details: error.details })
    this.step = name
    this.timedOut = status === 'timed_out'
    this.error = error
  }
}

/** The run that `startAndWait` began has failed, timed out or been cancelled. */
export class RunFailedError extends Error {
  override readonly name = 'RunFailedError'
  readonly run: Run

  constructor(run: Run) {
    super(`run ${run.run_id} of ${run.definition_id} ended as ${run.status}${run.error ? `: ${run.error}` : ''}`)
    this.run = run
  }
}

/** The caller's `timeoutMs` passed. The run goes on. */
export class WaitTimeoutError extends Error {
  override readonly name = 'WaitTimeoutError'
  readonly run: Run

  constructor(run: Run, timeoutMs: number) {
    super(
      `run ${run.run_id} is still running after ${timeoutMs} ms${run.waiting_on ? `: ${run.waiting_on.message}` : ''}`,
    )
    this.run = run
  }
}

/** The engine answered with an error. */
export class ApiError extends Error {
  override readonly name = 'ApiError'
  readonly status: number
  readonly code: ErrorCode
  /** The place in the request that was refused, such as `steps[2].retry.max_ms`. */
  readonly field: string | undefined
  readonly body: ErrorBody
  /** From the `Retry-After` header. */
  readonly retryAfterMs: number

  constructor(status: number, body: ErrorBody, retryAfterMs = 0) {
    super(body.message)
    this.status = status
    this.code = body.error
    this.field = body.field
    this.body = body
    this.retryAfterMs = retryAfterMs
  }
}

/** No answer came from the engine. The request may or may not have been applied. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError'
}

const ERROR_CLASSES = {
  StepFailure,
  RetryableError,
  StepFailedError,
  RunFailedError,
  WaitTimeoutError,
  ApiError,
  ConnectionError,
}
for (const [name, type] of Object.entries(ERROR_CLASSES)) recogniseAcrossCopies(type, name)

export function isTransientStatus(status: number): boolean {
  return status >= 500 || status === 429 || status === 408
}

/** Whether the same request may fare better later. */
export function isTransient(error: unknown): boolean {
  return error instanceof ApiError ? isTransientStatus(error.status) : error instanceof ConnectionError
}

export function messageOf(thrown: unknown): string {
  if (typeof thrown !== 'object' || thrown === null) return String(thrown)
  if ('message' in thrown && typeof thrown.message === 'string' && thrown.message) return thrown.message
  return thrown instanceof Error ? thrown.name : 'an object with no message was thrown'
}

export function checkWholeNumber(field: string, value: number, least: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value
  throw new RangeError(`${field} must be a whole number of at least ${least}; got ${value}`)
}

export function errorBodyOf(thrown: unknown): ErrorBody {
  return thrown instanceof ApiError ? thrown.body : { error: 'internal_error', message: messageOf(thrown) }
}
