import { clip } from '../../common/json.ts'
import { redactText } from '../../common/redact-text.ts'
import { timestamp } from '../../common/time.ts'
import { ROOT } from '../../definition/plan.ts'
import type { WaitingOn } from '../../wire/runs.ts'
import { DEFAULT_POOL } from '../../wire/steps.ts'
import { owesCharge } from '../budgets.ts'
import { behaviourOf, type RunState } from '../context.ts'
import { isQueued } from '../run-slot.ts'
import { frameOf } from '../state/lookup.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'
import { load } from '../state/values.ts'

const QUOTED_ERROR_CHARS = 300
const POOLS_NAMED = 5

export function waitingOn(run: RunState): WaitingOn | undefined {
  const { paused, phase } = run.head
  if (run.ended) return undefined
  if (paused) return waitingOnResume(run)
  if (run.attemptIndex.held > 0) return undefined
  if (phase === 'debouncing') return waitingOnQuiet(run)
  if (!run.head.ending && owesCharge(run) && run.frames.get(ROOT)?.status === 'succeeded')
    return { reason: 'budget', message: 'Its steps are done, and their cost is being charged to its budget.' }
  if (phase === 'copying') return { reason: 'copy', message: 'Taking over the results of the run that it retries.' }
  if (isQueued(run)) {
    const { max, key } = run.spec.slots ?? {}
    return { reason: 'concurrency', message: `Waiting for its turn: the concurrency limit is ${max}.`, key }
  }
  for (const reason of REASONS_OF_STEPS) {
    const found = reason(run)
    if (found) return found
  }
  return undefined
}

/** What holds up one step while others may go on, the most pressing first. */
const REASONS_OF_STEPS = [waitingOnWorker, waitingOnRate, waitingOnSlot, waitingOnRetry, waitingOnChild, waitingOnFrame]

/** What `waitingOn` leaves unsaid: one step for each other reason, and for each pool that lacks a worker. */
export function alsoWaitingOn(run: RunState): WaitingOn[] {
  if (run.ended || run.head.paused) return []
  const first = waitingOn(run)
  const others = REASONS_OF_STEPS.flatMap((reason) =>
    reason === waitingOnWorker ? unclaimed(run) : (reason(run) ?? []),
  )
  return others.filter(({ reason, pool }) => reason !== first?.reason || pool !== first.pool)
}

function waitingOnResume({ head, spec }: RunState): WaitingOn {
  if (!head.pausedByParent)
    return { reason: 'paused', message: 'Paused: no step is handed out until the run is resumed.' }
  return { reason: 'paused', message: 'Paused with its parent, until that is resumed.', run_id: spec.parent?.runId }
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

export function waitingOnWorker(run: RunState): WaitingOn | undefined {
  const [[group] = []] = run.attemptIndex.offerable.values()
  const [key] = group?.keys ?? []
  return group && needsWorker(run, group.pool, key)
}

/** Items that queue behind others at the same node do not lack a worker. */
function unclaimed(run: RunState): WaitingOn[] {
  const served = new Set<string | undefined>()
  for (const { node, status } of run.attempts.values()) if (status !== 'pending') served.add(node)
  const byPool = new Map<string, WaitingOn>()
  for (const groups of run.attemptIndex.offerable.values()) {
    for (const { pool, keys } of groups) {
      const key = [...keys].find((each) => !served.has(run.attempts.get(each)?.node))
      if (key !== undefined && !byPool.has(pool)) byPool.set(pool, needsWorker(run, pool, key))
    }
  }
  return [...byPool.values()].slice(0, POOLS_NAMED)
}

function needsWorker({ refusals, spec }: RunState, pool: string, step_key: string | undefined): WaitingOn {
  const worker = pool === DEFAULT_POOL ? 'a worker' : `a worker of the pool ${pool}`
  const refused = refusals.size > 0 ? ' A worker that took a step of this run did not have it.' : ''
  const message = `Waiting for ${worker} to take ${step_key}. It needs code that serves version ${spec.version} of ${spec.definitionId}.${refused}`
  return { reason: 'worker', message, step_key, pool, version: spec.version }
}

function waitingOnRate({ attemptIndex, slotIndex, holds }: RunState): WaitingOn | undefined {
  for (const [key, at] of holds.entries()) {
    const [group] = attemptIndex.byRateKey.get(key)
    const [step_key] = group?.keys ?? slotIndex.unaskedByRateKey.get(key)
    if (step_key === undefined) continue
    return {
      reason: 'rate',
      message: `${step_key} is held back by its rate limit.`,
      step_key,
      key,
      until: timestamp(at),
    }
  }
  return undefined
}

function waitingOnSlot({ slotIndex, attempts }: RunState): WaitingOn | undefined {
  const [step_key = ''] = slotIndex.waiting
  const limit = attempts.get(step_key)?.concurrency
  if (!limit) return undefined
  const message = `${step_key} is waiting for its turn: the concurrency limit is ${limit.max}.`
  return { reason: 'concurrency', message, step_key, key: limit.key }
}

function waitingOnRetry({ attempts, values }: RunState): WaitingOn | undefined {
  let next: LiveAttempt | undefined
  for (const attempt of attempts.values())
    if ((attempt.notBefore ?? Infinity) < (next?.notBefore ?? Infinity)) next = attempt
  if (next?.notBefore === undefined) return undefined
  const until = timestamp(next.notBefore)
  const error = load(values, next.lastError)
  // The message also goes into lists. The attempt has the error as it was.
  const why = error ? ` Last error: ${clip(redactText(error.message), QUOTED_ERROR_CHARS)}` : ''
  return {
    reason: 'retry',
    message: `${next.key} failed and is tried again at ${until}.${why}`,
    step_key: next.key,
    until,
  }
}

function waitingOnChild(run: RunState): WaitingOn | undefined {
  const children = run.awaitedChildren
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
