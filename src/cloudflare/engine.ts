/** The Worker's handlers: the engine's own, in front of the user's. */

import { exports, waitUntil } from 'cloudflare:workers'
import { Client } from '../sdk/client/client.ts'
import type { StepwardEnv } from '../sdk/context.ts'
import { sweepOnCron } from '../server/deployment/cron.ts'
import { type CodeOptions, DeployedCode } from '../server/embedded/deployed-code.ts'
import { isEnvOfBody } from '../server/embedded/environment.ts'
import { inProcess } from '../server/embedded/in-process.ts'
import { handleRequest, isEnginePath } from '../server/router.ts'
import { type Env, Bindings as WorkerBindings } from './bindings.ts'
import { serveDashboard } from './dashboard.ts'
import { createPlatform, deployCode } from './platform.ts'

/** The Cron Trigger in wrangler.toml. */
const SWEEP_CRON = '* * * * *'

/** Any other handler of a Worker, such as `queue` or `email`, is passed on as it is. */
export interface EngineOptions<Bindings = StepwardEnv>
  extends Partial<CodeOptions<Bindings>>,
    Omit<ExportedHandler<Bindings>, 'fetch' | 'scheduled'> {
  /** Gets every request that is not the engine's. The dashboard then moves to `/_stepward`. */
  fetch?(request: Request, env: NoInfer<Bindings>, context: ExecutionContext): Response | Promise<Response>
  /** Gets every Cron Trigger but the engine's own, `* * * * *`. */
  scheduled?(controller: ScheduledController, env: Bindings, context: ExecutionContext): unknown
}

type Handlers<Bindings> = Omit<ExportedHandler<Bindings>, 'fetch' | 'scheduled'> & {
  fetch(request: Request, env: Bindings, context: ExecutionContext): Promise<Response>
  scheduled(controller: ScheduledController, env: Bindings, context: ExecutionContext): Promise<void>
}

/**
 * The Worker that wrangler deploys: the engine, the bodies of your workflows, and your own routes.
 *
 * ```ts
 * export * from 'stepward/server'
 * export default createEngine({ workflows: [order], fetch: app.fetch })
 * ```
 */
export function createEngine<Bindings = StepwardEnv>(options: EngineOptions<Bindings> = {}): Handlers<Bindings> {
  const { workflows, pools, project, hooks, schedules, concurrency, leaseMs, onStepFailure, ...handlers } = options
  const code = { workflows: workflows ?? [], pools, project, hooks, schedules, concurrency, leaseMs, onStepFailure }
  for (const [name, handler] of Object.entries(handlers)) {
    if (handler !== undefined && typeof handler !== 'function')
      throw new TypeError(`createEngine has no option "${name}", and it is not a handler`)
  }
  if (workflows || hooks || schedules) deployCode(new DeployedCode(code))
  return {
    ...handlers,

    async fetch(request, env, context) {
      const dashboard = serveDashboard(request, !options.fetch)
      if (dashboard) return dashboard
      if (options.fetch && !isEnginePath(new URL(request.url).pathname)) return options.fetch(request, env, context)
      return handleRequest(request, createPlatform(env as Env, context))
    },

    async scheduled(controller, env, context) {
      if (options.scheduled && controller.cron !== SWEEP_CRON) await options.scheduled(controller, env, context)
      else await sweepOnCron(createPlatform(env as Env, context))
    },
  }
}

/**
 * A client for the Worker's own routes and bodies. It needs no URL or key, makes no request to the Worker, and may do
 * all that the admin key may. In a body, pass it `ctx.env`.
 */
export function engineClient(env: object, options: { project?: string } = {}): Client {
  if (!env || !new WorkerBindings(env as Env, exports).has('Run'))
    throw new TypeError("engineClient needs the env of the engine's Worker, which has the binding Run")
  const platform = createPlatform(env as Env, { waitUntil, exports }, isEnvOfBody(env))
  return new Client({ ...inProcess(platform), project: options.project ?? platform.code?.project })
}
