import { hmac } from '@noble/hashes/hmac.js'
import { sha256 } from '@noble/hashes/sha2.js'
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js'
import { Refusal } from '../../common/errors.ts'
import type { Json } from '../../common/json-types.ts'
import { sameSecret } from '../../common/same-secret.ts'
import { REPLAY_WINDOW_MS, standardSignature } from '../../common/standard-webhooks.ts'
import { readPath } from '../../definition/path.ts'
import type { Scope } from '../../definition/types.ts'
import type { HookRequest, HookScheme } from '../../wire/operations.ts'
import { bearerOf } from '../http/auth.ts'

export interface Delivery {
  request: Request
  /** The body exactly as it came. */
  bytes: Uint8Array
  nowMs: number
}

interface Scheme {
  /** Refuses a delivery that was sent with none of the secrets. */
  verify(delivery: Delivery, secrets: string[]): void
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

const signAsHex = (secret: string, prefix: string, { bytes }: Delivery): string =>
  bytesToHex(hmac.create(sha256, utf8ToBytes(secret)).update(utf8ToBytes(prefix)).update(bytes).digest())

/** A sender that is changing its secret may sign with both. */
function checkSignature(offered: string[], secrets: string[], signWith: (secret: string) => string): void {
  if (secrets.map(signWith).some((expected) => offered.some((signature) => sameSecret(signature, expected)))) return
  throw refuse("The signature does not match this body and the hook's secret.")
}

function checkAge(epochSeconds: string, { nowMs }: Delivery): void {
  if (Math.abs(nowMs - Number(epochSeconds) * 1000) <= REPLAY_WINDOW_MS) return
  throw refuse(`The signed timestamp is more than ${REPLAY_WINDOW_MS / 1000} seconds from now.`)
}

export const SCHEMES: Record<HookScheme, Scheme> = {
  standard_webhooks: {
    idPaths: ['headers.webhook-id', 'headers.svix-id'],
    verify(delivery, secrets) {
      // Svix, which sends for Clerk, Resend and others, signs the same way under its own name.
      const { headers } = delivery.request
      const brand = !headers.has('webhook-id') && headers.has('svix-id') ? 'svix' : 'webhook'
      const timestamp = header(delivery, `${brand}-timestamp`)
      const id = header(delivery, `${brand}-id`)
      checkSignature(header(delivery, `${brand}-signature`).split(' '), secrets, (secret) =>
        standardSignature(secret, id, timestamp, delivery.bytes),
      )
      checkAge(timestamp, delivery)
    },
  },
  stripe: {
    idPaths: ['body.id'],
    verify(delivery, secrets) {
      const parts = header(delivery, 'stripe-signature').split(',')
      const timestamp = parts.find((part) => part.startsWith('t='))?.slice(2) ?? ''
      checkSignature(parts, secrets, (secret) => `v1=${signAsHex(secret, `${timestamp}.`, delivery)}`)
      checkAge(timestamp, delivery)
    },
  },
  // GitHub signs no time, so it has no replay window.
  github: {
    idPaths: ['headers.x-github-delivery'],
    wrapsJson: true,
    verify(delivery, secrets) {
      checkSignature(
        [header(delivery, 'x-hub-signature-256')],
        secrets,
        (secret) => `sha256=${signAsHex(secret, '', delivery)}`,
      )
    },
  },
  slack: {
    idPaths: ['body.event_id', 'body.trigger_id'],
    wrapsJson: true,
    verify(delivery, secrets) {
      const timestamp = header(delivery, 'x-slack-request-timestamp')
      checkSignature(
        [header(delivery, 'x-slack-signature')],
        secrets,
        (secret) => `v0=${signAsHex(secret, `v0:${timestamp}:`, delivery)}`,
      )
      checkAge(timestamp, delivery)
    },
  },
  token: {
    idPaths: ['headers.idempotency-key', 'headers.webhook-id'],
    verify({ request }, secrets) {
      // Any header will do, because each sender has its own name for it, such as X-Gitlab-Token.
      const offered = [new URL(request.url).searchParams.get('token'), bearerOf(request), ...request.headers.values()]
      if (offered.some((token) => token && secrets.some((secret) => sameSecret(token, secret)))) return
      throw refuse("The hook's token is neither in ?token= nor in a header.")
    },
  },
}

export function secretsOf({ verify: { secret, previous_secret } }: HookRequest): string[] {
  return previous_secret === undefined ? [secret] : [secret, previous_secret]
}

/** The id that the sender gave the delivery. */
export function senderIdOf(scheme: HookScheme, scope: Scope): Json | undefined {
  return SCHEMES[scheme].idPaths.map((path) => readPath(scope, path)).find(Boolean)
}
