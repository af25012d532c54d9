import { isRefusal, RenderError } from '../../common/errors.ts'
import { clip } from '../../common/json.ts'
import { redactText } from '../../common/redact-text.ts'
import type { HookRequest } from '../../wire/operations.ts'

const MAX_MESSAGE_LENGTH = 400

/** Whether the delivery or the hook is at fault, so that sending it again would fail again. */
export function isUnusable(error: unknown): error is Error {
  return error instanceof RenderError || isRefusal(error, 'bad_request', 'not_found', 'payload_too_large')
}

/**
 * The error's message without the values that it cites, since no erasure reaches a hook's list. Quoted text stays only
 * if it is the project's name or the hook itself has it.
 */
export function reasonOf({ message }: Error, project: string, { verify: _verify, ...settings }: HookRequest): string {
  const known = JSON.stringify([project, settings])
  const reason = message
    .replace(/(?<=not valid JSON): .*/s, '.')
    .replace(/"(?:[^"\\]|\\.)*"/g, (quoted) => (quoted === '""' || known.includes(quoted) ? quoted : '"…"'))
    .replace(/(?<=\bis )-?\d[\d.e+-]*\b(?! bytes)/g, 'a number')
  return clip(redactText(reason), MAX_MESSAGE_LENGTH)
}
