/** A run token is this prefix and signed claims. The prefix tells it from a key, and lets logs hide it. */
export const RUN_TOKEN_PREFIX = 'swrun_'

export type Grant = 'stream' | 'progress' | 'result' | 'cancel' | `signal:${string}`

export type GrantKind = Exclude<Grant, `signal:${string}`> | 'signal'

export interface RunClaims {
  run: string
  allow: Grant[]
  /** Epoch milliseconds. */
  until: number
  /** The id of the key that made it, unless that was the deployment's admin key. */
  key?: string
}
