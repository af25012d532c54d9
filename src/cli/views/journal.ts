import { isObject } from '../../common/json.ts'
import type { JournalEvent, JournalKind } from '../../wire/runs.ts'
import { type Piece, styled } from '../terminal.ts'
import { status } from './format.ts'
import { preview } from './runs.ts'

/** Kinds that are missing here are bookkeeping, which only `--json` shows. */
const WORD_OF_KIND: Partial<Record<JournalKind, string>> = {
  run_started: 'started',
  run_waiting: 'waiting',
  run_paused: 'paused',
  run_unpaused: 'resumed',
  run_compensating: 'compensating',
  run_ended: 'ended',
  step_leased: 'running',
  step_requeued: 'requeued',
  step_finished: 'succeeded',
  step_failed: 'failed',
  step_skipped: 'skipped',
  child_started: 'child',
  signal_parked: 'parked',
}

const WORD_COLUMNS = 12

/** One line of progress. */
export function describeEvent({ kind, payload, at }: JournalEvent): Piece[] | undefined {
  const word = kind === 'run_ended' && typeof payload.status === 'string' ? payload.status : WORD_OF_KIND[kind]
  if (!word) return undefined
  const { step_key, attempt, error, output } = payload
  const subject = `${step_key ?? 'run'}${attempt ? ` (attempt ${attempt})` : ''}`
  const reason = isObject(error) ? error.message : (error ?? payload.message ?? payload.child_run_id ?? payload.event)
  const detail = reason ? String(reason) : kind === 'step_finished' && output !== null ? preview(output) : undefined
  const time = new Date(at).toTimeString().slice(0, 'hh:mm:ss'.length)
  return [
    styled('dim', `${time}  `),
    status(word),
    ' '.repeat(Math.max(WORD_COLUMNS - word.length, 1)),
    subject,
    detail ? styled('dim', `  ${detail}`) : '',
  ]
}
