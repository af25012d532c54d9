import type { ErrorBody, ErrorCode } from '../definition/errors.ts'
import type { Json } from '../definition/types.ts'
import type { Run } from '../protocol/runs.ts'
import type { ErrorClass } from '../protocol/steps.ts'

export interface FailureOptions extends ErrorOptions {
  /** Default `fatal`. Only `retryable` is tried again. */
  class?: ErrorClass
  /** Stored with the error. */
  details?: Json
  /** The next attempt waits at least this long, whatever the backoff says. */
  retryAfterMs?: number
}

/** Throw it from a step's body to choose how the attempt fails. Any other throw is `fatal`. */
export class StepFailure extends Error {
  override readonly name: string = 'StepFailure'
  readonly class: ErrorClass
  readonly details: Json | undefined
  readonly retryAfterMs: number | undefined

  constructor(message: string, options: FailureOptions = {}) {
    super(message, options)
    this.class = options.class ?? 'fatal'
    this.details = options.details
    this.retryAfterMs = options.retryAfterMs
  }
}

/** Throw it from a step's body to have the step tried again, as long as its `retry.maxAttempts` allows. */
export class RetryableError extends StepFailure {
  override readonly name = 'RetryableError'

  constructor(message: string, options: Omit<FailureOptions, 'class'> = {}) {
    super(message, { ...options, class: 'retryable' })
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

/** Whether the same request may fare better later. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof ApiError)) return error instanceof ConnectionError
  return error.status >= 500 || error.status === 429 || error.status === 408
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
