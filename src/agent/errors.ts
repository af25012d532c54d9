import { recogniseAcrossCopies } from '../sdk/errors.ts'

/** A graph broke its own rules while it ran. */
export type ContractErrorCode = 'NO_ROUTE' | 'MISSING_VALUE' | 'INVALID_PATCH'

/** A model gave no whole answer. */
export type ModelErrorCode = 'MODEL_INTERRUPTED' | 'MODEL_TRUNCATED' | 'MODEL_REFUSED' | 'MODEL_TOOL_CALL'

export type AgentErrorCode =
  | ContractErrorCode
  | ModelErrorCode
  | 'INVALID_WORKFLOW'
  | 'DUPLICATE_ID'
  | 'UNKNOWN_TARGET'
  | 'INVALID_ARGUMENT'
  | 'ALREADY_BOUND'
  | 'NOT_BOUND'
  | 'UNKNOWN_TOOL'
  | 'UNKNOWN_MODEL'
  | 'UNKNOWN_TRANSPORT'
  | 'MODEL_REQUIRED'
  | 'TOOL_INPUT'
  | 'TOOL_OUTPUT'
  | 'MODEL_OUTPUT'
  | 'HANDLE_USED'
  | 'OVERLAPPING_RUN'
  | 'BUDGET'
  | 'MAX_ROUNDS'
  | 'MAX_NODE_VISITS'
  | 'CANCELLED'
  | 'TIMEOUT'
  | 'PERSISTENCE_UNSUPPORTED'
  | 'NOT_SERIALIZABLE'
  | 'BRANCH_MISMATCH'
  | 'CHECKPOINT_MISMATCH'

/** Every error that the runtime itself raises. Your own errors pass through a run unchanged. */
export class AgentError extends Error {
  override readonly name: string = 'AgentError'
  /** Stable: match on this, not on the message. */
  readonly code: AgentErrorCode
  /** The node that was running, or the one whose definition is wrong. */
  nodeId: string | undefined

  constructor(code: AgentErrorCode, message: string, options: ErrorOptions & { nodeId?: string } = {}) {
    super(options.nodeId === undefined ? message : inNode(options.nodeId, message), options)
    this.code = code
    this.nodeId = options.nodeId
  }
}

export class WorkflowContractError extends AgentError {
  override readonly name = 'WorkflowContractError'
  declare readonly code: ContractErrorCode
}

export class ModelError extends AgentError {
  override readonly name = 'ModelError'
  declare readonly code: ModelErrorCode
  /** Whether the same request may fare better later. A durable step then uses its `retry`. */
  readonly isRetryable: boolean
  readonly #text: string

  constructor(code: ModelErrorCode, message: string, { text, cause }: ErrorOptions & { text: string }) {
    super(code, message, cause === undefined ? {} : { cause })
    this.isRetryable = code === 'MODEL_INTERRUPTED'
    this.#text = text
  }

  /** What the model had written, such as its refusal. A getter, so that logging the error does not log it. */
  get text(): string {
    return this.#text
  }
}

const ERROR_CLASSES = { AgentError, WorkflowContractError, ModelError }
for (const [name, type] of Object.entries(ERROR_CLASSES)) recogniseAcrossCopies(type, name)

/** Helpers and ports throw without knowing which node called them, so the node is named on the way out. */
export function blameNode(error: unknown, nodeId: string): unknown {
  if (!(error instanceof AgentError) || error.nodeId !== undefined) return error
  const message = inNode(nodeId, error.message)
  error.stack = error.stack?.replace(error.message, () => message)
  error.message = message
  error.nodeId = nodeId
  return error
}

function inNode(nodeId: string, message: string): string {
  return `Node ${quote(nodeId)}: ${message}`
}

export function quote(name: unknown): string {
  return typeof name === 'string' ? JSON.stringify(name) : String(name)
}

const NAMES_SHOWN = 20

export function listNames(names: Iterable<string>): string {
  const all = [...names]
  if (all.length === 0) return 'none'
  const shown = all.slice(0, NAMES_SHOWN).map(quote).join(', ')
  return all.length > NAMES_SHOWN ? `${shown} and ${all.length - NAMES_SHOWN} more` : shown
}

/** What a value is, without showing it. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value)
  return typeof value === 'object' ? (value.constructor?.name ?? 'object') : typeof value
}

export function checkCount(field: string, value: number, least: number, most = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`
  throw new AgentError('INVALID_ARGUMENT', `${field} must be a whole number ${range}, but is ${quote(value)}.`)
}

export function checkFunction(field: string, value: unknown): void {
  if (typeof value === 'function') return
  throw new AgentError('INVALID_ARGUMENT', `${field} must be a function, but is ${kindOf(value)}.`)
}
