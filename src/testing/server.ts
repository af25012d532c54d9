/**
 * What `stepward/server` is in Node, where the real one cannot load. So a test can import the Worker's main module and
 * its routes, and hand them to `createTestEngine`.
 */
import type { Client } from '../sdk/client/client.ts'
import { type App, type Connect, ENGINE, OPTIONS } from './app.ts'

function needsTestEngine(): never {
  throw new Error("in Node the engine's Worker runs only in a test engine: use createTestEngine({ main }).fetch")
}

/** The user's other handlers, such as `queue`, are passed on as they are, for a test to call with `engine.env`. */
export function createEngine(options: App = {}): object {
  const { workflows, pools, project, hooks, schedules, onStepFailure, ...handlers } = options
  return { ...handlers, fetch: needsTestEngine, [OPTIONS]: options }
}

export function engineClient(env: { [ENGINE]?: Connect } | undefined, options: { project?: string } = {}): Client {
  const connect = env?.[ENGINE]
  if (!connect)
    throw new TypeError("in Node, engineClient needs a test engine's env: ctx.env, a route's, or engine.env")
  return connect(options.project)
}

export default createEngine()
