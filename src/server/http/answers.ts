import { type ErrorBody, Refusal, STATUS_OF_ERROR } from '../../common/errors.ts'
import { type FieldPath, formatPlace } from '../../common/field-path.ts'
import { writeJson } from '../../common/packed.ts'
import type { Platform } from '../platform/ports.ts'

export function jsonResponse(value: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(writeJson(value), { status, headers: { 'content-type': 'application/json', ...headers } })
}

function headersOf({ error, retry_after_ms = 1_000 }: ErrorBody): Record<string, string> {
  if (error === 'unauthorized') return { 'www-authenticate': 'Bearer' }
  return error === 'unavailable' ? { 'retry-after': String(Math.ceil(retry_after_ms / 1_000)) } : {}
}

export function errorResponse(body: ErrorBody): Response {
  return jsonResponse(body, STATUS_OF_ERROR[body.error], headersOf(body))
}

/** A fault is logged and never shown: its text could hold anyone's data. */
export function errorBodyOf(platform: Platform, error: unknown): ErrorBody {
  if (error instanceof Refusal) return error.body
  platform.logFault(error)
  return { error: 'internal_error', message: "The engine failed on this request; the deployment's log has the cause." }
}

/** An error about part of a body, with its field spelled from the body's top. */
export function relocate(body: ErrorBody, place: FieldPath): ErrorBody {
  const outer = formatPlace(place)
  const { field = '' } = body
  const joined = field === '' || field.startsWith('[') ? outer + field : `${outer}.${field}`
  return { ...body, field: joined, message: `${outer}: ${body.message}` }
}
