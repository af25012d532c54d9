import { RenderError } from '../../common/errors.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import type { Step } from '../../definition/plan.ts'
import type { ForeachNode } from '../../definition/types.ts'
import { isSpent, type NodeBehaviour, type Transition } from '../context.ts'
import { updateFrame } from '../frames.ts'
import { itemsFingerprint, keptFor } from '../rerun/kept.ts'
import { itemsOf } from '../scope.ts'
import { hasMore, hasRoom } from '../state/frame-index.ts'
import { closeContainer, containerBehaviour, hasLiveMembers, openContainer, openMember } from './container.ts'
import { iterationResults } from './iteration-results.ts'

const DEFAULT_MAX_ITEMS = 500

// Items are opened a window at a time, so that memory and each commit stay small however long the array is.
const UNCLAIMED_WINDOW = 256
const UNDELIVERED_WINDOW = 128
/** Past this, nested `foreach` nodes each go on one item at a time. */
const MAX_FRAMES = 50_000

export const foreach: NodeBehaviour<ForeachNode> = {
  ...containerBehaviour,

  open(tx, step) {
    const { over, max_items: maxItems = DEFAULT_MAX_ITEMS } = step.node
    const items = itemsOf(tx.run, step)
    if (!Array.isArray(items)) {
      const found = items === undefined ? 'missing' : items === null ? 'null' : `of type ${typeof items}`
      throw new RenderError(`over: ${over} must be an array, but it is ${found}`)
    }
    if (items.length > maxItems)
      throw new RenderError(`over: ${over} has ${items.length} items; max_items is ${maxItems}`)
    const before = keptFor(tx.run, step.key)?.items
    if (before !== undefined && before !== itemsFingerprint(items)) {
      const top = tx.run.plan.body.steps[step.position.top]?.id
      throw new RenderError(
        `over: ${over} is not the array that the kept items came from; retry this run with from_step "${top}"`,
      )
    }
    openContainer(tx, step, items.length)
  },

  advance(tx, step, frame) {
    const isIdle = !hasLiveMembers(tx.run, step)
    if (isIdle && !hasMore(frame)) return closeContainer(tx, step)
    // One with no item under way always opens the next, so that nested ones can never wait for each other.
    if (!hasRoom(step.position, frame) || !(isIdle || mayOpenItem(tx, step))) return
    if (isSpent(tx) || tx.renderedBytes >= MAX_BATCH_BYTES) updateFrame(tx.run, step, { dueAt: tx.now + 1 })
    else openMember(tx, step)
  },

  expose(run, step, state) {
    const { outputs, errors } = iterationResults(run, step, state)
    return { outputs, errors, output: outputs }
  },
}

/** Items that wait for an event, a time, a retry, a rate or a later step's worker take up none of the window. */
export function mayOpenItem({ run, undelivered, effects }: Transition, { node }: Step): boolean {
  // Half of the deliveries must be done first, so that children and waits begin in bursts that share commits.
  if (undelivered >= UNDELIVERED_WINDOW / 2 || undelivered + effects.length >= UNDELIVERED_WINDOW) return false
  return (run.attemptIndex.unclaimed.get(node.id) ?? 0) < UNCLAIMED_WINDOW && run.frames.size < MAX_FRAMES
}
