import { oldestOffered } from '../../../engine/index.ts'
import type { RunCalls } from '../client.ts'
import type { RunSession } from './session.ts'

/** The attempt that has waited longest for a worker of the pool. */
export function longestWait(session: RunSession | undefined, pool: string): ReturnType<RunCalls['longestWait']> {
  const offer = session?.outbox.offers.get(pool)
  if (!session || !offer) return undefined
  const first = oldestOffered(session.run, pool)
  // One that was offered again, after a backoff or a lost lease, is older than its wait.
  return first && { run: session.summary(), stepKey: first.key, since: Math.max(first.createdAt, offer.at) }
}
