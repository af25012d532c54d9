import { isRefusal } from '../../common/errors.ts'
import { checkValueSize, clip } from '../../common/json.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import { redactText } from '../../common/redact-text.ts'
import { timestamp } from '../../common/time.ts'
import { checkAt } from '../../definition/check-expressions.ts'
import { holds } from '../../definition/guard.ts'
import { readPath } from '../../definition/path.ts'
import type { Scope } from '../../definition/types.ts'
import type { HookDelivery, HookRequest, HookScheme } from '../../wire/operations.ts'
import { parseTraceparent } from '../../wire/trace-context.ts'
import { readBytes } from '../http/body.ts'
import type { Platform } from '../platform/ports.ts'
import { type ActionReceipt, actionOf } from './action.ts'
import { type HookAddress, noteDelivery, noteRefusal } from './log-client.ts'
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

function shownIdOf(scheme: HookScheme, scope: Scope): string | undefined {
  const id = senderIdOf(scheme, scope)
  return typeof id === 'string' ? redactText(clip(id, MAX_SHOWN_ID_LENGTH)) : undefined
}

interface Receiver extends HookAddress {
  hook: HookRequest
  /** When to stop trying again, so that the sender still hears the answer. */
  deadline: number
}

async function receive(receiver: Receiver, delivery: Delivery): Promise<Receipt> {
  const { platform, project, name, hook, deadline } = receiver
  const { scheme } = hook.verify
  const { when } = hook
  let scope: Scope = { headers: headersOf(delivery, hook) }
  const stamp = () => ({ at: timestamp(delivery.nowMs), delivery_id: shownIdOf(scheme, scope) })
  const note = (result: Omit<HookDelivery, 'at'>): void => noteDelivery(receiver, { ...stamp(), ...result })
  try {
    scope = { ...scope, body: bodyOf(delivery, scheme) }
    const answer = answerToTest(scheme, scope)
    if (answer || (when && !checkAt(['when'], () => holds(when, scope)))) {
      note({
        outcome: 'ignored',
        message: answer ? "The sender's test of the URL." : "The hook's guard (when) did not hold.",
      })
      return answer ?? { outcome: 'ignored' }
    }
    checkValueSize('body', scope.body)
    const trace = parseTraceparent(delivery.request.headers.get('traceparent'))
    const { receipt, noted } = await retryUntil(
      platform,
      deadline,
      actionOf({ platform, project, trace }, name, hook, scope),
    )
    note(noted)
    return receipt
  } catch (error) {
    if (!isUnusable(error)) {
      note({ outcome: 'failed', message: 'The engine met a fault, and answered with an error.' })
      throw error
    }
    // An error status would have the sender repeat it for days, and then turn the webhook off.
    const entry = { ...stamp(), message: reasonOf(error, project, hook) }
    await retryUntil(platform, deadline, () => recordUnusable(platform, project, name, entry))
    return { outcome: 'unusable', message: entry.message }
  }
}

/** Slack's commands, buttons and modals come as forms. It takes any body in their answer as something to show. */
const isSlackForm = ({ verify }: HookRequest, delivery: Delivery): boolean =>
  verify.scheme === 'slack' && isForm(delivery)

/** Refuses a call that is not signed. Answers nothing for one that need not be, and asks for nothing. */
async function readSigned(receiver: Receiver, request: Request): Promise<Delivery | undefined> {
  const { platform, hook } = receiver
  try {
    const delivery = { request, bytes: await readBytes(request, MAX_BATCH_BYTES), nowMs: platform.now() }
    if (isSlackForm(hook, delivery) && isSslCheck(delivery)) return undefined
    SCHEMES[hook.verify.scheme].verify(delivery, secretsOf(hook))
    return delivery
  } catch (error) {
    if (isRefusal(error, 'unauthorized')) noteRefusal(receiver, error.message)
    if (isRefusal(error, 'payload_too_large')) noteRefusal(receiver, `The body is over ${MAX_BATCH_BYTES} bytes.`)
    throw error
  }
}

/** Until the signature has passed nothing is started, and nothing that the caller sent is stored. */
export async function deliver(
  platform: Platform,
  project: string,
  name: string,
  request: Request,
): Promise<Receipt | Response> {
  const deadline = platform.now() + retryWindowMs(request)
  const hook = await retryUntil(platform, deadline, () => loadHook(platform, project, name))
  const receiver = { platform, project, name, hook, deadline }
  const delivery = await readSigned(receiver, request)
  if (!delivery) return new Response()
  const receipt = await receive(receiver, delivery)
  return isSlackForm(hook, delivery) ? new Response() : receipt
}
