import { Refusal } from '../../common/errors.ts'
import { DAY_MS } from '../../common/limits.ts'
import type { OverviewQuery } from '../../wire/overview.ts'
import { type Period, REACH_DAYS, roundDown, widthAtAge } from '../catalog/counts/buckets.ts'
import { checkedTime } from '../http/inputs.ts'

const MAX_INTERVALS = 48

/** The asked time, widened to the edges of the buckets that reach back to its start. */
export function periodOf(query: Pick<OverviewQuery, 'since' | 'until'>, now: number): Period {
  const timeOf = (field: 'since' | 'until', otherwise: number): number => {
    const time = checkedTime(field, query[field])
    return time === undefined ? otherwise : Date.parse(time)
  }
  const until = Math.min(timeOf('until', Infinity), now + 1)
  const since = timeOf('since', until - DAY_MS)
  const widthMs = widthAtAge(now - since)
  if (since >= until)
    throw new Refusal('bad_request', 'since must be before until, and not in the future.', { field: 'since' })
  if (!widthMs) {
    const message = `since is too long ago: counts are kept for ${REACH_DAYS} days.`
    throw new Refusal('bad_request', message, { field: 'since' })
  }
  const edges = { since: roundDown(since, widthMs), until: roundDown(until - 1, widthMs) + widthMs }
  return { ...edges, intervalMs: widthMs * Math.ceil((edges.until - edges.since) / widthMs / MAX_INTERVALS) }
}
