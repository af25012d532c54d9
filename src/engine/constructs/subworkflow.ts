/** The parent's side of a child run. */

import { RenderError } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { jsonBytes } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { MAX_CHILD_DEPTH } from '../../common/limits.ts'
import type { SubworkflowNode } from '../../definition/types.ts'
import type { RunStatus } from '../../wire/runs.ts'
import type { ErrorClass } from '../../wire/steps.ts'
import { absorb, postTally, type Totals } from '../ceilings.ts'
import { failure, finishStep } from '../outcomes.ts'
import { inputAt } from '../scope.ts'
import { takeSignalsFor } from '../signals.ts'
import type { Child, Kept, LeftByChild, Outcome, Place, Signal, Stop } from '../state/types.ts'
import { newSpanId, post, record, type Transition } from '../transition.ts'

export interface ChildEnd extends Totals {
  status: Exclude<RunStatus, 'running'>
  /** The runs in its tree, itself included. */
  runs: number
  output?: Json
  error?: string
  errorClass?: ErrorClass
  signals?: Signal[]
  notUndone?: LeftByChild[]
}

export function openChild(tx: Transition, node: SubworkflowNode, place: Place, kept: Kept | undefined): Json {
  const { run } = tx
  if (run.spec.depth >= MAX_CHILD_DEPTH) {
    throw new RenderError(
      `${place.key} would start a run at depth ${run.spec.depth + 1}; the limit is ${MAX_CHILD_DEPTH}`,
    )
  }
  const input = inputAt(run, place)
  const runId = `run_${fingerprint('child', run.spec.id, place.key)}`
  const outputs = kept?.outputs && (run.values.get(kept.outputs) as JsonObject)
  const own = run.spec.retry && run.values.get(run.spec.retry.options)
  const recount = own?.recount || own?.max_cost_usd !== undefined || undefined
  const retry =
    kept?.child === undefined ? undefined : { runId: kept.child, options: run.values.put({ outputs, recount }) }
  const signals = takeSignalsFor(tx, node)
  run.children.set(place.key, {
    place,
    runId,
    span: newSpanId(tx),
    createdAt: tx.now,
    inputBytes: jsonBytes(input),
    steps: 0,
    cost: 0,
    retry,
    signals,
  })
  run.childIds.push(runId)
  post(tx, `child:${place.key}`, { type: 'child', key: place.key, start: true })
  record(tx, 'child_started', { step_key: place.key, attempt: 0, child_run_id: runId })
  return input
}

const FIRMNESS: (Stop | undefined)[] = [undefined, 'drain', 'cancel', 'abandon']

/** Tells a child to stop or, with no `stop`, whether it is paused. A stop takes the place of a start not yet sent. */
export function steerChild(tx: Transition, child: Child, stop?: Stop): void {
  const { key } = child.place
  if (stop && FIRMNESS.indexOf(stop) <= FIRMNESS.indexOf(child.stop)) return
  if (stop) tx.run.children.set(key, { ...child, stop })
  const unsent = tx.run.outbox.get(`child:${key}`)
  post(tx, `child:${key}`, { type: 'child', key, start: !stop && unsent?.type === 'child' && unsent.start })
}

/** Harmless when repeated: the first one removes the child's record. */
export function childEnded(tx: Transition, key: string, end: ChildEnd): void {
  const { run } = tx
  const child = run.children.get(key)
  if (!child) return
  run.head.descendants += end.runs
  if (run.ended && end.runs === 0) run.unborn.set(child.runId, true)
  for (const left of end.notUndone ?? []) run.leftByChildren.push({ ...left, step_key: `${key}/${left.step_key}` })
  if (!run.ended) {
    if (absorb(tx, child, end)) postTally(tx)
    finishChild(tx, child, outcomeOf(tx, child, end), end.runs > 0)
    for (const [index, { event, payload, at }] of (end.signals ?? []).entries()) {
      run.signals.set(`${key}:${index}`, { event, payload: run.values.put(payload), at, lent: run.spec.depth > 0 })
    }
  }
  run.children.delete(key)
  run.outbox.delete(`child:${key}`)
}

export function finishChild(tx: Transition, child: Child, outcome: Outcome, born = true): void {
  const { place, runId, span, createdAt } = child
  const lineage = [...(born ? [runId] : []), ...(child.retry ? [child.retry.runId] : [])]
  const cost = tx.run.children.get(place.key)?.cost || undefined
  finishStep(tx, place, { ...outcome, lineage }, { span, createdAt, childRunId: runId, cost })
}

function outcomeOf({ run }: Transition, child: Child, end: ChildEnd): Outcome {
  if (end.status === 'succeeded') return { status: 'succeeded', output: run.values.put(end.output ?? null) }
  const errorClass = end.errorClass ?? (end.status === 'cancelled' ? 'cancelled' : 'fatal')
  const message = end.error ?? `the child run ${child.runId} was cancelled`
  return { ...failure(run, { class: errorClass, message }), inDoubt: end.status === 'timed_out' || undefined }
}
