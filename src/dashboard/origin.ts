/** Whether the dashboard has its origin to itself. If not, the scripts of the other pages can do whatever a tab can. */
import { isDashboardAtRoot } from '../wire/dashboard.ts'
import { Store } from './store.ts'

/** Unset until it is known. */
export const hasOwnOrigin = new Store<boolean | undefined>(location.pathname === '/' || undefined)

export async function checkOrigin(): Promise<void> {
  hasOwnOrigin.set(hasOwnOrigin.value ?? (await isDashboardAtRoot(location.origin)))
}
