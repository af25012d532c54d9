/** What would be unsafe about a retry of this run. The caller puts the reviews of a whole tree together. */
import { Refusal } from '../../common/errors.ts'
import { stepAt } from '../../definition/plan.ts'
import { costSoFar } from '../ceilings.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import type { RetryOptions, RetrySource } from '../state/types.ts'
import { type RetryAction, retryActions } from './actions.ts'
import { isGiven, outputsUnder } from './given.ts'
import type { PastStep } from './history.ts'
import { natureOf } from './kept.ts'
import { causeOfFailure, judgeMade } from './made-steps.ts'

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
}

export function treeHasEnded(run: RunState): boolean {
  return run.ended && run.children.size === 0
}

export function reviewRetry(run: RunState, options: RetryOptions): RetryReview {
  const { id, root } = run.spec
  if (!treeHasEnded(run))
    throw new Refusal('conflict', `Run ${id}, or a run under it, has not ended; wait for it or cancel it.`)
  if (run.head.copyFailed) throw new Refusal('conflict', `Run ${id} retried a run that was erased; start a new one.`)
  const review: RetryReview = {
    ...{ unsafe: [], strays: [], children: [], kept: [], keptEvents: [], compensated: [], keptChildren: [] },
    firstCreatedAt: root.createdAt,
    restartedAt: root.restartedAt,
    spentUsd: costSoFar(run),
    unpriced: run.head.unpriced,
    maxCostUsd: run.head.maxCost,
  }
  const unused = new Set(Object.keys(options.outputs ?? {}))
  const keptNodes = new Set<string>()
  /** The steps that run again, and the containers around them. */
  const repeated = new Set<string>()
  const unborn = new Set(run.unborn)
  const noteChild = (key: string, runId: string, action: RetryAction): void => {
    const outputs = action === 'resume' ? outputsUnder(options, key) : undefined
    for (const inner of Object.keys(outputs ?? {})) unused.delete(`${key}/${inner}`)
    review.children.push({ key, runId, options: { outputs, redo: action === 'redo' } })
  }
  for (const [past, action] of retryActions(run, options)) {
    const { step, state, child } = past
    const { key, node } = step
    const succeeded = state.status === 'succeeded'
    if (step.position.members.length === 0 && !past.settled) unused.delete(key)
    const mustMatch = action === 'given' || (action === 'keep' ? succeeded : action === 'resume' && state.inDoubt)
    if (mustMatch && !keptNodes.has(node.id)) review.kept.push({ key, nature: natureOf(node) })
    if (mustMatch) keptNodes.add(node.id)
    if (action === 'keep' && succeeded && !state.undone) noteKeptEvents(run, review, past, repeated)
    if (action === 'keep' || action === 'given') continue
    for (const again of [step, ...containersAround(step)]) repeated.add(again.key)
    if ('effect' in node && node.effect === 'at_most_once' && (state.unknown || succeeded))
      review.unsafe.push({ key, succeeded })
    if (child) noteChild(key, child, action)
    const resumes = action === 'resume' && !state.made?.discarded
    const cause = causeOfFailure(run, state)
    for (const [made, kept] of judgeMade(run, state.made)) {
      const own = `${key}/${made.name}`
      const succeeded = made.status === 'succeeded'
      if (resumes && !succeeded && unused.delete(own)) continue
      if (resumes && kept && made.name !== cause) continue
      if (resumes && kept) review.handled = [...(review.handled ?? []), own]
      if (made.once && (made.unknown || succeeded)) review.unsafe.push({ key: own, succeeded })
      const born = made.lineage?.find((runId) => !unborn.has(runId))
      if (born) noteChild(own, born, resumes ? 'resume' : 'redo')
    }
  }
  for (const { key, by, unknown, inDoubt, undoFor } of run.undone) {
    unused.delete(by)
    if (!inDoubt && (undoFor === undefined || repeated.has(key)) && review.compensated.length < KEYS_LISTED)
      review.compensated.push(by)
    if (unknown && !isGiven(options, by)) review.unsafe.push({ key: by, succeeded: false })
  }
  review.strays = [...unused]
  return review
}

function noteKeptEvents(run: RunState, review: RetryReview, { step, child }: PastStep, repeated: Set<string>): void {
  const { key, node, indices } = step
  const pin = child === undefined ? undefined : run.spec.pins[node.id]
  if (child && (pin?.events.length || pin?.floats)) review.keptChildren.push({ key, runId: child })
  if (node.kind !== 'wait_event' || review.keptEvents.length === KEYS_LISTED) return
  const waitsAgain = node.accept_since && repeated.has(stepAt(run.plan.position(node.accept_since), indices).key)
  if (!waitsAgain) review.keptEvents.push(key)
}
