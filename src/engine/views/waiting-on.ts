import { timestamp } from '../../common/time.ts'
import type { WaitingOn } from '../../wire/runs.ts'
import { DEFAULT_POOL } from '../../wire/steps.ts'
import { currentWait } from '../constructs/wait.ts'
import { offerableGroups } from '../leases.ts'
import { eventsOf } from '../plan.ts'
import type { RunState } from '../state/run-state.ts'

export function waitingOn(run: RunState): WaitingOn | undefined {
  if (run.ended) return undefined
  if (run.head.paused) return { reason: 'paused', message: 'Paused: no step is handed out until the run is resumed.' }
  if (run.index.held > 0) return undefined
  if (run.head.phase === 'copying')
    return { reason: 'copy', message: 'Taking over the results of the run that it retries.' }
  if (run.head.phase === 'queued') {
    const max = run.plan.body.limits?.concurrency?.max
    return { reason: 'concurrency', message: `Waiting for its turn: the concurrency limit is ${max}.` }
  }
  return waitingOnAttempt(run) ?? waitingOnChild(run) ?? waitingOnTime(run)
}

function waitingOnAttempt(run: RunState): WaitingOn | undefined {
  const [offered] = offerableGroups(run)
  const [group = offered] = offered ? [] : run.index.groups.values()
  const [step_key] = group?.keys ?? []
  if (offered) {
    const { pool } = offered
    const worker = pool === DEFAULT_POOL ? 'a worker' : `a worker of the pool ${pool}`
    const refused = run.refusals.size > 0 ? ' A worker that took a step of this run did not have it.' : ''
    const { definitionId, version } = run.spec
    const message = `Waiting for ${worker} to take ${step_key}. It needs code that serves version ${version} of ${definitionId}.${refused}`
    return { reason: 'worker', message, step_key, pool, version }
  }
  if (group?.rateKey !== undefined) {
    const until = timestamp(run.holds.get(group.rateKey) ?? 0)
    return {
      reason: 'rate',
      message: `${step_key} is held back by its rate limit.`,
      step_key,
      key: group.rateKey,
      until,
    }
  }
  let next: { key: string; attempt: number; at: number } | undefined
  for (const { place, attempt, notBefore: at } of run.attempts.values()) {
    if (at !== undefined && at < (next?.at ?? Infinity)) next = { key: place.key, attempt, at }
  }
  if (!next) return undefined
  const until = timestamp(next.at)
  return { reason: 'retry', message: `${next.key} failed and is tried again at ${until}.`, step_key: next.key, until }
}

function waitingOnChild({ children }: RunState): WaitingOn | undefined {
  const [child] = children.values()
  if (!child) return undefined
  const message = `Waiting for ${children.size === 1 ? `the child run of ${child.place.key}` : `${children.size} child runs`}.`
  return { reason: 'child', message, step_key: child.place.key, run_id: child.runId }
}

function waitingOnTime(run: RunState): WaitingOn | undefined {
  const node = run.plan.body.steps[run.head.index]
  const dueAt = run.current?.dueAt
  if (!node || dueAt === undefined || node.kind === 'foreach') return undefined
  const timed = { step_key: node.id, until: timestamp(dueAt) }
  const waiting = currentWait(run)
  if (waiting) {
    const { key } = waiting.wait
    const message = `Waiting for the event ${eventsOf(waiting.node).join(' or ')} with the key ${key}, until ${timed.until}.`
    return { reason: 'event', message, event: waiting.node.event, key, ...timed }
  }
  if (node.kind === 'loop')
    return { reason: 'interval', message: `The next round of ${node.id} is at ${timed.until}.`, ...timed }
  return { reason: 'sleep', message: `Sleeping until ${timed.until}.`, ...timed }
}
