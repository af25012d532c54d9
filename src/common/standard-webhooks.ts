/** Signatures as standardwebhooks.com describes them, for both the sender and the receiver. */
import { hmac } from '@noble/hashes/hmac.js'
import { sha256 } from '@noble/hashes/sha2.js'
import { utf8ToBytes } from '@noble/hashes/utils.js'
import { fromBase64, toBase64 } from './base64.ts'

/** Stripe, Slack and Standard Webhooks all advise five minutes. */
export const REPLAY_WINDOW_MS = 300_000

const SHORTEST_KEY_BYTES = 16

export const SECRET_RULE = `must be base64 of at least ${SHORTEST_KEY_BYTES} bytes, with or without "whsec_" before it. \`openssl rand -base64 32\` makes one`

/** Throws if the secret is not base64. */
export function standardWebhooksKey(secret: string): Uint8Array {
  return fromBase64(secret.replace(/^whsec_/, ''))
}

/** Whether a secret that the user has chosen meets `SECRET_RULE`. */
export function isSoundSecret(secret: string): boolean {
  try {
    return standardWebhooksKey(secret).length >= SHORTEST_KEY_BYTES
  } catch {
    return false
  }
}

/** One entry of the header `webhook-signature`. */
export function standardSignature(secret: string, id: string, epochSeconds: string, body: Uint8Array): string {
  const signer = hmac.create(sha256, standardWebhooksKey(secret))
  const digest = signer
    .update(utf8ToBytes(`${id}.${epochSeconds}.`))
    .update(body)
    .digest()
  return `v1,${toBase64(digest)}`
}
