import { END_STATUSES, type Overview } from '../../wire/overview.ts'
import { href } from '../navigation.ts'

export const FAILED = 'failed,timed_out'
export const ENDED = END_STATUSES.join()

/** The runs that ended from `since` up to `until`. The list's `ended_after` leaves out its own instant. */
export function endedRuns(
  { since, until }: Pick<Overview, 'since' | 'until'>,
  status: string,
  definition_id?: string,
): string {
  const ended_after = new Date(Date.parse(since) - 1).toISOString()
  const ended_before = Date.parse(until) > Date.now() ? undefined : until
  return href('runs', undefined, { definition_id, status, ended_after, ended_before })
}

export const liveRuns = (definition_id?: string, waiting_on?: string): string =>
  href('runs', undefined, { definition_id, status: 'running', waiting_on })
