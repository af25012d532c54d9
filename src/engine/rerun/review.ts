/** What would be unsafe about a retry of this run. The caller puts the reviews of a whole tree together. */

import { Refusal } from '../../common/errors.ts'
import type { TraceContext } from '../../wire/trace-context.ts'
import { costSoFar } from '../ceilings.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import { runsMembersApart } from '../outcomes.ts'
import type { ChildRetry, RetryOptions, RetrySource } from '../state/types/run.ts'
import { type PlannedStep, planMade, planRetry, type RetryAction } from './actions.ts'
import { FailedItems } from './failed-items.ts'
import { isGiven, outputsUnder } from './given.ts'
import { natureOf } from './kept.ts'
import { type ListedSteps, Listing } from './listing.ts'

export const KEYS_LISTED = 20

export interface RetryReview {
  /** `at_most_once` steps that would run again although they succeeded or may have, and compensations that may have. */
  unsafe: { key: string; succeeded: boolean }[]
  /** Steps from code whose failure their body answered with more steps, which may have undone its work, and then threw. */
  handled?: string[]
  /** Keys of `outputs` that name no step that began. */
  strays: string[]
  firstCreatedAt: number
  restartedAt?: number
  /** The span that the run was started under. */
  trace?: TraceContext
  children: (RetrySource & { key: string })[]
  /** Steps that succeeded or may have, and whose results or idempotency keys would be kept: one for each node. */
  kept: { key: string; nature: string }[]
  /** Some of the waits whose events would be kept, and of the compensations that ran. */
  keptEvents: string[]
  compensated: string[]
  /** Succeeded children that may have taken events. */
  keptChildren: { key: string; runId: string }[]
  spentUsd: number
  /** A model whose usage is missing from `spentUsd`. */
  unpriced?: string
  /** A ceiling that an earlier retry named. */
  maxCostUsd?: number
  /** A wait that took an event would wait for another. */
  waitsAgain?: boolean
  /** With `failed_items`: how many this run has, the children that may have more, and whether one of its own ended it. */
  failedItems?: { count: number; children: { key: string; runId: string }[]; endedRun: boolean }
  /** With `listed`. */
  listing?: ListedSteps[]
}

export function treeHasEnded(run: RunState): boolean {
  return run.ended && run.children.size === 0
}

export function reviewRetry(run: RunState, options: RetryOptions): RetryReview {
  const { id, root, traceId, caller } = run.spec
  if (!treeHasEnded(run))
    throw new Refusal('conflict', `Run ${id}, or a run under it, has not ended; wait for it or cancel it.`)
  if (run.head.copyFailed) throw new Refusal('conflict', `Run ${id} retried a run that was erased; start a new one.`)
  const review: RetryReview = {
    ...{ unsafe: [], strays: [], children: [], kept: [], keptEvents: [], compensated: [], keptChildren: [] },
    firstCreatedAt: root.createdAt,
    restartedAt: root.restartedAt,
    trace: caller && { traceId, ...caller },
    spentUsd: costSoFar(run),
    unpriced: run.head.unpriced,
    maxCostUsd: run.head.maxCost,
  }
  const unused = new Set(Object.keys(options.outputs ?? {}))
  const keptNodes = new Set<string>()
  /** The steps that run again, and the containers around them. */
  const repeated = new Set<string>()
  const unborn = new Set(run.unborn)
  const failedItems = new FailedItems(run, options)
  const listing = options.listed === undefined ? undefined : new Listing(options.listed)
  const noteChild = (key: string, runId: string, action: RetryAction, retryAs: ChildRetry | undefined): void => {
    const outputs = action === 'resume' ? outputsUnder(options, key) : undefined
    for (const inner of Object.keys(outputs ?? {})) unused.delete(`${key}/${inner}`)
    review.children.push({ key, runId, options: action === 'redo' ? { redo: true } : { ...retryAs, outputs } })
  }
  for (const past of planRetry(run, options, failedItems)) {
    const { step, state, child, action } = past
    const { key, node } = step
    const succeeded = state.status === 'succeeded'
    if (step.position.members.length === 0 && !past.final) unused.delete(key)
    const mustMatch =
      action === 'given' || (action === 'keep' ? succeeded : action === 'resume' && (state.inDoubt || succeeded))
    if (mustMatch && !keptNodes.has(node.id)) review.kept.push({ key, nature: natureOf(node) })
    if (mustMatch) keptNodes.add(node.id)
    if (action === 'keep' && succeeded && !state.undone) noteKeptEvents(run, review, past)
    listing?.addStep(run, past)
    if (action === 'keep' || action === 'given') continue
    if (succeeded && node.kind === 'wait_event') review.waitsAgain = true
    for (const again of [step, ...containersAround(step)]) repeated.add(again.key)
    if ('effect' in node && node.effect === 'at_most_once' && (state.unknown || succeeded))
      review.unsafe.push({ key, succeeded })
    if (child) noteChild(key, child, action, past.retryAs)
    for (const planned of planMade(run, past, options, failedItems)) {
      const { key, made, action, handled } = planned
      const succeeded = made.status === 'succeeded'
      listing?.addMade(step, planned)
      if (action === 'given') unused.delete(key)
      if (action === 'keep' || action === 'given') continue
      if (handled) review.handled = [...(review.handled ?? []), key]
      if (made.once && (made.unknown || succeeded)) review.unsafe.push({ key, succeeded })
      const born = made.lineage?.find((runId) => !unborn.has(runId))
      if (born) noteChild(key, born, action, made.retryAs)
    }
  }
  for (const undone of run.undone) {
    const { key, by, unknown, inDoubt, undoFor } = undone
    unused.delete(by)
    listing?.addUndone(run.plan.step(key), undone, isGiven(options, by))
    if (!inDoubt && (undoFor === undefined || repeated.has(key)) && review.compensated.length < KEYS_LISTED)
      review.compensated.push(by)
    if (unknown && !isGiven(options, by)) review.unsafe.push({ key: by, succeeded: false })
  }
  if (options.failed_items) {
    const { count, children } = failedItems
    review.failedItems = { count, children, endedRun: count > 0 && failedInItem(run) }
  }
  return { ...review, strays: [...unused], listing: listing?.groups() }
}

function failedInItem({ head, plan }: RunState): boolean {
  const step = head.ending?.failedStep === undefined ? undefined : plan.findStep(head.ending.failedStep)
  return step !== undefined && containersAround(step).some(({ position }) => runsMembersApart(position))
}

function noteKeptEvents(run: RunState, review: RetryReview, { step, child, waitsAgainFor }: PlannedStep): void {
  const { key, node } = step
  const pin = child === undefined ? undefined : run.spec.pins[node.id]
  if (child && (pin?.events.length || pin?.floats)) review.keptChildren.push({ key, runId: child })
  if (node.kind === 'wait_event' && !waitsAgainFor && review.keptEvents.length < KEYS_LISTED)
    review.keptEvents.push(key)
}
