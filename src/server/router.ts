import { Hono } from 'hono'
import { clip } from '../common/json.ts'
import { API_ROOT, fullPath } from '../wire/routes.ts'
import { errorBodyOf, errorResponse } from './http/answers.ts'
import { discardBody } from './http/body.ts'
import { serve } from './http/serve.ts'
import { logUnlessRefusal } from './platform/alarms.ts'
import type { Platform } from './platform/ports.ts'
import { ROUTES } from './routes.ts'

const app = new Hono<{ Bindings: Platform }>({ strict: false })

for (const route of ROUTES) {
  app.on(route.method, fullPath(route), ({ req, env }) => serve(route, req.raw, req.param(), env))
}

app.notFound(({ req }) => {
  const message = `There is no route ${req.method} ${clip(req.path, 200)}. ${API_ROOT}/openapi.json lists them.`
  return errorResponse({ error: 'not_found', message })
})

app.onError((error, { env }) => errorResponse(errorBodyOf(env, error)))

/** `/healthz` is one path. Every other route has a root, and all that lies under it is the engine's. */
const ENGINE_PATHS = [...new Set(ROUTES.map(({ root = API_ROOT, path }) => (root ? `${root}/` : path)))]

export function isEnginePath(path: string): boolean {
  return ENGINE_PATHS.some((own) => (own.endsWith('/') ? path.startsWith(own) : path === own))
}

export async function handleRequest(request: Request, platform: Platform): Promise<Response> {
  // A deploy runs no code, so its first request publishes it. If that fails, only what needs the release fails too.
  if (platform.code) await platform.code.release(platform).catch((error) => logUnlessRefusal(platform, error))
  const response = await app.fetch(request, platform)
  if (!request.bodyUsed || response.status === 413) await discardBody(request, platform)
  return response
}
