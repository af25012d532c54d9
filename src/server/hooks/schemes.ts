import { hmac } from '@noble/hashes/hmac.js'
import { sha256 } from '@noble/hashes/sha2.js'
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js'
import { Refusal } from '../../definition/errors.ts'
import type { HookScheme } from '../../protocol/operations.ts'
import { bearerOf } from '../http/auth.ts'
import { sameSecret } from '../same-secret.ts'

/** Stripe, Slack and Standard Webhooks all advise five minutes. */
const REPLAY_WINDOW_MS = 300_000

export interface Delivery {
  request: Request
  /** The body exactly as it came. */
  bytes: Uint8Array
  nowMs: number
}

interface Scheme {
  /** Refuses a delivery that the secret's holder did not send. */
  verify(delivery: Delivery, secret: string): void
  /** Where the delivery's id may be, as paths over `body` and `headers`. */
  idPaths: string[]
  /** The sender's forms hold its JSON in a field called `payload`. */
  wrapsJson?: boolean
}

const refuse = (message: string): Refusal => new Refusal('unauthorized', message)

function header({ request }: Delivery, name: string): string {
  const value = request.headers.get(name)
  if (!value) throw refuse(`The header ${name} is missing.`)
  return value
}

function sign(key: Uint8Array, prefix: string, { bytes }: Delivery): Uint8Array {
  return hmac.create(sha256, key).update(utf8ToBytes(prefix)).update(bytes).digest()
}

const signAsHex = (secret: string, prefix: string, delivery: Delivery): string =>
  bytesToHex(sign(utf8ToBytes(secret), prefix, delivery))

/** A sender that is changing its secret signs with both. */
function checkSignature(offered: string[], expected: string): void {
  if (offered.some((signature) => sameSecret(signature, expected))) return
  throw refuse("The signature does not match this body and the hook's secret.")
}

function checkAge(epochSeconds: string, { nowMs }: Delivery): void {
  if (Math.abs(nowMs - Number(epochSeconds) * 1000) <= REPLAY_WINDOW_MS) return
  throw refuse(`The signed timestamp is more than ${REPLAY_WINDOW_MS / 1000} seconds from now.`)
}

/** Throws if the secret is not base64. */
export function standardWebhooksKey(secret: string): Uint8Array {
  return Uint8Array.from(atob(secret.replace(/^whsec_/, '')), (character) => character.charCodeAt(0))
}

export const SCHEMES: Record<HookScheme, Scheme> = {
  standard_webhooks: {
    idPaths: ['headers.webhook-id', 'headers.svix-id'],
    verify(delivery, secret) {
      // Svix, which sends for Clerk, Resend and others, signs the same way under its own name.
      const { headers } = delivery.request
      const brand = !headers.has('webhook-id') && headers.has('svix-id') ? 'svix' : 'webhook'
      const timestamp = header(delivery, `${brand}-timestamp`)
      const digest = sign(standardWebhooksKey(secret), `${header(delivery, `${brand}-id`)}.${timestamp}.`, delivery)
      checkSignature(header(delivery, `${brand}-signature`).split(' '), `v1,${btoa(String.fromCharCode(...digest))}`)
      checkAge(timestamp, delivery)
    },
  },
  stripe: {
    idPaths: ['body.id'],
    verify(delivery, secret) {
      const parts = header(delivery, 'stripe-signature').split(',')
      const timestamp = parts.find((part) => part.startsWith('t='))?.slice(2) ?? ''
      checkSignature(parts, `v1=${signAsHex(secret, `${timestamp}.`, delivery)}`)
      checkAge(timestamp, delivery)
    },
  },
  // GitHub signs no time, so it has no replay window.
  github: {
    idPaths: ['headers.x-github-delivery'],
    wrapsJson: true,
    verify(delivery, secret) {
      checkSignature([header(delivery, 'x-hub-signature-256')], `sha256=${signAsHex(secret, '', delivery)}`)
    },
  },
  slack: {
    idPaths: ['body.event_id', 'body.trigger_id'],
    wrapsJson: true,
    verify(delivery, secret) {
      const timestamp = header(delivery, 'x-slack-request-timestamp')
      checkSignature([header(delivery, 'x-slack-signature')], `v0=${signAsHex(secret, `v0:${timestamp}:`, delivery)}`)
      checkAge(timestamp, delivery)
    },
  },
  token: {
    idPaths: ['headers.idempotency-key', 'headers.webhook-id'],
    verify({ request }, secret) {
      // Any header will do, because each sender has its own name for it, such as X-Gitlab-Token.
      const offered = [new URL(request.url).searchParams.get('token'), bearerOf(request), ...request.headers.values()]
      if (offered.some((token) => token && sameSecret(token, secret))) return
      throw refuse("The hook's token is neither in ?token= nor in a header.")
    },
  },
}
