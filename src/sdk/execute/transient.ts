/** Tells a fault that is likely to pass from any other throw, by what common clients and drivers put on their errors. */
import { isTransientStatus, StepFailure } from '../errors.ts'
import { retryAfterMsOf } from '../retry-after.ts'

/** Ends a cycle of causes, and bounds the work on a wide tree of them. */
const MAX_ERRORS = 100

const TRANSIENT_CODES = new Set([
  // Sockets and DNS
  ...['ECONNREFUSED', 'ECONNRESET', 'ECONNABORTED', 'ETIMEDOUT', 'ESOCKETTIMEDOUT', 'EPIPE', 'ENOTFOUND', 'EAI_AGAIN'],
  ...['EHOSTUNREACH', 'EHOSTDOWN', 'ENETUNREACH', 'ENETDOWN', 'ENETRESET', 'ERR_SOCKET_CONNECTION_TIMEOUT'],
  // undici, axios and Bun
  ...['UND_ERR_SOCKET', 'UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT', 'ERR_NETWORK'],
  ...['ConnectionRefused', 'ConnectionClosed'],
  // PostgreSQL: a lost connection, a server that is restarting or full, a transaction that lost a race
  ...['08000', '08001', '08003', '08004', '08006', '57P01', '57P02', '57P03', '53300', '40001', '40P01'],
  // The same from postgres.js, MySQL and Prisma
  ...['CONNECTION_CLOSED', 'CONNECT_TIMEOUT', 'PROTOCOL_CONNECTION_LOST', 'ER_CON_COUNT_ERROR', 'ER_LOCK_DEADLOCK'],
  ...['P1001', 'P1002', 'P1008', 'P1017', 'P2024', 'P2034'],
])

/** Errors that carry no code. AWS sends its throttling errors with the status 400. */
const TRANSIENT_NAMES = new Set([
  ...['TimeoutError', 'ConnectionError', 'APIConnectionError', 'APIConnectionTimeoutError', 'StripeConnectionError'],
  ...['MongoNetworkError', 'MongoNetworkTimeoutError', 'MongoServerSelectionError'],
  ...['Throttling', 'ThrottlingException', 'ProvisionedThroughputExceededException', 'RequestLimitExceeded'],
])

/** All that fetch, the Workers runtime and pg say of a lost connection. */
const TRANSIENT_MESSAGES = new Set([
  ...['fetch failed', 'Failed to fetch', 'Network connection lost.', 'socket hang up'],
  ...['Connection terminated unexpectedly', 'Connection terminated due to connection timeout'],
  ...['timeout exceeded when trying to connect', 'Client has encountered a connection error and is not queryable'],
])

const STATUS_PATHS = [
  ['status'],
  ['statusCode'],
  ['response', 'status'],
  ['response', 'statusCode'],
  ['$metadata', 'httpStatusCode'],
]
const HEADERS_PATHS = [['headers'], ['responseHeaders'], ['response', 'headers'], ['$response', 'headers']]

function read(value: unknown, ...path: string[]): unknown {
  return path.reduce((holder, key) => (holder == null ? undefined : Reflect.get(Object(holder), key)), value)
}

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
  const isIn = (known: Set<unknown>, ...path: string[]): boolean => known.has(read(error, ...path))
  if (read(error, '$retryable') || isIn(TRANSIENT_NAMES, 'name') || isIn(TRANSIENT_NAMES, 'constructor', 'name')) {
    return true
  }
  for (const path of STATUS_PATHS) {
    const status = read(error, ...path)
    if (typeof status === 'number' && status >= 400 && status < 600) return isTransientStatus(status)
  }
  return isIn(TRANSIENT_CODES, 'code') || isIn(TRANSIENT_MESSAGES, 'message') || undefined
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
