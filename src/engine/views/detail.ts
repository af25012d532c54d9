import { timestamp } from '../../common/time.ts'
import type { StepProgress, Timer, Wait } from '../../wire/runs.ts'
import { currentWait } from '../constructs/wait.ts'
import { runDeadline } from '../deadlines.ts'
import { eventsOf } from '../plan.ts'
import { timeoutOf } from '../state/attempt-index.ts'
import type { RunState } from '../state/run-state.ts'
import { briefError, optionalTime } from './run.ts'

const TIMERS_SHOWN = 1_000

export function viewTimers(run: RunState): Timer[] {
  const timers: Timer[] = []
  const add = (kind: Timer['kind'], dueAt: number | undefined, step_key?: string): void => {
    const due_at = optionalTime(dueAt)
    if (due_at) timers.push({ run_id: run.spec.id, step_key, kind, due_at })
  }
  const node = run.plan.body.steps[run.head.index]
  if (!run.head.ending) {
    add('run_timeout', runDeadline(run))
    const kind = node?.kind === 'wait_event' ? 'wait_timeout' : node?.kind === 'loop' ? 'interval' : 'sleep'
    if (node?.kind !== 'foreach') add(kind, run.current?.dueAt, node?.id)
  }
  for (const attempt of run.attempts.values()) {
    if (timers.length >= TIMERS_SHOWN) break
    if (attempt.status === 'pending') add('retry', attempt.notBefore, attempt.place.key)
    else add('step_timeout', timeoutOf(run.plan, attempt), attempt.place.key)
  }
  return timers
}

export function viewWaits(run: RunState): Wait[] {
  const waiting = currentWait(run)
  if (!waiting) return []
  const { node, step, wait } = waiting
  const expires_at = timestamp(step.dueAt ?? 0)
  return eventsOf(node).map((event) => ({ run_id: run.spec.id, step_key: node.id, event, key: wait.key, expires_at }))
}

export function viewSteps(run: RunState): StepProgress[] {
  return run.plan.body.steps.flatMap((node): StepProgress[] => {
    const step = run.steps.get(node.id)
    if (!step) return []
    const { status, startedAt, endedAt, members } = step
    const progress: StepProgress = {
      id: node.id,
      status,
      started_at: timestamp(startedAt),
      ended_at: optionalTime(endedAt),
      error: briefError(run, step.error),
      members: members && { total: members.total, ended: members.ended, failed: members.failed },
      exhausted: step.exhausted,
    }
    if (node.kind !== 'parallel' || !members) return [progress]
    const ended = new Map([...run.members(node.id)].map((member) => [member.index, member]))
    const branches = node.branches.slice(0, members.opened).map(({ id }, index): StepProgress => {
      const branch = ended.get(index)
      return { id, status: branch?.status ?? 'running', error: briefError(run, branch?.error) }
    })
    return [progress, ...branches]
  })
}
