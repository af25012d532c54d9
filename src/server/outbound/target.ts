import { refusalAt } from '../../common/field-path.ts'
import { HIDDEN } from '../../common/redact-text.ts'

/** Where a message goes: a URL, or a service binding of the engine's Worker. */
export interface Target {
  url?: string
  binding?: string
}

const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/

/** Returns the URL as it will be called. The refusals do not quote it, since it may hold a secret. */
export function checkedUrl(text: string): string {
  if (!URL.canParse(text)) throw refusalAt(['url'], 'must be a whole address, such as https://example.com/api/stepward')
  const { protocol, hostname, username, password, href } = new URL(text)
  if (protocol !== 'https:' && !(protocol === 'http:' && LOOPBACK.test(hostname))) {
    throw refusalAt(['url'], 'must begin with https://. Plain http:// is only for localhost')
  }
  if (username || password) throw refusalAt(['url'], 'must not hold a user name or a password')
  return href
}

/** Some hosts let a caller past their login by a secret in the query. */
export function withoutQuery(url: string): string {
  const { origin, pathname, search } = new URL(url)
  return origin + pathname + (search && `?${HIDDEN}`)
}
