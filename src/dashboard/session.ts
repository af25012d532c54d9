import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import { expected } from '../common/invariant.ts'
import { Client } from '../sdk/client/client.ts'
import { Store } from './store.ts'

const KEY_ITEM = 'stepward.key'
const PRINTABLE = /^[ -~]+$/

/** `refusal` says why the last key was given up. */
export const session = new Store<{ key?: string; refusal?: string }>({
  key: sessionStorage.getItem(KEY_ITEM) ?? localStorage.getItem(KEY_ITEM) ?? undefined,
})

export const reachable = new Store(true)

/** Unless it is remembered, the key goes when the tab closes. */
export function signIn(key: string, remember: boolean): void {
  if (!PRINTABLE.test(key)) {
    session.set({ refusal: 'That is not a key: a key is printable ASCII.' })
    return
  }
  ;(remember ? localStorage : sessionStorage).setItem(KEY_ITEM, key)
  session.set({ key })
}

export function signOut(refusal?: string): void {
  sessionStorage.removeItem(KEY_ITEM)
  localStorage.removeItem(KEY_ITEM)
  session.set({ refusal })
}

export function connect(key: string, project: string | undefined): Client {
  async function send(url: string, init: RequestInit): Promise<Response> {
    const response = await fetch(url, init).catch((error: unknown) => {
      if (!init.signal?.aborted) reachable.set(false)
      throw error
    })
    reachable.set(true)
    if (response.status === 401 && session.value.key === key) signOut((await response.clone().json()).message)
    return response
  }
  return new Client({ url: location.origin, key, project, retries: 2, fetch: send })
}

export const ClientContext = createContext<Client | undefined>(undefined)

export function useClient(): Client {
  return expected(useContext(ClientContext), 'the signed-in client')
}
