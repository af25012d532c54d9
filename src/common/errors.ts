import type { JsonObject } from './json-types.ts'

export const STATUS_OF_ERROR = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  version_taken: 409,
  conflict: 409,
  payload_too_large: 413,
  internal_error: 500,
  unavailable: 503,
} as const

export type ErrorCode = keyof typeof STATUS_OF_ERROR

export interface ErrorBody {
  error: ErrorCode
  message: string
  field?: string
  /** How long to leave an overloaded object alone. */
  retry_after_ms?: number
  /** The runs that an erasure by subject erased before it stopped. */
  erased?: number
  /** The open waits that a signal could be for. */
  waits?: { run_id: string; step_key?: string }[]
}

/** A request that the engine turns down. It crosses object calls whole and becomes the HTTP answer. */
export class Refusal extends Error {
  override readonly name = 'Refusal'
  readonly body: ErrorBody

  /** `details` holds `field` and any other members of the answer. */
  constructor(error: ErrorCode, message: string, details: { field?: string } | JsonObject = {}) {
    super(message)
    this.body = { error, message, ...details }
  }
}

export function isRefusal(error: unknown, ...codes: ErrorCode[]): error is Refusal {
  return error instanceof Refusal && codes.includes(error.body.error)
}

/** A template, key or time that this run's data cannot satisfy. It fails the step as `invalid_input`. */
export class RenderError extends Error {
  override readonly name = 'RenderError'
}
