/** Each run has a random secret for its tokens and approval links, so they need no key of the deployment and go with the run. */
import { deriveKey } from '../common/token.ts'
import type { RunState, Transition } from './context.ts'

const NAME = 'run'

/** A run that an earlier release began has none until it needs one. */
export function secretOf(run: RunState): string | undefined {
  return run.secrets.get(NAME)
}

export function ensureSecret({ run, randomHex }: Transition): string {
  const secret = secretOf(run) ?? randomHex(16)
  if (!secretOf(run)) run.secrets.set(NAME, secret)
  return secret
}

/** Workers get this one. It signs approval links, and cannot make a run token. */
export function approvalKeyOf(secret: string): string {
  return deriveKey(secret, 'approval links')
}
