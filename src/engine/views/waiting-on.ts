import { timestamp } from '../../common/time.ts'
import { ROOT } from '../../definition/plan.ts'
import type { WaitingOn } from '../../wire/runs.ts'
import { DEFAULT_POOL } from '../../wire/steps.ts'
import { owesCharge } from '../budgets.ts'
import { behaviourOf, type RunState } from '../context.ts'
import { isAwaited } from '../nodes/subworkflow.ts'
import { frameOf } from '../state/lookup.ts'

export function waitingOn(run: RunState): WaitingOn | undefined {
  const { paused, phase } = run.head
  if (run.ended) return undefined
  if (paused) return { reason: 'paused', message: 'Paused: no step is handed out until the run is resumed.' }
  if (run.attemptIndex.held > 0) return undefined
  if (phase === 'debouncing') return waitingOnQuiet(run)
  if (!run.head.ending && owesCharge(run) && run.frames.get(ROOT)?.status === 'succeeded')
    return { reason: 'budget', message: 'Its steps are done, and their cost is being charged to its budget.' }
  if (phase === 'copying') return { reason: 'copy', message: 'Taking over the results of the run that it retries.' }
  if (phase === 'queued')
    return { reason: 'concurrency', message: `Waiting for its turn: the concurrency limit is ${run.spec.slots?.max}.` }
  return waitingOnWorker(run) ?? waitingOnRate(run) ?? waitingOnRetry(run) ?? waitingOnChild(run) ?? waitingOnFrame(run)
}

function waitingOnQuiet({ head }: RunState): WaitingOn {
  const { starts = 1, until: at = 0 } = head.debounce ?? {}
  const until = timestamp(at)
  const taken = starts === 1 ? '1 start' : `${starts} starts`
  return {
    reason: 'debounce',
    message: `Debounced: it has taken ${taken}, and begins at ${until} unless another puts that off.`,
    until,
  }
}

function waitingOnWorker({ attemptIndex, refusals, spec }: RunState): WaitingOn | undefined {
  const [[group] = []] = attemptIndex.offerable.values()
  if (!group) return undefined
  const { pool } = group
  const [step_key] = group.keys
  const worker = pool === DEFAULT_POOL ? 'a worker' : `a worker of the pool ${pool}`
  const refused = refusals.size > 0 ? ' A worker that took a step of this run did not have it.' : ''
  const message = `Waiting for ${worker} to take ${step_key}. It needs code that serves version ${spec.version} of ${spec.definitionId}.${refused}`
  return { reason: 'worker', message, step_key, pool, version: spec.version }
}

function waitingOnRate({ attemptIndex, holds }: RunState): WaitingOn | undefined {
  const [[group] = []] = attemptIndex.byRateKey.values()
  if (group?.rateKey === undefined) return undefined
  const [step_key] = group.keys
  const until = timestamp(holds.get(group.rateKey) ?? 0)
  return { reason: 'rate', message: `${step_key} is held back by its rate limit.`, step_key, key: group.rateKey, until }
}

function waitingOnRetry({ attempts }: RunState): WaitingOn | undefined {
  let next: { key: string; at: number } | undefined
  for (const { key, notBefore: at } of attempts.values())
    if (at !== undefined && at < (next?.at ?? Infinity)) next = { key, at }
  if (!next) return undefined
  const until = timestamp(next.at)
  return { reason: 'retry', message: `${next.key} failed and is tried again at ${until}.`, step_key: next.key, until }
}

function waitingOnChild(run: RunState): WaitingOn | undefined {
  const children = [...run.children.values()].filter(
    (child) => run.head.phase === 'compensating' || isAwaited(run, child),
  )
  const [child] = children
  if (!child) return undefined
  const message = `Waiting for ${children.length === 1 ? `the child run of ${child.key}` : `${children.length} child runs`}.`
  return { reason: 'child', message, step_key: child.key, run_id: child.runId }
}

/** What a body awaits says more than a wait beside it, which is often there only to stop it. */
function leadingWaits({ frameIndex, frames }: RunState): Iterable<string> {
  let first: Iterable<string> | undefined
  for (const keys of frameIndex.waits.values()) {
    const [key = ''] = keys
    if (frames.get(key)?.code) return keys
    first ??= keys
  }
  return first ?? []
}

/** An event is what somebody can act on, so a wait comes before a sleep. */
function waitingOnFrame(run: RunState): WaitingOn | undefined {
  for (const keys of [leadingWaits(run), run.frameIndex.timed]) {
    for (const key of keys) {
      const step = run.step(key)
      const frame = frameOf(run, step)
      const reason = behaviourOf(run, step).waitingOn?.(step, frame, timestamp(frame.dueAt ?? 0))
      if (reason) return reason
    }
  }
  return undefined
}
