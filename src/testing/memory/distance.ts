import type { ObjectKind } from '../../server/platform/ports.ts'

/** How long the platform takes when nothing goes wrong. Trips are one way. */
export interface Distance {
  /** A trip between runs, or between the router and a run. */
  runMs: number
  /** A trip to or from an object that runs share. */
  sharedMs: number
  /** How long a write holds back the object's replies and calls. */
  commitMs: number
  /** The check that Cloudflare makes the first time an object's name is used. */
  firstUseMs: number
  /** A trip between a client and the router. The world has no clients, so whoever plays one applies it. */
  clientMs: number
}

const near = { runMs: 5, sharedMs: 5, commitMs: 20, firstUseMs: 150, clientMs: 10 }

/** `near` and `far` are assumptions about a deployment, not measurements. */
export const PROFILES = {
  zero: { runMs: 0, sharedMs: 0, commitMs: 0, firstUseMs: 0, clientMs: 0 },
  near,
  far: { ...near, sharedMs: 90 },
} satisfies Record<string, Distance>

export type Profile = keyof typeof PROFILES

/** `from` is unset when the router calls. */
export function tripMs({ runMs, sharedMs }: Distance, from: ObjectKind | undefined, to: ObjectKind): number {
  return (from ?? 'Run') === 'Run' && to === 'Run' ? runMs : sharedMs
}
