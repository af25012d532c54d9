/** Moves a run as far as it can go. Commands only record what happened; all that follows from it is decided here. */
import { expected } from '../common/invariant.ts'
import { ROOT, type Step, stepAt } from '../definition/plan.ts'
import { owesCharge } from './budgets.ts'
import { behaviourOf, isSpent, requestEnd, revisit, type Transition } from './context.ts'
import { advanceEnding, stopLiveWork } from './ending/ending.ts'
import { advanceUndo } from './ending/undo.ts'
import { openStep, stopStep, updateFrame } from './frames.ts'
import { mayOpenItem } from './nodes/foreach.ts'
import { isLive } from './state/frame-index.ts'
import type { Ending } from './state/types/run.ts'
import type { Frame } from './state/types/steps.ts'

export function advance(tx: Transition): void {
  const { run } = tx
  // A retry of this run would need all that it inherits, so even a cancel waits for the copy.
  if (run.head.phase === 'copying') return
  while (!run.ended) {
    advanceRoot(tx)
    // Oldest first, and each as deep as it goes before the next, so that steps begin in the order written.
    for (const first of tx.revisits.splice(0)) {
      const stack = [first]
      for (let step = stack.pop(); step; step = stack.pop()) {
        advanceStep(tx, step)
        stopLiveWork(tx)
        for (const next of tx.revisits.splice(0)) stack.push(next)
      }
    }
    advanceRoot(tx)
    if (tx.revisits.length === 0 && !resumeForeach(tx) && !advanceEnding(tx)) return
  }
}

function advanceRoot(tx: Transition): void {
  const { head, frames, plan } = tx.run
  const root = stepAt(plan.root)
  if (!head.ending && !head.draining && head.phase === 'walking' && !frames.get(ROOT)) openStep(tx, root)
  if (head.draining) stopStep(tx, root, 'drain')
  const frame = frames.get(ROOT)
  const awaitsBudget = frame?.status === 'succeeded' && owesCharge(tx.run)
  if (!head.ending && !awaitsBudget && (frame ? !isLive(frame) : head.draining)) requestEnd(tx, endingOf(tx, frame))
  stopLiveWork(tx)
}

function endingOf(tx: Transition, root: Frame | undefined): Ending {
  if (root?.status === 'succeeded') return { status: 'succeeded' }
  if (root?.status !== 'failed') return { status: 'cancelled', code: 'cancelled' }
  const error = tx.run.values.get(expected(root.error, 'the error of a failed run'))
  const code = root.cause?.timedOut
    ? 'wait_timed_out'
    : error.class === 'invalid_input'
      ? 'invalid_input'
      : 'step_failed'
  return { status: 'failed', code, error: error.message, failedStep: root.cause?.key }
}

function advanceStep(tx: Transition, step: Step): void {
  let frame = tx.run.frames.get(step.key)
  if (!isLive(frame)) return
  if (frame.progress && (frame.dueAt ?? Infinity) <= tx.now) frame = updateFrame(tx.run, step, { dueAt: undefined })
  if (frame.undoing) advanceUndo(tx, step)
  else behaviourOf(tx.run, step).advance?.(tx, step, frame)
}

/** Workers and deliveries make room for more items without any frame changing. True if some `foreach` can use it. */
function resumeForeach(tx: Transition): boolean {
  for (const [key] of tx.run.frameIndex.withRoom.values()) {
    const step = tx.run.plan.step(expected(key, 'a foreach with room'))
    if (!mayOpenItem(tx, step)) continue
    if (!isSpent(tx)) revisit(tx, step)
    else updateFrame(tx.run, step, { dueAt: tx.now + 1 })
    return !isSpent(tx)
  }
  return false
}
