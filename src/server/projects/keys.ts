import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js'
import { Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { sameSecret } from '../../common/same-secret.ts'
import { idOfKey, projectOfKey } from '../../wire/key-format.ts'
import type { ApiKey, CreatedKey, KeyRequest } from '../../wire/operations.ts'
import type { Page } from '../../wire/runs.ts'
import type { Caller } from '../platform/caller.ts'
import type { Platform } from '../platform/ports.ts'
import { leasedReads } from '../platform/read-lease.ts'
import { type Collections, collectionOf } from './client.ts'
import { isLimited, isWithin, narrowLimits } from './key-limits.ts'

/** How long a revoked key can go on working in another isolate. */
const KEY_CACHE_MS = 15_000

const knownKeys = leasedReads<Collections['keys']>(KEY_CACHE_MS, 10_000)

/** A release that knows nothing of limits, met in a deploy or a rollback, must refuse a limited key, not widen it. */
const digestOf = (secret: string, key: ApiKey): string =>
  isLimited(key) ? fingerprint(secret, 'limited') : fingerprint(secret)

/** A key is given its maker's expiry and limits, unless it asks for less. The deployment's admin key has none. */
export async function createKey(
  platform: Platform,
  project: string,
  request: KeyRequest,
  maker?: ApiKey,
): Promise<CreatedKey> {
  const { expires_at = maker?.expires_at } = request
  if (expires_at && maker?.expires_at && Date.parse(expires_at) > Date.parse(maker.expires_at)) {
    const message = `This key expires at ${maker.expires_at}, so it cannot make one that lasts until ${expires_at}.`
    throw new Refusal('forbidden', message, { field: 'expires_at' })
  }
  const { definitions, pools } = narrowLimits(maker ?? {}, request)
  const key_id = `key_${platform.randomHex(8)}${bytesToHex(utf8ToBytes(project))}`
  const secret = `sw${key_id}_${platform.randomHex(24)}`
  const key: ApiKey = {
    key_id,
    project,
    scopes: [...new Set(request.scopes)],
    created_at: new Date(platform.now()).toISOString(),
    expires_at,
    definitions: definitions && [...new Set(definitions)],
    pools: pools && [...new Set(pools)],
  }
  await collectionOf(platform, project, 'keys').put(key_id, { key, digest: digestOf(secret, key) })
  return { ...key, key: secret }
}

export async function listKeys(
  caller: Caller,
  project: string,
  cursor?: string,
): Promise<{ keys: ApiKey[]; page: Page }> {
  const { entries, page } = await collectionOf(caller.platform, project, 'keys').list(cursor)
  return { keys: entries.map(({ key }) => key).filter((key) => isWithin(key, caller)), page }
}

export async function revokeKey(caller: Caller, keyId: string): Promise<void> {
  const { platform, project: own } = caller
  const project = projectOfKey(keyId)
  const keys = project && (own ?? project) === project ? collectionOf(platform, project, 'keys') : undefined
  const stored = await keys?.get(keyId)
  const removed = stored && isWithin(stored.key, caller) && (await keys?.remove(keyId))
  if (!removed) throw new Refusal('not_found', 'There is no key with that id.')
  knownKeys.forget(platform, keyId)
}

/** Nothing once the key has been revoked. */
export async function storedKey(platform: Platform, keyId: string): Promise<Collections['keys'] | undefined> {
  const project = projectOfKey(keyId)
  return project ? knownKeys.get(platform, keyId, () => collectionOf(platform, project, 'keys').get(keyId)) : undefined
}

/** The scoped key that `secret` is, expired or not. */
export async function findKey(platform: Platform, secret: string): Promise<ApiKey | undefined> {
  const stored = await storedKey(platform, idOfKey(secret) ?? '')
  return stored && sameSecret(digestOf(secret, stored.key), stored.digest) ? stored.key : undefined
}
