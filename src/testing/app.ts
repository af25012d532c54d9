/** The user's side of the engine's Worker, as the test engine takes it. */
import type { Workflow } from '../sdk/builder/workflow.ts'
import type { Client } from '../sdk/client/client.ts'
import type { StepwardEnv } from '../sdk/context.ts'
import { messageOf } from '../sdk/errors.ts'
import type { WorkerOptions } from '../sdk/poll/worker.ts'
import { byName, type Triggers } from '../server/embedded/publisher.ts'

/** Where the result of `createEngine` keeps its options. */
export const OPTIONS = Symbol.for('stepward.options')
/** Where an `env` keeps the way to its test engine. */
export const ENGINE = Symbol.for('stepward.engine')

export type Connect = (project?: string) => Client

/** The options that `createTestEngine` shares with `createEngine`. */
export interface AppOptions extends Triggers<StepwardEnv> {
  /** What its worker serves, with the workflow objects that these name as subworkflows. */
  workflows?: Workflow[]
  /** Where all is published, and the project of `client`. Default `default`. */
  project?: string
  /** Your own routes, such as a Hono app's `fetch`. It gets each request to `engine.fetch` that is not the engine's. */
  fetch?(request: Request, env: never, context: never): Response | Promise<Response>
}

export type App = AppOptions & Pick<WorkerOptions, 'pools' | 'onStepFailure'>

export function optionsOf(main: object | undefined): App {
  const options = main === undefined ? {} : (main as { [OPTIONS]?: App } | null)?.[OPTIONS]
  if (!options)
    throw new TypeError("main must be what createEngine returned: the default export of the Worker's module")
  return options
}

/** A deployment only notes a hook or a schedule that it cannot publish. A test should fail. */
export async function publishTriggers(client: Client, { hooks, schedules }: App, env: StepwardEnv): Promise<void> {
  const blame = (what: string) => (cause: unknown) => {
    throw new Error(`the ${what} was not published: ${messageOf(cause)}`, { cause })
  }
  for (const [name, hook] of Object.entries(byName(hooks, env))) {
    await client.hooks.put(name, hook).catch(blame(`hook "${name}"`))
  }
  for (const [id, schedule] of Object.entries(byName(schedules, env))) {
    await client.schedules.put(id, schedule).catch(blame(`schedule "${id}"`))
  }
}
