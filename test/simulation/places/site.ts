import type { AttemptContext } from '../../../src/sdk/context.ts'
import type { Life } from '../../../src/testing/memory/index.ts'
import type { ObjectHandle } from '../../../src/testing/memory/seams.ts'

export const ENGINE_URL = 'https://engine.test'
export const ADMIN_KEY = 'admin-key-for-the-simulator'

/** Where bodies run. A `protocol` worker is the simulator's own; the other three run them with the SDK's executor. */
export const PLACES = ['protocol', 'worker', 'engine', 'endpoint'] as const

export type Place = (typeof PLACES)[number]

/** The object or process that a body finds itself in. Its timers and calls end with it. */
export interface Site extends Omit<Life, 'object'> {
  place: Place
  pools: string[]
  object?: ObjectHandle
  /** How long a body may take here. */
  limitMs?: number
  /** Keeps the process from doing anything for that long, as a body that computes does. */
  block?(ms: number): void
  /** Ends this object or process. */
  reset(): void
  /** Ends all that shares its memory. */
  crash(): void
}

export const siteOf = ({ env }: AttemptContext): Site => (env as { site: Site }).site
