/** The new run's side of a retry: it copies what the old run hands over, then walks its definition from the top. */

import { fingerprint } from '../../common/hash.ts'
import { jsonBytes } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { WorkflowNode } from '../../definition/types.ts'
import type { StepError } from '../../wire/steps.ts'
import type { Position } from '../plan.ts'
import { mergeState } from '../shared-state.ts'
import { takeTurn } from '../start.ts'
import type { RunState } from '../state/run-state.ts'
import type { Kept, Signal } from '../state/types.ts'
import type { Ref } from '../state/values.ts'
import { post, requestEnd, type Transition } from '../transition.ts'

export type Handed = Kept<Json, StepError>
export type Parcel = { step: Handed } | { state: JsonObject } | { signal: Signal }

export interface HandoverPage {
  parcels: Parcel[]
  next?: number
  /** On the last page, unless the retry named a new ceiling. */
  cost?: { spentUsd: number; maxUsd?: number }
}

/** Another version of the definition may use the same key for a different sort of step, which then keeps nothing. */
export function natureOf(node: Position['node']): string {
  if (node.kind === 'subworkflow') return `subworkflow ${node.definition}`
  return node.kind === undefined || node.kind === 'agent' ? 'task' : node.kind
}

/** Where each step key stands among the kept steps. Only this stays in memory, not the steps themselves. */
export function inheritance(run: RunState): ReadonlyMap<string, number> {
  run.memo.kept ??= new Map(Array.from(run.kept, ({ key }, position) => [key, position]))
  return run.memo.kept
}

export function keptFor(run: RunState, key: string): Kept | undefined {
  const position = run.spec.retry && inheritance(run).get(key)
  return position === undefined ? undefined : run.kept.at(position)
}

/** A received event does not carry over if the step that it answered has run again. One settled by hand does. */
export function stillKept(run: RunState, node: WorkflowNode, key: string): Kept | undefined {
  const kept = keptFor(run, key)
  if (node.kind !== 'wait_event' || node.accept_since === undefined || kept?.startedAt === undefined) return kept
  const since = run.steps.get(node.accept_since)
  const ranAgain = since?.status !== 'skipped' && since?.startedAt !== keptFor(run, node.accept_since)?.startedAt
  return ranAgain ? undefined : kept
}

/** One item at a time, since a container's `outputs` may be far larger than memory. */
export function itemsFingerprint(items: Json[]): string {
  return items.reduce<string>((digest, item) => fingerprint(digest, JSON.stringify(item)), '')
}

/** `page` is missing if the old run was erased first. */
export function importPage(tx: Transition, cursor: number, page: HandoverPage | undefined): void {
  const { run } = tx
  const asked = run.outbox.get('copy')
  if (asked?.type !== 'copy' || asked.cursor !== cursor) return
  run.outbox.delete('copy')
  if (!page) {
    run.head.copyFailed = true
    requestEnd(tx, { status: 'failed', code: 'invalid_input', error: 'the run that this one retries was erased' })
  }
  for (const [index, parcel] of (page?.parcels ?? []).entries()) {
    if ('step' in parcel) keep(run, parcel.step)
    else if ('state' in parcel)
      run.head.state = mergeState(run.values, undefined, parcel.state, jsonBytes(parcel.state))
    else run.signals.set(`kept:${cursor + index}`, { ...parcel.signal, payload: run.values.put(parcel.signal.payload) })
  }
  if (page?.cost) {
    run.head.earlierCost = page.cost.spentUsd || undefined
    run.head.maxCost = page.cost.maxUsd
  }
  if (page?.next === undefined) takeTurn(tx)
  else post(tx, 'copy', { type: 'copy', cursor: page.next })
}

function keep(run: RunState, { outcome, outputs, checkpoint, ...rest }: Handed): void {
  const position = run.plan.findByKey(rest.key)
  if (!position || natureOf(position.node) !== rest.nature) return
  const put = <Value>(value: Value | undefined): Ref<Value> | undefined =>
    value === undefined ? undefined : run.values.put(value)
  const stored = outcome && { ...outcome, output: put(outcome.output), error: put(outcome.error) }
  run.kept.push({ ...rest, outcome: stored, outputs: put(outputs), checkpoint: put(checkpoint) })
}
