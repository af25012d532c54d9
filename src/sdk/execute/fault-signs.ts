/** What common clients and drivers put on their errors, and what that says became of the request. */

/** `unsent`: it never left. `lost`: no answer came. `declined`: the answer was to try later. */
export type Fault = 'unsent' | 'lost' | 'declined'

/** Ends a cycle of causes, and bounds the work on a wide tree of them. */
export const MAX_ERRORS = 100

/** Codes, names and whole messages. Names and messages are for the errors that carry no code. */
const SIGNS: Record<Fault, string[]> = {
  unsent: [
    // Sockets and DNS, then undici and Bun
    ...['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'EHOSTUNREACH', 'EHOSTDOWN', 'ENETUNREACH', 'ENETDOWN'],
    ...['ERR_SOCKET_CONNECTION_TIMEOUT', 'UND_ERR_CONNECT_TIMEOUT', 'ConnectionRefused'],
    // PostgreSQL and its drivers, Prisma and MongoDB
    ...['08001', '08004', 'CONNECT_TIMEOUT', 'P1001', 'P1002', 'P2024', 'MongoServerSelectionError'],
    ...['Connection terminated due to connection timeout', 'timeout exceeded when trying to connect'],
    'Client has encountered a connection error and is not queryable',
  ],
  lost: [
    // Sockets, then undici, axios and Bun
    ...['ECONNRESET', 'ECONNABORTED', 'ETIMEDOUT', 'ESOCKETTIMEDOUT', 'EPIPE', 'ENETRESET', 'socket hang up'],
    ...['UND_ERR_SOCKET', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT', 'ERR_NETWORK', 'ConnectionClosed'],
    // fetch, the Workers runtime, API clients, and gRPC's DEADLINE_EXCEEDED and UNAVAILABLE
    ...['TimeoutError', 'fetch failed', 'Failed to fetch', 'Network connection lost.', 'ConnectionError'],
    ...['APIConnectionError', 'APIConnectionTimeoutError', 'StripeConnectionError', 'grpc 4', 'grpc 14'],
    // PostgreSQL and its drivers, MySQL, Prisma, MongoDB and ioredis
    ...['08000', '08003', '08006', '57P01', '57P02', 'CONNECTION_CLOSED', 'Connection terminated unexpectedly'],
    ...['PROTOCOL_CONNECTION_LOST', 'P1008', 'P1017', 'MongoNetworkError', 'MongoNetworkTimeoutError'],
    'Connection is closed.',
  ],
  declined: [
    // A database that is starting, full or locked, and a transaction that lost a race
    ...['57P03', '53300', '40001', '40P01', 'ER_CON_COUNT_ERROR', 'ER_LOCK_DEADLOCK', 'P2034'],
    ...['SQLITE_BUSY', 'SQLITE_BUSY_SNAPSHOT', 'SQLITE_BUSY_RECOVERY', 'SQLITE_BUSY_TIMEOUT', 'database is locked'],
    // AWS's throttling, and gRPC's RESOURCE_EXHAUSTED and ABORTED
    ...['Throttling', 'ThrottlingException', 'ProvisionedThroughputExceededException', 'RequestLimitExceeded'],
    ...['grpc 8', 'grpc 10'],
  ],
}

const FAULTS = new Map<unknown, Fault>(
  Object.entries(SIGNS).flatMap(([fault, signs]) => signs.map((sign) => [sign, fault as Fault] as const)),
)

const STATUS_PATHS = [
  ['status'],
  ['statusCode'],
  ['response', 'status'],
  ['response', 'statusCode'],
  ['$metadata', 'httpStatusCode'],
  ['code'],
]

export function read(value: unknown, ...path: string[]): unknown {
  return path.reduce((holder, key) => (holder == null ? undefined : Reflect.get(Object(holder), key)), value)
}

/** The HTTP status, if it is an error's. */
export function statusOf(error: unknown): number | undefined {
  const statuses = STATUS_PATHS.map((path) => read(error, ...path))
  return statuses.find((status): status is number => typeof status === 'number' && status >= 400 && status < 600)
}

export function faultByName(error: unknown): Fault | undefined {
  return FAULTS.get(read(error, 'name')) ?? FAULTS.get(read(error, 'constructor', 'name'))
}

export function faultByCode(error: unknown): Fault | undefined {
  const code = read(error, 'code') ?? read(error, 'errorCode')
  const text = read(error, 'message')
  const message = typeof text === 'string' ? text.replace(/^D1_ERROR: |: SQLITE_BUSY$/g, '') : ''
  // A small number is also a process's exit code, or one of MongoDB's.
  const isGrpc = typeof code === 'number' && (read(error, 'metadata') != null || /^(\d+ )?[A-Z_]{7,}\b/.test(message))
  const fault = FAULTS.get(isGrpc ? `grpc ${code}` : code) ?? FAULTS.get(message)
  const neverConnected = isGrpc
    ? /No connection established|Name resolution failed/.test(message)
    : read(error, 'syscall') === 'connect'
  return fault && neverConnected ? 'unsent' : fault
}
