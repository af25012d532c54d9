/** What a library that is handed a context may ask of the job behind it. A stand-in for a context has none. */
import type { AttemptContext } from '../context.ts'

export interface HookedJob {
  /** The job of the step from code that the running code is inside, or else this one. */
  readonly active: HookedJob
  readonly context: AttemptContext
  forbidSteps(reason: string): void
  fail(thrown: unknown): void
}

/** Registered, since a library of workflows may bring its own copy of this package. */
export const JOB = Symbol.for('stepward.job')

const jobOf = (ctx: AttemptContext): HookedJob | undefined => Reflect.get(ctx, JOB)

/** Fails the body as if it had thrown this, from inside a library that would swallow the throw. Never settles. */
export function failBody(ctx: AttemptContext, thrown: unknown): Promise<never> {
  jobOf(ctx)?.fail(thrown)
  return new Promise(() => {})
}

/** Given a body's context inside one of its steps from code, that step's own. */
export function innermostContext(ctx: AttemptContext): AttemptContext {
  const job = jobOf(ctx)
  return job && job.active !== job ? job.active.context : ctx
}

/** Fails a body that has made a step from code, or goes on to make one. */
export function forbidSteps(ctx: AttemptContext, reason: string): void {
  jobOf(ctx)?.forbidSteps(reason)
}
