/** What the oracle looks up in a journal. */
import { parentOf, ROOT, type Step } from '../../../src/definition/plan.ts'
import type { JournalEvent } from '../../../src/wire/runs.ts'
import type { StepError } from '../../../src/wire/steps.ts'
import { isInside, type RunRecord } from '../history.ts'

export const errorOf = ({ payload }: JournalEvent) => payload.error as StepError | undefined

/** A child that is cancelled by itself fails its step with the same class, but not with these words. */
export const wasStopped = (entry: JournalEvent): boolean =>
  /^the (run ended|step was stopped)/.test(errorOf(entry)?.message ?? '')

/** The last entry of a compensation inside `step` that comes after `seq` and before its container ends, or else `seq`. */
export function lastUndoSeq({ journal, plan }: RunRecord, step: Step, seq: number): number {
  const holderKey = parentOf(step)?.key
  let last = seq
  for (const { kind, payload, seq: later } of journal.slice(seq + 1)) {
    if (holderKey === ROOT ? kind === 'run_compensating' : kind === 'container_ended' && payload.step_key === holderKey)
      break
    const other = typeof payload.step_key === 'string' ? plan.findStep(payload.step_key) : undefined
    if (other?.position.isCompensation && isInside(other, step)) last = later
  }
  return last
}
