import { ALSO_AT_ROOT } from '../wire/dashboard.ts'
import { DASHBOARD_ROOT } from '../wire/routes.ts'

/**
 * The dashboard's files by URL path, put here by the build. They travel inside the bundle, so that a deployment is one
 * module and no asset router stands in front of the API.
 */
declare const DASHBOARD_FILES: Record<string, { type: string; etag: string; text: string } | undefined>

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ')

/** The files hold no data, so they need no key; the page asks for one and sends it to the API. */
export function serveDashboard(request: Request, alsoAtRoot: boolean): Response | undefined {
  if (request.method !== 'GET' && request.method !== 'HEAD') return undefined
  const { pathname } = new URL(request.url)
  const root = alsoAtRoot && !pathname.startsWith(DASHBOARD_ROOT) ? '' : DASHBOARD_ROOT
  // The page finds its other files beside itself.
  if (pathname === root) return new Response(null, { status: 308, headers: { location: `${root}/` } })
  const file = pathname.startsWith(`${root}/`) && DASHBOARD_FILES[pathname.slice(root.length)]
  if (!file) return undefined
  const headers = {
    'content-type': `${file.type}; charset=utf-8`,
    'content-security-policy': CONTENT_SECURITY_POLICY,
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-cache',
    etag: file.etag,
    ...(alsoAtRoot && { [ALSO_AT_ROOT]: 'true' }),
  }
  const unchanged = request.headers.get('if-none-match')?.includes(file.etag)
  return unchanged ? new Response(null, { status: 304, headers }) : new Response(file.text, { headers })
}
