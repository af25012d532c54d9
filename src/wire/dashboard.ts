import { DASHBOARD_ROOT } from './routes.ts'

/** On the dashboard's files, if the engine serves them at `/` as well. */
export const ALSO_AT_ROOT = 'stepward-also-at-root'

/** Whether `/` is the dashboard too. It never calls a route of the Worker's own. */
export async function isDashboardAtRoot(origin: string): Promise<boolean> {
  const headersAt = (path: string): Promise<Headers> =>
    fetch(origin + path, { method: 'HEAD', redirect: 'error' }).then(
      ({ headers }) => headers,
      () => new Headers(),
    )
  // Static assets and other Workers can take `/` without the engine's knowing.
  return (await headersAt(`${DASHBOARD_ROOT}/`)).has(ALSO_AT_ROOT) && (await headersAt('/')).has(ALSO_AT_ROOT)
}
