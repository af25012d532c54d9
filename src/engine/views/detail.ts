import { timestamp } from '../../common/time.ts'
import { stepAt } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { StepProgress, Timer, Wait } from '../../wire/runs.ts'
import { behaviourOf, type RunState } from '../context.ts'
import { branchOf, countMembers, shownStartOf } from '../nodes/container.ts'
import { openWaitAt } from '../nodes/wait.ts'
import { timeoutOf } from '../state/attempt-rules.ts'
import { frameOf } from '../state/lookup.ts'
import { runDeadline } from '../time.ts'
import { briefError, optionalTime } from './run.ts'

const SHOWN = 1_000

export function viewTimers(run: RunState): Timer[] {
  const timers: Timer[] = []
  const add = (kind: Timer['kind'] | undefined, dueAt: number | undefined, step_key?: string): void => {
    const due_at = optionalTime(dueAt)
    if (kind && due_at) timers.push({ run_id: run.spec.id, step_key, kind, due_at })
  }
  if (!run.head.ending) add('run_timeout', runDeadline(run))
  for (const key of run.frameIndex.timed) {
    if (timers.length >= SHOWN) break
    add(behaviourOf(run, run.step(key)).timer, frameOf(run, { key }).dueAt, key)
  }
  for (const attempt of run.attempts.values()) {
    if (timers.length >= SHOWN) break
    if (attempt.status === 'pending') add('retry', attempt.notBefore, attempt.key)
    else add('step_timeout', timeoutOf(run.plan, attempt), attempt.key)
  }
  return timers
}

export function viewWaits(run: RunState): Wait[] {
  const waits: Wait[] = []
  for (const step_key of run.frameIndex.timed) {
    if (waits.length >= SHOWN) break
    const { wait, dueAt = 0 } = frameOf(run, { key: step_key })
    const step = openWaitAt(run, step_key)
    if (!wait || !step) continue
    for (const event of eventsOf(step.node))
      waits.push({ run_id: run.spec.id, step_key, event, key: wait.key || undefined, expires_at: timestamp(dueAt) })
  }
  return waits
}

/** The nodes that the run has reached, outside every item and round. */
export function viewSteps(run: RunState): StepProgress[] {
  return run.plan.positions().flatMap((position): StepProgress[] => {
    const frame = position.iterations.length === 0 ? run.frames.get(position.pattern) : undefined
    if (!frame) return []
    const { status, endedAt, progress, exhausted, stopped } = frame
    return [
      {
        id: position.node.id,
        step_key: position.pattern,
        status,
        started_at: optionalTime(shownStartOf(frame)),
        ended_at: optionalTime(endedAt),
        error: briefError(run, frame.error),
        members: progress && countMembers(progress),
        branch: branchOf(stepAt(position), frame),
        exhausted,
        stopped,
      },
    ]
  })
}
