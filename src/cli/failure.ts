import type { ErrorCode } from '../common/errors.ts'

export const EXIT = {
  runDidNotSucceed: 1,
  checkFailed: 1,
  badInput: 2,
  notFound: 3,
  denied: 4,
  conflict: 5,
  unavailable: 6,
  other: 7,
} as const

export const EXIT_OF_ERROR: Record<ErrorCode, number> = {
  bad_request: EXIT.badInput,
  payload_too_large: EXIT.badInput,
  not_found: EXIT.notFound,
  unauthorized: EXIT.denied,
  forbidden: EXIT.denied,
  version_taken: EXIT.conflict,
  conflict: EXIT.conflict,
  unavailable: EXIT.unavailable,
  internal_error: EXIT.other,
}

/** A line and column count from 1. */
export interface Position {
  file: string
  line?: number
  column?: number
}

/** A mistake in an argument or a file. */
export class InputError extends Error {
  override readonly name = 'InputError'
  readonly where: Partial<Position> & { field?: string }

  constructor(message: string, where: InputError['where'] = {}) {
    super(message)
    this.where = where
  }
}
