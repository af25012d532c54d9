/** The one way in which the engine posts to the outside: within a time and a size, and never redirected. */
import { utf8ToBytes } from '@noble/hashes/utils.js'
import { fromBase64 } from '../../common/base64.ts'
import { nameCloudflarePage } from '../../common/cloudflare-pages.ts'
import { clip } from '../../common/json.ts'
import { readUpTo } from '../../common/read-stream.ts'
import { redactText } from '../../common/redact-text.ts'
import { standardSignature } from '../../common/standard-webhooks.ts'
import { retryAfterMsOf } from '../../sdk/retry-after.ts'
import type { Platform } from '../platform/ports.ts'
import { within } from '../platform/waiting.ts'
import type { Target } from './target.ts'

export interface OutboundMessage {
  target: Target
  /** Signs it as Standard Webhooks describes. */
  secret?: string
  /** Names in lower case. */
  headers?: Record<string, string>
  /** The `webhook-id`, if it is signed. */
  id: string
  /** JSON text, or bytes whose `content-type` is among the headers. */
  body: string | { base64: string }
  /** For the whole exchange, the answer's body included. */
  timeoutMs: number
  /** Left out, the answer's body is not read. */
  maxAnswerBytes?: number
}

export interface Answered {
  status: number
  contentType: string
  text: string
  /** What its `Retry-After` asks for, or 0. */
  retryAfterMs: number
  /** What it is, if Cloudflare answered in the receiver's stead. */
  page?: string
}

/** `failure` completes a sentence about the receiver, such as "did not answer within 30 s". */
export type Delivery = Answered | { failure: string }

/** A service binding needs an address, but goes to its Worker whatever that is. */
const BOUND_URL = 'https://stepward.invalid/'

/** Never rejects. `hangUp` ends the call early, and is aborted once that is over. */
export async function sendMessage(
  platform: Platform,
  message: OutboundMessage,
  hangUp = new AbortController(),
): Promise<Delivery> {
  let delivery: Delivery = { failure: `did not answer within ${Math.round(message.timeoutMs / 1000)} s` }
  const exchange = post(platform, message, hangUp.signal).catch((error: unknown) => ({
    failure: `could not be reached, or hung up: ${reasonOf(error, message.target)}`,
  }))
  const answered = exchange.then((outcome) => {
    delivery = outcome
  })
  await within(platform, message.timeoutMs, answered)
  hangUp.abort()
  return delivery
}

async function post(platform: Platform, message: OutboundMessage, signal: AbortSignal): Promise<Delivery> {
  const { target, maxAnswerBytes } = message
  const body = typeof message.body === 'string' ? message.body : fromBase64(message.body.base64)
  const headers = {
    'content-type': 'application/json',
    'user-agent': 'Stepward',
    ...message.headers,
    ...signatureOf(message, body, platform.now()),
  }
  const init = { method: 'POST', headers, body, redirect: 'manual', signal } as const
  const response = await platform.fetch(target.url ?? BOUND_URL, init, target.binding)
  const { status } = response
  if (status >= 300 && status < 400) {
    return { failure: `answered with a redirect (HTTP ${status}), which is not followed. Give the final address` }
  }
  const bytes = maxAnswerBytes === undefined ? new Uint8Array() : await readUpTo(response.body, maxAnswerBytes)
  if (typeof bytes === 'number') return { failure: `answered HTTP ${status} with more than ${maxAnswerBytes} bytes` }
  const { headers: got } = response
  const text = new TextDecoder().decode(bytes)
  const retryAfterMs = retryAfterMsOf(got, platform.now())
  return {
    status,
    retryAfterMs,
    contentType: got.get('content-type') ?? '',
    text,
    page: nameCloudflarePage(status, got, text),
  }
}

function signatureOf({ secret, id }: OutboundMessage, body: string | Uint8Array, now: number): Record<string, string> {
  if (secret === undefined) return {}
  const timestamp = String(Math.floor(now / 1000))
  const signature = standardSignature(secret, id, timestamp, typeof body === 'string' ? utf8ToBytes(body) : body)
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signature }
}

/** A runtime may quote the address, whose query can hold a secret. */
function reasonOf(error: unknown, { url }: Target): string {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error
  const text = cause instanceof Error ? cause.message : String(cause)
  return clip(redactText(url ? text.replaceAll(url, 'its address') : text), 300).replace(/\.$/, '')
}
