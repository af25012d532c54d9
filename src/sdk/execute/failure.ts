import { clip, isObject } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { MAX_DURATION_MS } from '../../common/limits.ts'
import { redactText } from '../../common/redact-text.ts'
import type { ErrorClass, Lease, StepError } from '../../wire/steps.ts'
import { messageOf, StepFailure } from '../errors.ts'
import { storedText } from '../json-text.ts'
import { isInDoubt } from './in-doubt.ts'
import { describeThrown } from './thrown.ts'
import { askedDelayMs, isTransientFault } from './transient.ts'

const MAX_MESSAGE_CHARS = 8_000

/** One attempt that a worker has failed. */
export interface FailedAttempt {
  runId: string
  definitionId: string
  stepKey: string
  attempt: number
  /** What the engine is told. */
  error: StepError
  /** What the body threw, or why its result could not be stored. */
  thrown: unknown
}

function classOf(thrown: unknown, lease: Lease): ErrorClass {
  if (thrown instanceof StepFailure) return thrown.class
  if (lease.retry_any_throw) return 'retryable'
  // A request that timed out may have had its effect, so only a body that is safe to repeat is repeated unasked.
  return lease.effect === 'at_least_once' && isTransientFault(thrown) ? 'retryable' : 'fatal'
}

/** A body's own `details` keep their shape, since its callers read them. An object of them gains the `cause`. */
function detailsOf(thrown: unknown): Json | undefined {
  const described = describeThrown(thrown)
  if (!(thrown instanceof StepFailure)) return described
  const {
    class: _class,
    retryAfterMs: _retryAfterMs,
    details: _details,
    inDoubt: _inDoubt,
    ...members
  } = described ?? {}
  if (thrown.details === undefined) return members
  try {
    const own: Json = JSON.parse(storedText('details', thrown.details))
    return isObject(own) && members.cause !== undefined ? { cause: members.cause, ...own } : own
  } catch (error) {
    return { ...members, details: `[left out: ${messageOf(error)}]` }
  }
}

/** What the engine is told about anything that a body throws. */
export function stepErrorOf(thrown: unknown, lease: Lease, nowMs: number): StepError {
  const error: StepError = { class: 'fatal', message: 'a value that cannot be read was thrown' }
  try {
    error.message = clip(messageOf(thrown), MAX_MESSAGE_CHARS)
    error.details = detailsOf(thrown)
    error.class = classOf(thrown, lease)
    if (isInDoubt(thrown)) error.in_doubt = true
    const delayMs = Math.min(Math.ceil(askedDelayMs(thrown, nowMs)), MAX_DURATION_MS)
    if (error.class === 'retryable' && delayMs > 0) error.retry_after_ms = delayMs
  } catch {
    // A getter on the thrown value has thrown in turn. The attempt must still be reported, with what is known.
  }
  return error
}

function linesOf(described: Json | undefined): string[] {
  if (!isObject(described)) return described === undefined ? [] : [JSON.stringify(described)]
  const { stack, cause, ...members } = described
  const { name: _name, message: _message, ...unshown } = members
  const rest = typeof stack === 'string' ? unshown : members
  const [reason, ...more] = linesOf(cause)
  return [
    ...(typeof stack === 'string' ? [stack] : []),
    ...(Object.keys(rest).length > 0 ? [JSON.stringify(rest)] : []),
    ...(reason === undefined ? [] : [`Caused by: ${reason}`, ...more]),
  ]
}

export function logFailure({ runId, definitionId, stepKey, attempt, error, thrown }: FailedAttempt): void {
  const where = `step ${stepKey} of ${definitionId} (${runId}, attempt ${attempt})`
  const head = `stepward: ${where} failed as ${error.class}: ${error.message}`
  const text = [head, ...linesOf(describeThrown(thrown))].map(redactText).join('\n')
  // An error can quote a run's input, which must not drive the terminal or pass for another entry of the log.
  console.error(text.replace(/\p{Cc}/gu, (control) => (control === '\n' ? '\n  ' : ' ')))
}
