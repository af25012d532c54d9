import { Refusal } from '../../definition/errors.ts'
import type { Platform } from '../platform.ts'
import { sameSecret } from '../same-secret.ts'
import { findKey } from '../services/keys.ts'
import type { Access } from './route.ts'

const DEFAULT_PROJECT = 'default'

export function bearerOf(request: Request): string | undefined {
  return /^bearer\s+(.+)$/i.exec(request.headers.get('authorization') ?? '')?.[1]
}

/** Answers with the project that the key is bound to, which the deployment's admin key is not. */
export async function authorize(platform: Platform, request: Request, access: Access): Promise<string | undefined> {
  if (access === 'open') return undefined
  // A secret piped in from a file ends in a newline, which no header can.
  const adminKey = platform.variables.STEPWARD_ADMIN_KEY?.trim()
  if (!adminKey) {
    const advice = 'Set one with `npx wrangler secret put STEPWARD_ADMIN_KEY`.'
    throw new Refusal('unauthorized', `This deployment has no admin key, so it refuses every request. ${advice}`)
  }
  const secret = bearerOf(request)
  if (secret === undefined) throw new Refusal('unauthorized', 'Send a key in the header "Authorization: Bearer <key>".')
  if (sameSecret(secret, adminKey)) return undefined

  const key = await findKey(platform, secret)
  if (!key) throw new Refusal('unauthorized', 'The key is not known here, or has been revoked.')
  if (key.expires_at && Date.parse(key.expires_at) <= platform.now()) {
    throw new Refusal('unauthorized', `The key expired at ${key.expires_at}.`)
  }
  if (access === 'deployment') throw new Refusal('forbidden', "Only the deployment's admin key may do this.")
  if (!access.some((scope) => key.scopes.includes(scope))) {
    const held = key.scopes.join(', ')
    throw new Refusal('forbidden', `This needs a key with the scope ${access.join(' or ')}; this key has ${held}.`)
  }
  return key.project
}

/** The project that a request acts in: the one it names, wherever it does, else `fallback`, else the key's own. */
export function chooseProject(own: string | undefined, names: (string | undefined)[], fallback?: string): string {
  const project = names.find((name) => name !== undefined) ?? fallback ?? own ?? DEFAULT_PROJECT
  const other = names.find((name) => name !== undefined && name !== project)
  if (other !== undefined) {
    const message = `The request names two projects, "${project}" and "${other}".`
    throw new Refusal('bad_request', message, { field: 'project' })
  }
  if (own !== undefined && project !== own) {
    throw new Refusal('forbidden', `This key is for project "${own}", not "${project}".`, { field: 'project' })
  }
  return project
}
