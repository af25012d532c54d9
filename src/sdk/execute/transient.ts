/** Tells a fault that is likely to pass from any other throw. */
import { isTransientStatus, StepFailure } from '../errors.ts'
import { retryAfterMsOf } from '../retry-after.ts'
import { faultByCode, faultByName, MAX_ERRORS, read, statusOf } from './fault-signs.ts'

const HEADERS_PATHS = [['headers'], ['responseHeaders'], ['response', 'headers'], ['$response', 'headers']]

/** What an error wraps. The AI SDK's `RetryError` lists every try, of which only the last counts. */
function reasonsOf(error: unknown): unknown[] {
  const reason = read(error, 'lastError') ?? read(error, 'cause')
  const errors = read(error, 'errors')
  return reason != null ? [reason] : Array.isArray(errors) ? errors : []
}

/** `undefined` if the error itself does not say. */
function saysTransient(error: unknown): boolean | undefined {
  if (error instanceof StepFailure) return error.class === 'retryable'
  // Cloudflare asks that an overloaded object is not called again, even when the error is also flagged retryable.
  if (read(error, 'overloaded') === true) return false
  const flag = read(error, 'isRetryable') ?? read(error, 'retryable')
  if (typeof flag === 'boolean') return flag
  // Before the status, since AWS sends its throttling errors as 400.
  if (read(error, '$retryable') || faultByName(error)) return true
  const status = statusOf(error)
  if (status !== undefined) return isTransientStatus(status)
  return faultByCode(error) && true
}

/** The outermost error that says either way decides. Of several errors at once, all must be transient. */
export function isTransientFault(thrown: unknown): boolean {
  let left = MAX_ERRORS
  const decide = (error: unknown): boolean => {
    const said = saysTransient(error)
    if (said !== undefined || left-- <= 0) return said ?? false
    const reasons = reasonsOf(error)
    return reasons.length > 0 && reasons.every(decide)
  }
  return decide(thrown)
}

/** The longest wait that the error or any of its causes asks for, or 0. */
export function askedDelayMs(thrown: unknown, nowMs: number): number {
  const errors = new Set([thrown])
  const delays = [0]
  for (const error of errors) {
    delays.push(Number(read(error, 'retryAfterMs')) || 0)
    for (const path of HEADERS_PATHS) delays.push(retryAfterMsOf(read(error, ...path), nowMs))
    for (const reason of reasonsOf(error)) if (errors.size < MAX_ERRORS) errors.add(reason)
  }
  return Math.max(...delays)
}
