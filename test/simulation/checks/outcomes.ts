import { jsonEqual } from '../../../src/common/json.ts'
import type { Json } from '../../../src/common/json-types.ts'
import { isWork } from '../../../src/definition/plan.ts'
import { renderNumber } from '../../../src/definition/rendered-fields.ts'
import type { Attempt } from '../../../src/wire/runs.ts'
import { endedWithBody } from '../code-steps.ts'
import { type History, ms, type RunRecord, treeOf, trueMs } from '../history.ts'
import { fieldsOf } from '../oracle/leaves.ts'
import { readingOf } from '../oracle/reading.ts'
import { ensure } from '../violation.ts'
import { overlaps, type Span } from './spans.ts'

/** Each run ended as its definition says, or was stopped by something that really happened. */
export function checkOutcome(history: History, record: RunRecord): void {
  const { run, plan, attempts } = record
  ensure(run.status !== 'running', 'every run ends', run)
  const { scopes, reached, verdict, cutShort } = readingOf(record)
  for (const attempt of attempts.filter(({ status }) => status !== 'skipped')) {
    const step = plan.step(attempt.step_key)
    if (step.position.fromCode) continue
    ensure(reached.has(step.key) || step.position.isCompensation, 'only steps that the definition reaches run', attempt)
    if (attempt.kept || !isWork(step.position) || attempt.error?.class === 'invalid_input') continue
    const expected = scopes.inputOf(step)
    ensure(jsonEqual(attempt.input, expected), 'a step gets the input that its template gives', { attempt, expected })
  }
  checkChildren(history, record)
  if (wasStopped(history, record)) return
  if (cutShort.steps) {
    // A parent that is failing asks its children to give up what no worker holds. What is held may still decide their end.
    ensure(isUnwanted(history, record), 'no step is cut short without a reason', run)
  }
  const agrees =
    run.status === verdict?.result.status &&
    run.failed_step === verdict.cause &&
    jsonEqual(run.output ?? null, verdict.result.output ?? null)
  ensure(agrees, 'a run ends as a reading of its definition does', { run, verdict })
}

/** Whether the run's parent had a reason to stop it. */
function isUnwanted({ records }: History, { run }: RunRecord): boolean {
  const parent = records.get(run.parent_run_id ?? '')
  if (!parent) return false
  return (
    parent.run.status !== 'succeeded' ||
    endedWithBody(parent, run.parent_step_key ?? '') ||
    readingOf(parent).ends.get(run.parent_step_key ?? '')?.interruption !== undefined
  )
}

function checkChildren(history: History, record: RunRecord): void {
  const { scopes, ends } = readingOf(record)
  const children = [...history.records.values()].filter(({ run }) => run.parent_run_id === record.run.run_id)
  const keys = children.map(({ run }) => run.parent_step_key)
  ensure(new Set(keys).size === keys.length, 'a step starts one child', keys)
  for (const { run } of children) {
    const step = record.plan.step(run.parent_step_key ?? '')
    const expected = { input: scopes.inputOf(step), definition: fieldsOf(scopes, step).definition }
    const isIt = jsonEqual(run.input, expected.input) && run.definition_id === expected.definition
    ensure(isIt, 'a child gets the definition and input that its templates give', { run, expected })
  }
  for (const attempt of record.attempts.filter(({ child_run_id, kept }) => child_run_id && !kept)) {
    const child = children.find(({ run }) => run.parent_step_key === attempt.step_key)?.run
    const wasStopped =
      record.run.status !== 'succeeded' ||
      endedWithBody(record, attempt.step_key) ||
      ends.get(attempt.step_key)?.interruption
    const faithful =
      attempt.status === 'succeeded'
        ? child?.status === 'succeeded' && jsonEqual(child.output ?? null, attempt.output ?? null)
        : (child && child.status !== 'succeeded') || wasStopped
    ensure(faithful, "a child's end is its step's end", { attempt, child })
  }
}

