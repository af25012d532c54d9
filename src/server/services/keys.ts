import { bytesToHex, hexToBytes, utf8ToBytes } from '@noble/hashes/utils.js'
import { Refusal } from '../../definition/errors.ts'
import { fingerprint } from '../../definition/hash.ts'
import type { ApiKey, CreatedKey, KeyRequest } from '../../protocol/operations.ts'
import type { Page } from '../../protocol/runs.ts'
import type { Shelves } from '../objects/project.ts'
import { leasedReads } from '../objects/read-lease.ts'
import type { Platform } from '../platform.ts'
import { sameSecret } from '../same-secret.ts'
import type { Caller } from './caller.ts'
import { shelfOf } from './shelves.ts'

/** How long a revoked key can go on working in another isolate. */
const KEY_CACHE_MS = 15_000

// A key id is 8 random bytes and then the project's name, in hex, so a key alone says which object knows it.
const KEY_ID = /^key_[0-9a-f]{16}((?:[2-7][0-9a-f]){1,128})$/
const KEY = /^sw(key_[0-9a-f]+)_[0-9a-f]{48}$/

const knownKeys = leasedReads<Shelves['keys']>(KEY_CACHE_MS, 10_000)

function projectOfKey(keyId: string): string | undefined {
  const hex = KEY_ID.exec(keyId)?.[1]
  return hex && String.fromCharCode(...hexToBytes(hex))
}

export async function createKey(platform: Platform, project: string, request: KeyRequest): Promise<CreatedKey> {
  const key_id = `key_${platform.randomHex(8)}${bytesToHex(utf8ToBytes(project))}`
  const secret = `sw${key_id}_${platform.randomHex(24)}`
  const key: ApiKey = {
    key_id,
    project,
    scopes: [...new Set(request.scopes)],
    created_at: new Date(platform.now()).toISOString(),
    expires_at: request.expires_at,
  }
  await shelfOf(platform, project, 'keys').put(key_id, { key, digest: fingerprint(secret) })
  return { ...key, key: secret }
}

export async function listKeys(
  platform: Platform,
  project: string,
  cursor?: string,
): Promise<{ keys: ApiKey[]; page: Page }> {
  const { entries, page } = await shelfOf(platform, project, 'keys').list(cursor)
  return { keys: entries.map(({ key }) => key), page }
}

export async function revokeKey({ platform, project: own }: Caller, keyId: string): Promise<void> {
  const project = projectOfKey(keyId)
  const removed = project && (own ?? project) === project && (await shelfOf(platform, project, 'keys').remove(keyId))
  if (!removed) throw new Refusal('not_found', 'There is no key with that id.')
  knownKeys.forget(platform, keyId)
}

/** The scoped key that `secret` is, expired or not. */
export async function findKey(platform: Platform, secret: string): Promise<ApiKey | undefined> {
  const keyId = KEY.exec(secret)?.[1]
  const project = keyId && projectOfKey(keyId)
  if (!project) return undefined
  const stored = await knownKeys.get(platform, keyId, () => shelfOf(platform, project, 'keys').get(keyId))
  return stored && sameSecret(fingerprint(secret), stored.digest) ? stored.key : undefined
}
