/** What a schedule remembers of its ticks and runs. It holds no run's error, which an erasure would not reach. */
import { redactText } from '../../common/redact-text.ts'
import { timestamp } from '../../common/time.ts'
import type { Schedule } from '../../wire/operations.ts'

export type LastOutcome = NonNullable<Schedule['last_outcome']>

export interface History extends Pick<Schedule, 'last_run_id' | 'last_error' | 'last_outcome' | 'failures' | 'skips'> {
  /** Runs that are not known to have ended, oldest first. Older records lack it. */
  watched?: string[]
}

/** A run that has ended. It has no `outcome` if it has been erased since. */
export interface End {
  runId: string
  outcome?: LastOutcome
}

export type TickResult = { runId: string } | { refusal: string } | 'skipped'

/** Each costs a request at every tick. */
const MAX_WATCHED = 5

export const watchedRuns = ({ watched, last_run_id }: History): string[] =>
  watched ?? (last_run_id === undefined ? [] : [last_run_id])

const withFailure = ({ failures }: History, at: string): History['failures'] => ({
  in_a_row: (failures?.in_a_row ?? 0) + 1,
  since: failures?.since ?? at,
})

/** An end counts once, however often it is given. */
export function afterEnds<State extends History>(state: State, ends: End[]): State {
  const endedAt = ({ outcome }: End): number => (outcome ? Date.parse(outcome.ended_at) : 0)
  return ends.toSorted((a, b) => endedAt(a) - endedAt(b)).reduce(afterEnd, state)
}

function afterEnd<State extends History>(state: State, { runId, outcome }: End): State {
  if (!watchedRuns(state).includes(runId)) return state
  const watched = watchedRuns(state).filter((other) => other !== runId)
  const next = { ...state, watched, last_outcome: outcome ?? state.last_outcome }
  // A cancel says nothing of whether the job works.
  if (!outcome || outcome.status === 'cancelled') return next
  return { ...next, failures: outcome.status === 'succeeded' ? undefined : withFailure(state, outcome.ended_at) }
}

export function afterTick<State extends History>(state: State, tick: number, result: TickResult): State {
  const at = timestamp(tick)
  const { total = 0, in_a_row = 0, since = at } = state.skips ?? {}
  if (result === 'skipped') return { ...state, skips: { total: total + 1, last_at: at, in_a_row: in_a_row + 1, since } }
  const skips = state.skips && { ...state.skips, in_a_row: 0, since: undefined }
  if ('refusal' in result) return { ...state, skips, last_error: result.refusal, failures: withFailure(state, at) }
  const watched = [...watchedRuns(state).filter((other) => other !== result.runId), result.runId]
  // The oldest stays, so that a schedule whose runs outlast many ticks still sees some of them end.
  if (watched.length > MAX_WATCHED) watched.splice(1, 1)
  return { ...state, skips, watched, last_run_id: result.runId, last_error: undefined }
}

export function describeHistory(state: History & { paused: boolean; settings: Pick<Schedule, 'overlap'> }) {
  const { last_run_id, last_error, last_outcome, failures, skips } = state
  const shown = { last_run_id, last_error: last_error && redactText(last_error), last_outcome, failures, skips }
  const isHeldUp = state.settings.overlap !== 'allow' && watchedRuns(state).includes(last_run_id ?? '')
  if (state.paused) return { ...shown, status: 'paused' as const }
  if (isHeldUp && skips?.since) return { ...shown, status: 'blocked' as const, status_since: skips.since }
  if (failures || last_error) return { ...shown, status: 'failing' as const, status_since: failures?.since }
  return { ...shown, status: 'active' as const }
}
