import type { Run } from '../../wire/runs.ts'
import { words } from '../format.ts'
import { Icon } from './icon.tsx'

/** Each state has a shape as well as a colour. */
const TONES = {
  succeeded: 'succeeded',
  failed: 'failed',
  timed_out: 'failed',
  cancelled: 'cancelled',
  skipped: 'skipped',
  stopped: 'stopped',
  not_taken: 'skipped',
  running: 'running',
  ending: 'running',
  waiting: 'waiting',
  queued: 'waiting',
  retrying: 'waiting',
  in_doubt: 'waiting',
  paused: 'paused',
  set_aside: 'failed',
  active: 'succeeded',
  ok: 'succeeded',
  failing: 'failed',
  pending: 'waiting',
  delivered: 'succeeded',
  given_up: 'failed',
  silent: 'waiting',
  blocked: 'waiting',
  accepted: 'succeeded',
  repeated: 'skipped',
  ignored: 'skipped',
  unusable: 'failed',
  expired: 'cancelled',
  not_reached: 'idle',
  /** A child run whose own state has not been read. */
  started: 'idle',
} as const

export type State = keyof typeof TONES

export const toneOf = (state: State): string => `tone-${TONES[state]}`

export function stateOfRun({ status, paused, ending_as, waiting_on }: Run): State {
  if (status !== 'running') return status
  if (waiting_on?.reason === 'set_aside') return 'set_aside'
  if (paused) return 'paused'
  if (ending_as) return 'ending'
  return waiting_on && waiting_on.reason !== 'child' ? 'waiting' : 'running'
}

export function StateIcon({ state }: { state: State }) {
  return (
    <span class={`state ${toneOf(state)}`} role="img" aria-label={words(state)} title={words(state)}>
      <Icon name={TONES[state]} />
    </span>
  )
}

export function Badge({ state }: { state: State }) {
  return (
    <span class={`badge ${toneOf(state)}`}>
      <Icon name={TONES[state]} />
      {words(state)}
    </span>
  )
}
