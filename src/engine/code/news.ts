/** What a body is told of its steps from code. */
import { parseLeaseId } from '../../wire/lease-id.ts'
import type { EndedStep, Lease, NewsRequest, StepNews } from '../../wire/steps.ts'
import { hasMadeSteps } from '../state/made-steps.ts'
import { itemsIn } from '../state/paged-list.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'
import { bytesOf, load } from '../state/values.ts'

export interface NewsLimits {
  steps: number
  bytes: number
  /** The steps whose output the reader has just sent. They are not counted. */
  sent?: ReadonlySet<string>
}

const PAGE: NewsLimits = { steps: 1_000, bytes: 2 * 1024 * 1024 }

/** Whether a step from code is waiting for nothing but its body. */
export const isReady = (attempt: LiveAttempt | undefined): attempt is LiveAttempt =>
  attempt?.status === 'pending' && attempt.notBefore === undefined && !attempt.uncounted

/** Whether a `call` would move the step on: it is ready, or it ran in the Run object for a pass that is over. */
export function awaitsCall({ attempts }: RunRecords, bodyKey: string, name: string): boolean {
  const attempt = attempts.get(`${bodyKey}/${name}`)
  const holder = attempt?.lease?.inRun && attempt.status !== 'pending' ? attempt.lease.request : undefined
  return isReady(attempt) || (holder !== undefined && holder !== attempts.get(bodyKey)?.lease?.token)
}

/** A step that begins unasked costs one round trip, but nothing can hold it back. */
export function mustAskFirst({ head, spec, plan, frames }: RunRecords, bodyKey: string): true | undefined {
  const mayRefuse =
    head.paused ||
    spec.governed ||
    spec.budgets ||
    plan.body.limits?.max_steps !== undefined ||
    frames.get(bodyKey)?.stop
  return mayRefuse ? true : undefined
}

/** For the lease of a later pass. */
export function stepsSoFar(run: RunRecords, bodyKey: string): Lease['steps'] {
  if (!hasMadeSteps(run, bodyKey)) return undefined
  const open = Array.from(run.frameIndex.liveMembers.get(bodyKey), (key) => run.step(key).node)
  return {
    total: run.made(bodyKey).length,
    open: Object.fromEntries(open.map(({ id, kind }) => [id, kind as EndedStep['kind']])),
  }
}

export function newsOf(
  run: RunRecords,
  bodyKey: string,
  { after, unleased = [] }: NewsRequest,
  limits = PAGE,
): StepNews {
  const list = run.made(bodyKey)
  const ended: EndedStep[] = []
  let { steps, bytes } = limits
  for (const { name, kind, status, stopped, output, error, inDoubt } of itemsIn(list, after)) {
    const isSent = limits.sent?.has(name) && status === 'succeeded'
    if (!isSent) bytes -= bytesOf(output) + bytesOf(error)
    // A page holds at least one step, however large.
    if (!isSent && (steps-- <= 0 || (bytes < 0 && (limits !== PAGE || ended.length > 0)))) break
    const shown = stopped && status !== 'succeeded' ? 'skipped' : status
    const value = isSent || status !== 'succeeded' ? undefined : (load(run.values, output) ?? null)
    const stored = load(run.values, error)
    const failure = stored && inDoubt ? { ...stored, in_doubt: true } : stored
    ended.push({ name, kind, status: shown, output: value, error: failure })
  }
  const ready = run.head.paused ? [] : unleased.filter((name) => awaitsCall(run, bodyKey, name))
  return {
    from: after,
    ended,
    total: list.length,
    ready: ready.length > 0 ? ready : undefined,
    ask_first: mustAskFirst(run, bodyKey),
  }
}

export const isNews = ({ from, total, ready }: StepNews): boolean => total > from || ready !== undefined

/** The attempt that holds this lease, or held it last. */
export function holderOf(run: RunRecords, leaseId: string): LiveAttempt | undefined {
  return run.ended ? undefined : run.attemptIndex.byToken.get(parseLeaseId(leaseId)?.token ?? '')
}
