import { fingerprint } from '../common/hash.ts'

/** A run's retry has an id made from its own, which is what makes it the only one. */
export function retryIdOf(runId: string): string {
  return `run_${fingerprint('retry', runId)}`
}
