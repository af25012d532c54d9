/** A run on which the engine has thrown. Until the engine's code changes it can only be read, ended and erased. */
import { Refusal } from '../../../common/errors.ts'
import { clip } from '../../../common/json.ts'
import { redactText } from '../../../common/redact-text.ts'
import { type Command, slotKeysOf } from '../../../engine/index.ts'
import type { Run } from '../../../wire/runs.ts'
import type { StoredRun } from './log.ts'
import type { Notes, Posted } from './outbox.ts'

/** How often such a run looks whether the code has changed. */
export const SET_ASIDE_CHECK_MS = 3_600_000

export function reasonToSetAside(error: unknown): string {
  const fault = clip(redactText(String(error)), 300)
  return `The engine failed on this run and has set it aside: ${fault}. It is tried again after the next deploy of the engine, and can be cancelled.`
}

export function announceSetAside({ run, outbox }: StoredRun, now: number): void {
  outbox.post({ type: 'summary' }, now)
  for (const key of slotKeysOf(run)) outbox.post({ type: 'step_slots', key }, now)
}

/** The run could not apply the answer to any other. */
export const isSentWhileSetAside = ({ type }: Posted): boolean => ['summary', 'offer', 'step_slots'].includes(type)

/** The command to apply in place of the one given, if any. */
export function allowedCommand({ setAside }: Notes, build: string, command: Command): Command | undefined {
  if (setAside?.build !== build) return command
  const stop =
    command.type === 'stop' ? command.stop : command.type === 'parent_control' ? command.control.stop : undefined
  if (stop) return { type: 'abort', stop }
  if (command.type === 'tick') return undefined
  throw new Refusal('unavailable', setAside.reason)
}

export function withFault({ setAside }: Notes, view: Run): Run {
  if (!setAside || view.status !== 'running') return view
  return { ...view, waiting_on: { reason: 'set_aside', message: setAside.reason } }
}
