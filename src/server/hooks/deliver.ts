import { checkValueSize, clip } from '../../common/json.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import { redactText } from '../../common/redact-text.ts'
import { timestamp } from '../../common/time.ts'
import { checkAt } from '../../definition/check-expressions.ts'
import { holds } from '../../definition/guard.ts'
import { readPath } from '../../definition/path.ts'
import type { Scope } from '../../definition/types.ts'
import type { HookRequest, HookScheme } from '../../wire/operations.ts'
import { readBytes } from '../http/body.ts'
import type { Platform } from '../platform/ports.ts'
import { type ActionReceipt, actionOf } from './action.ts'
import { retryUntil, retryWindowMs } from './retry.ts'
import { type Delivery, SCHEMES, secretsOf, senderIdOf } from './schemes.ts'
import { bodyOf, headersOf, isForm } from './scope.ts'
import { loadHook, recordUnusable } from './store.ts'
import { isUnusable, reasonOf } from './unusable.ts'

const MAX_SHOWN_ID_LENGTH = 200
const MAX_SSL_CHECK_BYTES = 1_024

type Receipt = ActionReceipt | { outcome: 'ignored' } | { outcome: 'unusable'; message: string } | { challenge: string }

/** Slack tests the certificate of a slash command's URL with a small form, which it need not sign. */
function isSslCheck({ bytes }: Delivery): boolean {
  return (
    bytes.length <= MAX_SSL_CHECK_BYTES && new URLSearchParams(new TextDecoder().decode(bytes)).get('ssl_check') === '1'
  )
}

/** The answer to a delivery with which the sender only tests the hook's URL. */
function answerToTest(scheme: HookScheme, scope: Scope): Receipt | undefined {
  const type = readPath(scope, 'body.type')
  const challenge = readPath(scope, 'body.challenge')
  if (scheme === 'slack' && type === 'url_verification' && typeof challenge === 'string') return { challenge }
  const isPing =
    (scheme === 'github' && readPath(scope, 'headers.x-github-event') === 'ping') ||
    (scheme === 'stripe' && type === 'v2.core.event_destination.ping')
  return isPing ? { outcome: 'ignored' } : undefined
}

interface Receiver {
  platform: Platform
  project: string
  name: string
  hook: HookRequest
  /** When to stop trying again, so that the sender still hears the answer. */
  deadline: number
}

async function receive({ platform, project, name, hook, deadline }: Receiver, delivery: Delivery): Promise<Receipt> {
  const { scheme } = hook.verify
  const { when } = hook
  let scope: Scope = { headers: headersOf(delivery, hook) }
  try {
    scope = { ...scope, body: bodyOf(delivery, scheme) }
    const answer = answerToTest(scheme, scope)
    if (answer) return answer
    if (when && !checkAt(['when'], () => holds(when, scope))) return { outcome: 'ignored' }
    checkValueSize('body', scope.body)
    return await retryUntil(platform, deadline, actionOf({ platform, project }, name, hook, scope))
  } catch (error) {
    if (!isUnusable(error)) throw error
    // An error status would have the sender repeat it for days, and then turn the webhook off.
    const id = senderIdOf(scheme, scope)
    const delivery_id = typeof id === 'string' ? redactText(clip(id, MAX_SHOWN_ID_LENGTH)) : undefined
    const entry = { at: timestamp(delivery.nowMs), delivery_id, message: reasonOf(error, project, hook) }
    await retryUntil(platform, deadline, () => recordUnusable(platform, project, name, entry))
    return { outcome: 'unusable', message: entry.message }
  }
}

/** Nothing is stored or started until the signature has passed. */
export async function deliver(
  platform: Platform,
  project: string,
  name: string,
  request: Request,
): Promise<Receipt | Response> {
  const deadline = platform.now() + retryWindowMs(request)
  const hook = await retryUntil(platform, deadline, () => loadHook(platform, project, name))
  const { scheme } = hook.verify
  const delivery = { request, bytes: await readBytes(request, MAX_BATCH_BYTES), nowMs: platform.now() }
  // Slack's commands, buttons and modals come as forms. It takes any body in their answer as something to show.
  const isSlackForm = scheme === 'slack' && isForm(delivery)
  if (isSlackForm && isSslCheck(delivery)) return new Response()
  SCHEMES[scheme].verify(delivery, secretsOf(hook))
  const receipt = await receive({ platform, project, name, hook, deadline }, delivery)
  return isSlackForm ? new Response() : receipt
}
