import type { TaskNode } from '../../definition/types.ts'
import { dropAttempt, makeCodeAttempt, makeFirstAttempt } from '../attempts/attempts.ts'
import { awaitLapsedResult } from '../attempts/lapsed-leases.ts'
import { endMadeSteps, wakeBody } from '../code/bodies.ts'
import type { NodeBehaviour, RunState } from '../context.ts'
import { concludeStep } from '../frames.ts'
import { keptFor } from '../rerun/kept.ts'
import { takeOverMade } from '../rerun/made-steps.ts'
import { mayHaveBegun } from '../state/attempt-rules.ts'
import { archiveMade } from '../state/made-steps.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'

/** Also asked when an attempt of a stopped step goes back on offer. */
const stop: NodeBehaviour<TaskNode>['stop'] = (tx, step, frame) => {
  if (!frame.stop) return
  const attempt = tx.run.attempts.get(step.key)
  // A step has no attempt if making one would have passed `max_steps`.
  if (!attempt) return concludeStep(tx, step, { status: 'skipped', made: endMadeSteps(tx, step) })
  // A step that may be about to succeed, and could then be undone, is allowed to say so.
  const mayNeedUndoing =
    frame.stop === 'cancel' &&
    step.node.compensate &&
    mayHaveBegun(tx.run.plan, attempt) &&
    !isWaiting(tx.run, step.key)
  const mayFinish = frame.stop === 'drain' || mayNeedUndoing
  const goesOn = mayFinish && (attempt.status !== 'pending' || (step.node.compensate && awaitLapsedResult(tx, attempt)))
  if (!goesOn) dropAttempt(tx, attempt)
}

/** Whether the body has a sleep, a wait or a child open. */
function isWaiting({ frameIndex, attempts }: RunState, key: string): boolean {
  return [...frameIndex.liveMembers.get(key)].some((member) => !attempts.get(member))
}

/** `task` and `agent`. Their attempts and leases are in `../attempts`. */
export const task: NodeBehaviour<TaskNode> = {
  open(tx, step) {
    if (step.position.fromCode) return makeCodeAttempt(tx, step.key, step.node as LiveAttempt['code'])
    const { origin, checkpoint, inDoubt } = keptFor(tx.run, step.key) ?? {}
    makeFirstAttempt(tx, step, { origin, checkpoint, inDoubt })
    takeOverMade(tx, step)
  },
  memberEnded(tx, body, member, state) {
    archiveMade(tx.run, member, state)
    wakeBody(tx, body.key)
  },
  advance: stop,
  stop,
}
