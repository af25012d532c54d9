/** The new run's side of a retry: it copies what the old run hands over, a page at a time. */

import { jsonBytes } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { Tags } from '../../wire/runs.ts'
import type { StepError } from '../../wire/steps.ts'
import { type RunState, requestEnd, type Transition } from '../context.ts'
import { askForSlot } from '../run-slot.ts'
import { mergeState } from '../shared-state.ts'
import { detachMade } from '../state/made-steps.ts'
import type { OriginIds } from '../state/renames.ts'
import type { Signal } from '../state/types/run.ts'
import type { Kept, LeftByOther, MadeStep } from '../state/types/steps.ts'
import type { Ref } from '../state/values.ts'
import { replaceTags } from '../tags.ts'
import { hasMatch } from './kept.ts'

export type CopiedStep = Omit<Kept<Json, StepError>, 'made'> & { discardsMade?: boolean }
export type Copy =
  { step: CopiedStep } | { state: JsonObject } | { signal: Signal } | { body: string; made: MadeStep<Json, StepError> }

export interface HandoverPage {
  parcels: Copy[]
  next?: number
  /** On the last page. */
  left?: LeftByOther[]
  /** On the last page. The steps that are kept will not set them again. */
  tags?: Tags
  /** On the last page, if a migration has renamed steps. */
  originIds?: OriginIds
  /** On the last page, unless the retry named a new ceiling. */
  cost?: { spentUsd: number; maxUsd?: number; unpriced?: string }
}

/** `page` is missing if the old run was erased first. */
export function importPage(tx: Transition, cursor: number, page: HandoverPage | undefined): void {
  const { run } = tx
  if (run.head.copied !== cursor) return
  run.head.copied = page?.next
  if (!page) {
    run.head.copyFailed = true
    requestEnd(tx, { status: 'failed', code: 'invalid_input', error: 'the run that this one retries was erased' })
  }
  for (const [index, copy] of (page?.parcels ?? []).entries()) {
    if ('step' in copy) keep(run, copy.step)
    else if ('made' in copy)
      run.made(copy.body).push({ ...copy.made, output: put(run, copy.made.output), error: put(run, copy.made.error) })
    else if ('state' in copy) run.head.state = mergeState(run.values, undefined, copy.state, jsonBytes(copy.state))
    else run.signals.set(`kept:${cursor + index}`, { ...copy.signal, payload: run.values.put(copy.signal.payload) })
  }
  for (const left of page?.left ?? []) run.leftByOthers.push(left)
  for (const [origin, ids] of Object.entries(page?.originIds ?? {})) run.originIds.set(origin, ids)
  if (page?.tags) replaceTags(run, page.tags)
  if (page?.cost) {
    run.head.earlierCost = page.cost.spentUsd || undefined
    run.head.maxCost = page.cost.maxUsd
    run.head.unpriced = page.cost.unpriced
  }
  if (page?.next === undefined) askForSlot(tx)
  else tx.effects.push({ type: 'copy', cursor: page.next })
}

function put<Value>({ values }: RunState, value: Value | undefined): Ref<Value> | undefined {
  return value === undefined ? undefined : values.put(value)
}

function keep(run: RunState, { discardsMade: discarded, ...step }: CopiedStep): void {
  const made = detachMade(run, step.key)
  const isOpenAgain = step.winner && !hasMatch(run.plan, step.winner)
  const { outcome, outputs, checkpoint, ...rest } = isOpenAgain
    ? { ...step, outcome: undefined, opened: undefined, winner: undefined }
    : step
  if (!hasMatch(run.plan, rest)) return
  const stored = outcome && { ...outcome, output: put(run, outcome.output), error: put(run, outcome.error) }
  run.kept.push({
    ...rest,
    outcome: stored,
    outputs: put(run, outputs),
    checkpoint: put(run, checkpoint),
    made: made && { ...made, discarded },
  })
}
