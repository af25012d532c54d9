import { DASHBOARD_ROOT } from './routes.ts'

/** Whether `/` is the dashboard too. The engine cannot say: static assets and other Workers can take `/` before it. */
export async function isDashboardAtRoot(origin: string): Promise<boolean> {
  const etagAt = (path: string): Promise<string | null> =>
    fetch(origin + path, { method: 'HEAD', redirect: 'error' }).then(
      ({ headers }) => headers.get('etag'),
      () => null,
    )
  const [own, atRoot] = await Promise.all([etagAt(`${DASHBOARD_ROOT}/`), etagAt('/')])
  return own !== null && own === atRoot
}
