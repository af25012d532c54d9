import { Refusal } from '../../common/errors.ts'
import { sameSecret } from '../../common/same-secret.ts'
import { DEFAULT_PROJECT, KEY_SCOPES } from '../../wire/keys.ts'
import type { ApiKey, KeyScope, Me } from '../../wire/operations.ts'
import type { Platform } from '../platform/ports.ts'
import { isLimited } from '../projects/key-limits.ts'
import { findKey } from '../projects/keys.ts'
import type { Route } from './route.ts'

/** Requests that the Worker's own code made, in this isolate. They need no key. */
export const ownRequests = new WeakSet<Request>()

export function bearerOf(request: Request): string | undefined {
  return /^bearer\s+(.+)$/i.exec(request.headers.get('authorization') ?? '')?.[1]
}

/** Answers with the request's key, unless that is the deployment's admin key or the route needs none. */
export async function authorize(platform: Platform, request: Request, route: Route): Promise<ApiKey | undefined> {
  if (route.access === 'open' || ownRequests.has(request)) return undefined
  // A secret piped in from a file ends in a newline, which no header can.
  const adminKey = platform.variables.STEPWARD_ADMIN_KEY?.trim()
  if (!adminKey) {
    const advice = 'Set one with `npx wrangler secret put STEPWARD_ADMIN_KEY`, or for `wrangler dev` in .dev.vars.'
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
  const objection = objectionTo(key, route)
  if (objection) throw new Refusal('forbidden', objection)
  return key
}

/** Why the key may not call the route, if it may not. */
function objectionTo(key: ApiKey, { access, alsoNeeds, limits }: Route): string | undefined {
  if (access === 'open') return undefined
  if (access === 'deployment') return "Only the deployment's admin key may do this."
  if (!access.some((scope) => key.scopes.includes(scope)) || (alsoNeeds && !key.scopes.includes(alsoNeeds))) {
    return `This needs a key with ${describeScopes(access, alsoNeeds)}; this key has ${key.scopes.join(', ')}.`
  }
  if (limits || !isLimited(key)) return undefined
  return 'This reaches the whole project, so it needs a key that is not limited to definitions or pools.'
}

/** No `key` stands for the deployment's admin key. */
export function describeKey(key: ApiKey | undefined, routes: readonly Route[]): Me {
  const operations = routes.filter((route) => !key || !objectionTo(key, route)).map(({ name }) => name)
  return { ...(key ?? { scopes: KEY_SCOPES }), operations }
}

export function describeScopes(anyOf: readonly KeyScope[], also: KeyScope | undefined): string {
  return `the scope ${anyOf.join(' or ')}${also ? `, and also ${also}` : ''}`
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
