/** Addresses are `#/<section>/<id>?<query>`. The fragment never reaches the engine or its logs. */
import { useEffect } from 'preact/hooks'
import { signIn } from './key-store.ts'
import { Store } from './store.ts'

export type Query = Record<string, string | undefined>

export interface Route {
  section: string
  id?: string
  query: Query
}

function readAddress(): Route {
  const [, key] = /^#key=(.*)$/.exec(location.hash) ?? []
  if (key !== undefined) {
    history.replaceState(null, '', '#/')
    signIn(decode(key), false)
  }
  const [, section, id, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? []
  const query = Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value))
  return { section: section ?? '', id: id ? decode(id) : undefined, query }
}

/** A stray `%` stands for itself. */
function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    return text
  }
}

export const route = new Store(readAddress())
addEventListener('hashchange', () => route.set(readAddress()))

/** A link within the current project, unless `query` names another. */
export function href(section: string, id?: string, query: Query = {}): string {
  const search = new URLSearchParams()
  for (const [name, value] of Object.entries({ project: route.value.query.project, ...query })) {
    if (value) search.set(name, value)
  }
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ''}${search.size > 0 ? `?${search}` : ''}`
}

/** The page changes at once, not on `hashchange`, so that a click which is under way meets the new page's links. */
export function go(address: string): void {
  location.hash = address
  route.set(readAddress())
}

/** Like `go`, but Back does not return to `shown`. The address may have moved on ahead of its `hashchange`, and then stays. */
export function replaceAddress(shown: Route, address: string): void {
  if (JSON.stringify(readAddress()) === JSON.stringify(shown)) history.replaceState(null, '', address)
  route.set(readAddress())
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Stepward`
  }, [title])
}
