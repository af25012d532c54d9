/** What may change about the attempts, children and `foreach` nodes that are under way. */
import { RenderError } from '../../common/errors.ts'
import { expected } from '../../common/invariant.ts'
import { jsonEqual } from '../../common/json.ts'
import type { Step } from '../../definition/plan.ts'
import type { Compensation, ForeachNode, TaskNode } from '../../definition/types.ts'
import { renderTerms } from '../attempts/attempts.ts'
import { isAwaited } from '../nodes/subworkflow.ts'
import { itemsFingerprint } from '../rerun/kept.ts'
import { inputAt, itemsOf } from '../scope.ts'
import { poolOf } from '../state/attempt-rules.ts'
import { hasMadeSteps } from '../state/made-steps.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'
import { changedFields, type Move } from './move.ts'

/** These are read afresh whenever they are needed, or are judged below. Any other may be held for the attempt elsewhere. */
const MAY_CHANGE = [
  ...['id', 'kind', 'description', 'when', 'when_unknown', 'on_error', 'end_when', 'compensate', 'retry', 'rate'],
  ...['accepts_older_input', 'prior', 'approval_links', 'input', 'pool', 'priority', 'effect', 'step_timeout_ms'],
  'concurrency',
]

export function moveOpenWork(move: Move): void {
  const { from } = move
  const judge = (key: string, check: (old: Step, next: Step) => void): void => {
    const old = from.plan.step(key)
    try {
      check(old, expected(move.counterpart(old), `the place of ${key}`))
    } catch (error) {
      if (!(error instanceof RenderError)) throw error
      move.refuseStep(old, `is under way, and would fail (${error.message})`)
    }
  }
  for (const attempt of from.attempts.values())
    if (!attempt.code) judge(attempt.key, (old, next) => moveAttempt(move, attempt, old as Work, next as Work))
  for (const child of from.children.values())
    if (isAwaited(from, child) && child.version === undefined)
      judge(child.key, (old, next) => checkInput(move, old, next))
  for (const [key, { status, progress }] of from.frames.entries())
    if (status === 'running' && progress) judge(key, (old, next) => checkItems(move, old, next))
}

type Work = Step<TaskNode | Compensation>

function moveAttempt(move: Move, attempt: LiveAttempt, old: Work, next: Work): void {
  const { from, to } = move
  const refuse = (field: string): void => move.refuseStep(old, `is under way, so its ${field} cannot change`)
  changedFields(old.node, next.node, MAY_CHANGE).forEach(refuse)
  const terms = renderTerms(to, next)
  const moved = { ...expected(to.attempts.get(next.key), 'the attempt'), ...terms }
  to.attempts.set(next.key, moved)
  const { slot, concurrency } = attempt
  const isSameKey = moved.concurrency?.key === concurrency?.key
  if (attempt.status !== 'pending' && !isSameKey)
    move.refuseStep(old, 'is with a worker, so its concurrency key cannot change')
  else if (slot && concurrency && (!isSameKey || (slot.state !== 'held' && !asksAlike(attempt, moved)))) {
    to.returnedSlots.set(String(slot.request), concurrency.key)
    to.attempts.set(next.key, { ...moved, slot: undefined })
  }
  const hasBegun = attempt.lease || attempt.inDoubt || attempt.checkpoint || hasMadeSteps(from, old.key)
  if (!hasBegun) return void inputAt(to, next)
  checkInput(move, old, next)
  if (poolOf(moved) !== poolOf(attempt)) refuse('pool')
  if ((old.node.effect === 'at_most_once') !== (next.node.effect === 'at_most_once')) refuse('effect')
  if (attempt.status !== 'pending' && (next.node.step_timeout_ms ?? Infinity) < (old.node.step_timeout_ms ?? Infinity))
    move.refuseStep(old, 'is with a worker, so its step_timeout_ms cannot be shortened')
}

const asksAlike = (a: LiveAttempt, b: LiveAttempt): boolean =>
  a.priority === b.priority && a.concurrency?.max === b.concurrency?.max

/** Its body may run again under the same idempotency key, and must then be asked for the same thing. */
function checkInput(move: Move, old: Step, next: Step): void {
  if (!jsonEqual(inputAt(move.from, old), inputAt(move.to, next)))
    move.refuseStep(old, 'has begun, and would get another input')
}

function checkItems(move: Move, old: Step, next: Step): void {
  if (old.node.kind !== 'foreach') return
  const [before, after] = [itemsOf(move.from, old as Step<ForeachNode>), itemsOf(move.to, next as Step<ForeachNode>)]
  if (before === after) return
  if (!Array.isArray(before) || !Array.isArray(after) || itemsFingerprint(before) !== itemsFingerprint(after))
    move.refuseStep(old, 'is under way, and would go over another array')
}
