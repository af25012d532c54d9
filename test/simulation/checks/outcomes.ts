import { jsonEqual } from '../../../src/common/json.ts'
import type { Json } from '../../../src/common/json-types.ts'
import type { Attempt } from '../../../src/wire/runs.ts'
import { type History, isCompensation, ms, type RunRecord, treeOf } from '../history.ts'
import { SequentialReading } from '../oracle.ts'
import { ensure } from '../violation.ts'

/** Each run ended as its definition says, or was stopped by something that really happened. */
export function checkOutcome(history: History, record: RunRecord): void {
  const { run, body, attempts } = record
  ensure(run.status !== 'running', 'every run ends', run)
  const reading = new SequentialReading(record)
  for (const attempt of attempts) {
    const due = attempt.status === 'skipped' || reading.reached.has(attempt.step_key)
    ensure(due || isCompensation(body, attempt.step_key), 'only steps that the definition reaches run', attempt)
  }
  checkChildren(history, record, reading)
  const { verdict } = reading
  if (wasStopped(history, record)) return
  const agrees =
    run.status === verdict.status && (!('output' in verdict) || jsonEqual(run.output ?? null, verdict.output))
  ensure(agrees, 'a run ends as a sequential reading of its definition does', { run, verdict })
}

function checkChildren(history: History, record: RunRecord, reading: SequentialReading): void {
  const children = [...history.records.values()].filter(({ run }) => run.parent_run_id === record.run.run_id)
  const keys = children.map(({ run }) => run.parent_step_key)
  ensure(new Set(keys).size === keys.length, 'a step starts one child', keys)
  for (const { run } of children) {
    const expected = reading.childInputs.get(run.parent_step_key ?? '')
    ensure(jsonEqual(run.input, expected), 'a child gets the input that its template gives', { run, expected })
  }
  for (const attempt of record.attempts) {
    if (!reading.childInputs.has(attempt.step_key) || attempt.kept || attempt.status === 'skipped') continue
    const child = children.find(({ run }) => run.parent_step_key === attempt.step_key)?.run
    const faithful =
      attempt.status === 'succeeded'
        ? child?.status === 'succeeded' && jsonEqual(child.output ?? null, attempt.output ?? null)
        : (child && child.status !== 'succeeded') || record.run.status !== 'succeeded'
    ensure(faithful, "a child's end is its step's end", { attempt, child })
  }
}

function wasStopped(history: History, record: RunRecord): boolean {
  const { run, body } = record
  const parent = history.records.get(run.parent_run_id ?? '')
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
      ensure(asked || withdrawn || (parent && parent.run.status !== 'succeeded'), 'no run is cancelled unasked', run)
      return true
    }
    case 'run_timeout_ms':
      ensure(ms(run.ended_at) - ms(run.created_at) >= Number(limits.run_timeout_ms), 'no timer fires early', run)
      return true
    case 'max_steps':
      ensure(workIn(tree).length >= Number(limits.max_steps), 'max_steps stops a run only once it is used up', run)
      return true
    case 'max_cost_usd':
      ensure(
        reportedCost(history, tree) + (run.earlier_cost_usd ?? 0) >= Number(limits.max_cost_usd),
        'max_cost_usd stops only a run that met it',
        run,
      )
      return true
    default:
      return false
  }
}

/** The key of the run's waits, `cancel_on` and concurrency limit. */
export const keyOf = ({ run }: RunRecord): Json | undefined => (run.input as { key?: Json } | undefined)?.key

/** The attempts that count toward `max_steps`, and skips: an attempt that is given up while pending shows as one. */
export const workIn = (tree: RunRecord[]): Attempt[] =>
  tree.flatMap(({ attempts, body }) =>
    attempts.filter(({ kind, kept, step_key }) => kind !== 'wait' && !kept && !isCompensation(body, step_key)),
  )

export function reportedCost({ ledger }: History, tree: RunRecord[]): number {
  const ids = new Set(tree.map(({ run }) => run.run_id))
  return ledger.executions.reduce((sum, { lease, costUsd }) => sum + (ids.has(lease.run_id) ? costUsd : 0), 0)
}
