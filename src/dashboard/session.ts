import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import { expected } from '../common/invariant.ts'
import { Client } from '../sdk/client/client.ts'
import type { Me } from '../wire/operations.ts'
import type { RouteName } from '../wire/routes.ts'
import { currentKey, dropKey } from './key-store.ts'
import { Store } from './store.ts'

export const unreachableSince = new Store<number | undefined>(undefined)

export function connect(key: string, project?: string): Client {
  async function send(url: string, init: RequestInit): Promise<Response> {
    // A request that was being retried must not outlast a sign-out.
    if (currentKey() !== key) return Response.json({ error: 'unauthorized', message: 'Signed out.' }, { status: 401 })
    const response = await fetch(url, init).catch((error: unknown) => {
      if (!init.signal?.aborted) unreachableSince.set(unreachableSince.value ?? Date.now())
      throw error
    })
    unreachableSince.set(undefined)
    if (response.status === 401) dropKey(key, (await response.clone().json()).message)
    return response
  }
  return new Client({ url: location.origin, key, project, retries: 2, fetch: send })
}

export const SignedIn = createContext<{ client: Client; me: Me } | undefined>(undefined)

const useSignedIn = () => expected(useContext(SignedIn), 'the signed-in client')

/** It works in the project of the address. */
export const useClient = (): Client => useSignedIn().client

export const useMe = (): Me => useSignedIn().me

/** Whether the key may call a route. `Allowed` hides a button by it. */
export function useCan(): (route: RouteName) => boolean {
  const { operations } = useMe()
  return (route) => operations.includes(route)
}