/** A retry may name another than the definition's. */
export function maxCostOf(history: History, { run, plan }: RunRecord): number | undefined {
  const named = history.ledger.retries.find(({ of }) => of === run.retry_of)?.request.max_cost_usd
  const before = history.records.get(run.retry_of ?? '')
  if (before && run.depth === 0) return named ?? maxCostOf(history, before)
  const declared = plan.body.limits?.max_cost_usd
  return (declared && renderNumber('limits.max_cost_usd', declared, () => ({ input: run.input ?? null }))) || undefined
}

function wasStopped(history: History, record: RunRecord): boolean {
  const { run } = record
  const { body } = record.plan
  const tree = treeOf(history, record)
  const limits = body.limits ?? {}
  switch (run.error_code) {
    case 'cancelled': {
      const asked = history.ledger.cancels.some(({ runId }) => runId === run.run_id)
      const withdrawn = history.ledger.messages.some(
        (message) =>
          body.cancel_on?.some(({ event }) => event === message.event) &&
          message.key === keyOf(record) &&
          message.sentMs <= ms(run.ended_at) &&
          (message.acknowledged?.atMs ?? Number.POSITIVE_INFINITY) >= ms(run.created_at),
      )
      ensure(asked || withdrawn || isUnwanted(history, record), 'no run is cancelled unasked', run)
      return true
    }
    case 'run_timeout_ms':
      ensure(ms(run.ended_at) - ms(run.created_at) >= Number(limits.run_timeout_ms), 'no timer fires early', run)
      return true
    case 'max_steps':
      ensure(workIn(tree).length >= Number(limits.max_steps), 'max_steps stops a run only once it is used up', run)
      return true
    case 'deadlock':
      ensure(wasDeadlocked(history, record), 'only a run that can never get a slot ends as deadlocked', run)
      return true
    // `checkBudgets` sees that it was spent.
    case 'budget':
      return true
    case 'max_cost_usd':
      ensure(
        reportedCost(history, tree) + (run.earlier_cost_usd ?? 0) >= Number(maxCostOf(history, record)),
        'max_cost_usd stops only a run that met it',
        run,
      )
      return true
    default:
      return false
  }
}

/** It never began, and as many runs as have slots were waiting for a child that had not begun either. */
function wasDeadlocked({ records }: History, record: RunRecord): boolean {
  const limit = record.plan.body.limits?.concurrency
  const firstStepMs = (one: RunRecord): number =>
    Math.min(
      ...one.attempts.flatMap(({ kept, step_key, created_at }) =>
        kept || one.plan.step(step_key).position.onFailure ? [] : trueMs(one, created_at),
      ),
    )
  const waitOf = (one: RunRecord): Span => [
    trueMs(one, one.run.created_at),
    Math.min(firstStepMs(one), trueMs(one, one.run.ended_at)),
  ]
  const waiting = [...records.values()].filter(
    (one) => one.run.depth > 0 && (!limit?.key || keyOf(one) === keyOf(record)),
  )
  const beside = overlaps(waitOf(record), waiting.map(waitOf))
  return record.run.depth > 0 && firstStepMs(record) === Infinity && beside.length >= Number(limit?.max)
}

/** The key of the run's waits, `cancel_on` and concurrency limit. */
export const keyOf = ({ run }: RunRecord): Json | undefined => (run.input as { key?: Json } | undefined)?.key

/** The attempts that count toward `max_steps`, and skips: an attempt that is given up while pending shows as one. */
export const workIn = (tree: RunRecord[]): Attempt[] =>
  tree.flatMap(({ attempts, plan }) =>
    attempts.filter(({ kind, kept, step_key }) => {
      const { isCompensation, onFailure } = plan.step(step_key).position
      return kind !== 'wait' && !kept && !isCompensation && !onFailure
    }),
  )

export function reportedCost({ ledger }: History, tree: RunRecord[]): number {
  const ids = new Set(tree.map(({ run }) => run.run_id))
  return [...ledger.executions, ...ledger.forgotten].reduce(
    (sum, { lease, costUsd }) => sum + (ids.has(lease.run_id) ? costUsd : 0),
    0,
  )
}
