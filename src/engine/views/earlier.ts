/** What ended under an earlier version, as the run shows it now: under current keys, like the rest of each step. */
import type { Span } from '../../wire/steps.ts'
import type { RunState } from '../context.ts'
import type { Entry } from '../state/journal.ts'
import { stateOf } from '../state/lookup.ts'
import { currentKey } from '../state/renames.ts'

/** Leaves out the skips of nodes that have since been removed, or moved to where their guards are asked again. */
export function entriesThatStand(run: RunState, entries: Entry[]): Entry[] {
  return entries.filter((entry) => {
    if (!('ended' in entry) || entry.ended.status !== 'skipped' || entry.ended.code) return true
    const step = run.plan.findStep(currentKey(run, entry.ended.key))
    return step !== undefined && (step.position.isCompensation || stateOf(run, step)?.status === 'skipped')
  })
}

export function spanWithCurrentKey(run: RunState, span: Span): Span {
  const name = currentKey(run, span.name)
  return { ...span, name, attributes: { ...span.attributes, step_key: name } }
}
