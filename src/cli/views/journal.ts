import type { Json } from '../../common/json-types.ts'
import type { JournalEvent, JournalKind, StepProgress } from '../../wire/runs.ts'
import type { StepError } from '../../wire/steps.ts'
import { type Piece, styled } from '../terminal.ts'
import { describeContainer } from './containers.ts'
import { outcomeOf, preview, status } from './format.ts'

/** The fields that a line reads. Each kind of entry has some of them. */
interface Payload extends Pick<StepProgress, 'step_key' | 'branch' | 'stopped' | 'exhausted'> {
  status?: string
  attempt?: number
  failed?: number
  to_version?: number
  /** A run's error is a sentence. */
  error?: StepError | string
  message?: string
  reason?: string
  child_run_id?: string
  event?: string | string[]
  output?: Json
}

function endedAs({ status = 'ended', stopped, error }: Payload): string {
  return outcomeOf({ status, stopped, error: typeof error === 'string' ? undefined : error })
}

/** Kinds with no word are bookkeeping, which only `--json` shows. */
const WORD_OF_KIND: Record<JournalKind, string | typeof endedAs | undefined> = {
  run_started: 'started',
  run_cursor: undefined,
  run_waiting: 'waiting',
  run_resumed: undefined,
  run_paused: 'paused',
  run_unpaused: 'resumed',
  run_debounced: 'debounced',
  run_migrated: 'migrated',
  run_compensating: 'compensating',
  run_ended: endedAs,
  step_leased: 'running',
  step_started: undefined,
  step_requeued: ({ reason }) => (reason === 'suspended' ? 'waiting' : 'requeued'),
  step_finished: 'succeeded',
  step_failed: (payload) => endedAs({ ...payload, status: 'failed' }),
  step_skipped: endedAs,
  child_started: 'child',
  container_ended: endedAs,
  signal_parked: 'parked',
}

const WORD_COLUMNS = 12

function detailOf(kind: JournalKind, payload: Payload): string | undefined {
  if (kind === 'container_ended') return describeContainer(payload)
  if (kind === 'run_migrated') return `to version ${payload.to_version}`
  if (payload.reason === 'suspended') return 'gave up its worker'
  const { error, message, child_run_id, event, output } = payload
  const reason = typeof error === 'object' ? error.message : (error ?? message ?? child_run_id ?? event)
  return reason ? String(reason) : kind === 'step_finished' && output !== null ? preview(output) : undefined
}

/** One line of progress. */
export function describeEvent({ kind, at, ...entry }: JournalEvent): Piece[] | undefined {
  const payload = entry.payload as Payload
  const wording = WORD_OF_KIND[kind]
  const word = typeof wording === 'function' ? wording(payload) : wording
  if (!word) return undefined
  const { step_key, attempt } = payload
  const detail = detailOf(kind, payload)
  const time = new Date(at).toTimeString().slice(0, 'hh:mm:ss'.length)
  return [
    styled('dim', `${time}  `),
    status(word),
    ' '.repeat(Math.max(WORD_COLUMNS - word.length, 1)),
    `${step_key ?? 'run'}${attempt ? ` (attempt ${attempt})` : ''}`,
    detail ? styled('dim', `  ${detail}`) : '',
  ]
}
