/** What an approval link holds. It is the lease's `approvals.url`, with these claims signed as its `token` parameter. */
import { isObject, utf8Bytes } from '../common/json.ts'

export const APPROVAL_ROOT = '/v1/approvals'

/** These keep a link short enough for mail programs and proxies. */
export const MAX_QUESTION_BYTES = 2_000
const MAX_CHOICES = 10
const MAX_CHOICE_BYTES = 100

export interface ApprovalClaims {
  step_key: string
  question: string
  choices: readonly string[]
}

const isText = (value: unknown, maxBytes: number): boolean =>
  typeof value === 'string' && value.trim() !== '' && utf8Bytes(value) <= maxBytes

/** Says why these could not be a link's claims, if so. */
export function flawOfApproval(claims: unknown): string | undefined {
  if (!isObject(claims) || typeof claims.step_key !== 'string') return 'step_key must be text'
  const { question, choices } = claims
  if (!isText(question, MAX_QUESTION_BYTES)) return `question must be text of 1 to ${MAX_QUESTION_BYTES} bytes`
  if (!Array.isArray(choices) || choices.length === 0 || choices.length > MAX_CHOICES)
    return `choices must be a list of 1 to ${MAX_CHOICES}`
  if (!choices.every((choice) => isText(choice, MAX_CHOICE_BYTES)))
    return `each choice must be text of 1 to ${MAX_CHOICE_BYTES} bytes`
  return new Set(choices).size < choices.length ? 'choices must all differ' : undefined
}
