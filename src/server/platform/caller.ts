import type { KeyLimits } from '../../wire/operations.ts'
import type { TraceContext } from '../../wire/trace-context.ts'
import type { Platform } from './ports.ts'

/** What a key may see. A run outside it does not exist for that key. */
export interface Scoped extends KeyLimits {
  /** Set for a key that is bound to one project. */
  project?: string
}

export interface Caller extends Scoped {
  platform: Platform
  signal?: AbortSignal
  /** The request's `traceparent`, for the runs that it starts. */
  trace?: TraceContext
}

export type InProject<Request> = Request & { project: string }

export function scopeOf({ project, definitions, pools }: Caller): Scoped {
  return { project, definitions, pools }
}
