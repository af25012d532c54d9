/** The slot that a run needs under `limits.concurrency`. */
import { requestEnd, type Transition } from './context.ts'
import type { RunRecords } from './state/run-records.ts'
import type { HeldAbove } from './state/types/run.ts'

export const isQueued = ({ head }: RunRecords): boolean => head.phase === 'queued' && !head.ending

/** The run has all that it needs to begin, but perhaps a concurrency slot. */
export function askForSlot({ run, effects }: Transition): void {
  run.head.phase = run.spec.slots ? 'queued' : 'walking'
  if (run.spec.slots) effects.push({ type: 'slot', release: false })
}

export function takeSlot({ run }: Transition): void {
  if (run.head.phase === 'queued') run.head.phase = 'walking'
}

/** For a child of this run. */
export function heldAboveChild({ spec }: RunRecords): HeldAbove[] | undefined {
  const { id: runId, slots, heldAbove, createdAt, depth } = spec
  return slots ? [...(heldAbove ?? []), { gate: slots.name, runId, createdAt, depth }] : heldAbove
}

export function failForDeadlock(tx: Transition, holder: HeldAbove): void {
  const { slots, definitionId } = tx.run.spec
  if (!slots || !isQueued(tx.run)) return
  const cause =
    holder.gate === slots.name
      ? `${holder.runId}, a run above it, holds one and waits for it${slots.max > 1 ? ', and no other holder can end either' : ''}`
      : `the holders wait in turn for the slot that ${holder.runId}, a run above it, holds`
  const error = `deadlock: this run needs a slot under limits.concurrency of ${definitionId} (max ${slots.max}), but ${cause}. Give the child another key, or put the limit on the steps`
  requestEnd(tx, { status: 'failed', code: 'deadlock', error })
}
