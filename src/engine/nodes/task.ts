import type { TaskNode } from '../../definition/types.ts'
import { dropAttempt, makeFirstAttempt } from '../attempts/attempts.ts'
import type { NodeBehaviour } from '../context.ts'
import { concludeStep } from '../frames.ts'
import { keptFor } from '../rerun/kept.ts'
import { mayHaveBegun } from '../state/attempt-rules.ts'

/** Also asked when an attempt of a stopped step goes back on offer. */
const stop: NodeBehaviour<TaskNode>['stop'] = (tx, step, frame) => {
  if (!frame.stop) return
  const attempt = tx.run.attempts.get(step.key)
  // A step has no attempt if making one would have passed `max_steps`.
  if (!attempt) return concludeStep(tx, step, { status: 'skipped' })
  // A step that may be about to succeed, and could then be undone, is allowed to say so.
  const mayNeedUndoing = frame.stop === 'cancel' && step.node.compensate && mayHaveBegun(tx.run.plan, attempt)
  if (attempt.status === 'pending' || !(frame.stop === 'drain' || mayNeedUndoing)) dropAttempt(tx, attempt)
}

/** `task` and `agent`. Their attempts and leases are in `../attempts`. */
export const task: NodeBehaviour<TaskNode> = {
  open(tx, step) {
    const { origin, checkpoint, inDoubt } = keptFor(tx.run, step.key) ?? {}
    makeFirstAttempt(tx, step, { origin, checkpoint, inDoubt })
  },
  advance: stop,
  stop,
}
