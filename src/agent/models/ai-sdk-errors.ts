import { isPlainObject } from '../copies.ts'
import { ModelError, quote } from '../errors.ts'

/** Version 2 of the interface gives a bare reason. Later versions add the provider's own word for it. */
export type FinishReason = string | { unified: string; raw?: string }

/** What a stream had sent by the time it ended. */
export interface Ending {
  text: string
  errors: unknown[]
  headers: Record<string, string> | undefined
  finishReason?: FinishReason
  calledTool?: boolean
  /** What reading the stream threw, as when the connection broke. */
  readFailure?: unknown
}

type Failure = Error & { isRetryable?: boolean }

/** How servers other than OpenAI's say "stop" in its protocol. The AI SDK calls these `other`. */
const NATURAL_STOP = /^(stop|stop_sequence|eos|eos_token|end|end_turn|complete)$/i
/** For providers that pass on the server's error with no flag: its `type` or `code`. */
const PASSING_FAULT = /overloaded|rate_limit|server_error|\bapi_error|timeout|\b(408|429|5\d\d)\b/

/** Why the stream is no whole answer, or `undefined` if it is one. */
export function errorOf(ending: Ending): Failure | undefined {
  const { text, errors, finishReason = 'unknown', calledTool, readFailure } = ending
  if (errors.length > 0) return streamError(errors[0], ending.headers)
  const { unified, raw } = typeof finishReason === 'string' ? { unified: finishReason, raw: undefined } : finishReason
  const reason = `finish reason ${quote(raw ?? unified)}`
  if (unified === 'content-filter') {
    return new ModelError('MODEL_REFUSED', `The model refused, or a content filter stopped it (${reason}).`, { text })
  }
  if (unified === 'length') {
    const message = `The answer was cut off at a token limit (${reason}). Raise maxOutputTokens, or ask for less.`
    return new ModelError('MODEL_TRUNCATED', message, { text })
  }
  if (unified === 'tool-calls' || calledTool) {
    const message = 'The model called a tool in place of answering. Ask for its choice with a transport.'
    return new ModelError('MODEL_TOOL_CALL', message, { text })
  }
  if (unified === 'stop' || (unified === 'other' && NATURAL_STOP.test(raw ?? ''))) {
    // Older providers drop a refusal's text, and report a normal end.
    return text === '' ? new ModelError('MODEL_REFUSED', 'The model ended without any text.', { text }) : undefined
  }
  if (raw !== undefined && unified === 'other') {
    return new ModelError('MODEL_TRUNCATED', `The model stopped before its answer was whole (${reason}).`, { text })
  }
  const message = `The stream ended before the answer was whole (${reason}).`
  return new ModelError('MODEL_INTERRUPTED', message, { text, cause: readFailure })
}

/** An error in mid-stream is mostly a plain object. It becomes an `Error` with the fields of the AI SDK's HTTP errors. */
function streamError(cause: unknown, headers: Ending['headers']): Failure {
  if (cause instanceof Error) return cause
  const frame = isPlainObject(cause) ? cause : { message: String(cause) }
  const fields = isPlainObject(frame.error) ? frame.error : frame
  const { message = JSON.stringify(cause), type, code, statusCode, responseHeaders = headers } = fields
  const isRetryable = Boolean(fields.isRetryable ?? PASSING_FAULT.test(`${type} ${code} ${statusCode}`))
  const error = new Error(`The model failed: ${message}`, { cause })
  return Object.assign(error, { isRetryable, statusCode, responseHeaders })
}
