import { Refusal } from '../../../common/errors.ts'
import { holderOf, isNews, newsOf } from '../../../engine/index.ts'
import { DEFAULT_POOL, type NewsRequest, type StepNews } from '../../../wire/steps.ts'
import type { Scoped } from '../../platform/caller.ts'
import type { RunSession } from './session.ts'

/** Waits until there is news for the body that holds the lease, or until it holds it no more. */
export async function awaitStepNews(
  session: RunSession,
  leaseId: string,
  query: NewsRequest & Scoped,
  signal?: AbortSignal,
): Promise<StepNews> {
  const { run, condition } = session
  const { pools, wait_ms = 0 } = query
  const holder = () => {
    const attempt = holderOf(run, leaseId)
    return !session.isRetired && (pools?.includes(attempt?.pool ?? DEFAULT_POOL) ?? true) ? attempt : undefined
  }
  const isOver = (): boolean => {
    const body = holder()
    return !body || isNews(newsOf(run, body.key, query, { steps: 0, bytes: 0 }))
  }
  await condition.until(isOver, wait_ms, signal)
  if (session.isRetired) throw new Refusal('unavailable', 'The run is restarting; try again shortly.')
  const body = holder()
  if (body) return newsOf(run, body.key, query)
  throw new Refusal('conflict', 'This lease is no longer the live one.', {
    reason: run.ended ? 'run_terminal' : 'fenced',
  })
}
