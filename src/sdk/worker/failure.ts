import { clip } from '../../definition/json.ts'
import { MAX_DURATION_MS } from '../../definition/limits.ts'
import type { StepError } from '../../protocol/steps.ts'
import { messageOf, StepFailure } from '../errors.ts'
import { storedText } from '../json-text.ts'

const MAX_MESSAGE_CHARS = 8_000

function storable(details: unknown): StepError['details'] {
  try {
    return details === undefined ? undefined : JSON.parse(storedText('details', details))
  } catch (error) {
    return `[left out: ${messageOf(error)}]`
  }
}

/** What the engine is told about anything that a body throws. */
export function stepErrorOf(thrown: unknown): StepError {
  const message = clip(messageOf(thrown), MAX_MESSAGE_CHARS)
  if (thrown instanceof StepFailure) {
    // Often parsed from a header, so it may be NaN, a fraction or in the past.
    const delayMs = Math.min(Math.ceil(thrown.retryAfterMs ?? 0), MAX_DURATION_MS)
    const details = storable(thrown.details)
    return { class: thrown.class, message, details, retry_after_ms: delayMs > 0 ? delayMs : undefined }
  }
  // These mean a bug in the body, and their message alone does not say where.
  const isBug = thrown instanceof TypeError || thrown instanceof ReferenceError || thrown instanceof RangeError
  return {
    class: 'fatal',
    message,
    details: isBug ? { stack: clip(thrown.stack ?? '', MAX_MESSAGE_CHARS) } : undefined,
  }
}
