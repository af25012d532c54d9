import type { Platform } from '../platform.ts'

export interface Caller {
  platform: Platform
  /** Set for a key that is bound to one project; other projects' runs then do not exist. */
  project?: string
  signal?: AbortSignal
}

export type InProject<Request> = Request & { project: string }
