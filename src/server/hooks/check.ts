import { Refusal } from '../../common/errors.ts'
import { refusalAt } from '../../common/field-path.ts'
import { jsonBytes } from '../../common/json.ts'
import { standardWebhooksKey } from '../../common/standard-webhooks.ts'
import { checkGuard, checkTemplate } from '../../definition/check-expressions.ts'
import { checkRenderedNumber } from '../../definition/check-rendered.ts'
import { checkGuardForm } from '../../definition/schema.ts'
import { ANY, readsOf } from '../../definition/shapes.ts'
import type { HookRequest } from '../../wire/operations.ts'

const MAX_HOOK_BYTES = 64 * 1024

const reads = readsOf({ body: ANY, headers: ANY })

function checkSecret({ verify }: HookRequest, field: 'secret' | 'previous_secret'): void {
  const { scheme, [field]: secret } = verify
  if (secret === undefined) return
  const refuse = (complaint: string): Refusal => refusalAt(['verify', field], complaint)
  if (secret.trim() !== secret) throw refuse('begins or ends with white space, which is usually a slip in copying it')
  if (scheme !== 'standard_webhooks') return
  try {
    if (standardWebhooksKey(secret).length > 0) return
  } catch {
    // Refused below, like an empty key.
  }
  throw refuse('must be "whsec_" followed by base64, as the sender shows it')
}

function checkAction(hook: HookRequest): void {
  for (const field of ['event', 'key'] as const) {
    if (hook.start && hook[field] !== undefined) throw refusalAt([field], 'must be left out when there is a start')
    if (!hook.start && hook[field] === undefined) throw refusalAt([field], 'is required unless there is a start')
  }
  if (hook.start && hook.user_id !== undefined) {
    throw refusalAt(['user_id'], 'is for an event. With a start, put it in start.correlation.user_id')
  }
}

/** Finds on storing what would otherwise fail every delivery. */
export function checkHook(hook: HookRequest): void {
  const bytes = jsonBytes(hook)
  if (bytes > MAX_HOOK_BYTES) {
    throw new Refusal('payload_too_large', `The hook is ${bytes} bytes; the limit is ${MAX_HOOK_BYTES} (64 KiB).`)
  }
  checkSecret(hook, 'secret')
  checkSecret(hook, 'previous_secret')
  checkAction(hook)
  checkRenderedNumber('priority', hook.start?.priority, ['start'], reads)
  if (hook.when) checkGuard(checkGuardForm(hook.when, ['when']), ['when'], reads)
  for (const field of ['event', 'key', 'event_id', 'user_id', 'start'] as const)
    checkTemplate(hook[field], [field], reads)
}
