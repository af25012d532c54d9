/** A signed token: its claims can be read by anyone, and made only with the key. */
import { hmac } from '@noble/hashes/hmac.js'
import { sha256 } from '@noble/hashes/sha2.js'
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js'
import { toBase64 } from './base64.ts'
import { isObject } from './json.ts'
import type { JsonObject } from './json-types.ts'
import { sameSecret } from './same-secret.ts'

export interface UnverifiedToken {
  /** Not to be trusted until `isSignedBy` holds. They may say where to find the key. */
  claims: JsonObject
  isSignedBy(key: string): boolean
}

/** A key for one purpose, which tells nothing of `key` or of the keys for other purposes. */
export function deriveKey(key: string, purpose: string): string {
  return bytesToHex(hmac(sha256, utf8ToBytes(key), utf8ToBytes(purpose)))
}

/** The token is safe in a URL and in a header. */
export function signToken(key: string, claims: object): string {
  const payload = base64url(utf8ToBytes(JSON.stringify(claims)))
  return `${payload}.${signatureOf(key, payload)}`
}

/** `undefined` for text that is no token. */
export function readToken(text: string): UnverifiedToken | undefined {
  const [, payload, signature] = /^([\w-]+)\.([\w-]{43})$/.exec(text) ?? []
  if (payload === undefined || signature === undefined) return undefined
  try {
    const binary = atob(payload.replaceAll('-', '+').replaceAll('_', '/'))
    const claims = JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (char) => char.charCodeAt(0))))
    if (!isObject(claims)) return undefined
    return { claims, isSignedBy: (key) => sameSecret(signature, signatureOf(key, payload)) }
  } catch {
    return undefined
  }
}

/** The dot keeps a signature from ever being a derived key. */
function signatureOf(key: string, payload: string): string {
  return base64url(hmac(sha256, utf8ToBytes(key), utf8ToBytes(`.${payload}`)))
}

function base64url(bytes: Uint8Array): string {
  return toBase64(bytes).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '')
}
