import { Refusal } from '../../common/errors.ts'
import { DAY_MS } from '../../common/limits.ts'
import type { OverviewQuery } from '../../wire/overview.ts'
import { type Period, REACH_DAYS, roundDown, widthAtAge } from '../catalog/counts/buckets.ts'

const MAX_INTERVALS = 48

/** The asked time, widened to the edges of the buckets that reach back to its start. */
export function periodOf(query: Pick<OverviewQuery, 'since' | 'until'>, now: number): Period {
  const until = query.until === undefined ? now + 1 : Math.min(instantOf(query.until, 'until'), now + 1)
  const since = query.since === undefined ? until - DAY_MS : instantOf(query.since, 'since')
  const widthMs = widthAtAge(now - since)
  if (since >= until) throw new Refusal('bad_request', 'since must be before until, and not in the future.', { field: 'since' })
  if (!widthMs) {
    const message = `since is too long ago: counts are kept for ${REACH_DAYS} days.`
    throw new Refusal('bad_request', message, { field: 'since' })
  }
  const edges = { since: roundDown(since, widthMs), until: roundDown(until - 1, widthMs) + widthMs }
  return { ...edges, intervalMs: widthMs * Math.ceil((edges.until - edges.since) / widthMs / MAX_INTERVALS) }
}
