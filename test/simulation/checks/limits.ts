import { memberOf } from '../../../src/definition/plan.ts'
import { renderNumber } from '../../../src/definition/rendered-fields.ts'
import { entriesInside, entriesOf, type History, ms, type RunRecord, treeOf, trueMs } from '../history.ts'
import { fieldsOf } from '../oracle/leaves.ts'
import { readingOf } from '../oracle/reading.ts'
import { ensure } from '../violation.ts'
import { keyOf, maxCostOf, reportedCost, workIn } from './outcomes.ts'
import { beganMs } from './shared-limits.ts'

/** Each span is `[from, to)`. */
function mostAtOnce(spans: [number, number][]): number {
  return Math.max(0, ...spans.map(([instant]) => spans.filter(([from, to]) => from <= instant && instant < to).length))
}

export function checkForeachConcurrency(record: RunRecord): void {
  const { containers, ends } = readingOf(record)
  for (const { step, members } of containers.values()) {
    if (step.node.kind !== 'foreach' || step.node.concurrency === undefined) continue
    const spans = members.flatMap((_, index): [number, number][] => {
      const item = memberOf(step, index)
      const toSeq = ends.get(item.key)?.seq ?? 0
      return [[entriesInside(record, item)[0]?.seq ?? toSeq, toSeq]]
    })
    ensure(mostAtOnce(spans) <= step.node.concurrency, "a foreach's concurrency is never passed", {
      step: step.key,
      spans,
    })
  }
}

export function checkRunConcurrency({ records }: History): void {
  const groups = new Map<string, { max: number; spans: [number, number][] }>()
  for (const record of records.values()) {
    const { run, plan, attempts } = record
    const limit = plan.body.limits?.concurrency
    // A run that times out while it waits for a slot runs its `on_failure` without one.
    const began = attempts
      .filter(({ kept, status, step_key }) => !kept && status !== 'skipped' && !plan.step(step_key).position.onFailure)
      .map(({ created_at }) => trueMs(record, created_at))
    if (!limit) continue
    const name = `${run.definition_id} ${limit.key ? keyOf(record) : ''}`
    const max = renderNumber('limits.concurrency.max', limit.max, () => ({ input: run.input ?? null }))
    const group = groups.get(name) ?? { max, spans: [] }
    // A definition's versions share its slots.
    group.max = Math.max(group.max, max)
    if (began.length > 0) group.spans.push([Math.min(...began), trueMs(record, run.ended_at)])
    groups.set(name, group)
  }
  for (const [name, { max, spans }] of groups) {
    ensure(mostAtOnce(spans) <= max, 'a concurrency limit is never passed', { name, max, spans })
  }
}

/** The leases of steps that have a rate. */
export function ratedLeases({ records }: History) {
  return [...records.values()].flatMap((record) =>
    entriesOf(record, 'step_leased').flatMap(({ payload, at }) => {
      const { rate } = fieldsOf(readingOf(record).scopes, record.plan.step(String(payload.step_key)))
      return rate ? { runId: record.run.run_id, rate, atMs: trueMs(record, at) } : []
    }),
  )
}

export function checkRates(history: History): void {
  const leases = ratedLeases(history)
  for (const rate of new Map(leases.map(({ rate }) => [rate.key, rate])).values()) {
    const times = leases.filter((lease) => lease.rate.key === rate.key).map(({ atMs }) => atMs)
    const windows = times.map((time): [number, number] => [time, time + rate.per_ms])
    ensure(mostAtOnce(windows) <= rate.max, 'a rate is never passed', { rate, times: times.sort() })
  }
}

export function checkCeilings(history: History, record: RunRecord): void {
  const { run, plan } = record
  const { max_steps, run_timeout_ms } = plan.body.limits ?? {}
  const max_cost_usd = maxCostOf(history, record)
  const tree = treeOf(history, record)
  const leased = workIn(treeOf(history, record, false)).filter(({ lease_owner }) => lease_owner).length
  ensure(!(leased > Number(max_steps)), 'max_steps is never passed', { run, leased })
  // A step from code could begin without a lease, so what began is counted too.
  const counted = new Map(treeOf(history, record, false).map((one) => [one.run.run_id, one.plan]))
  const begun = (max_steps === undefined ? [] : history.ledger.executions).flatMap(
    ({ lease: { run_id, step_key, attempt } }) => {
      const position = counted.get(run_id)?.step(step_key).position
      return position && !position.isCompensation && !position.onFailure ? [`${run_id} ${step_key} ${attempt}`] : []
    },
  )
  ensure(!(new Set(begun).size > Number(max_steps)), 'max_steps is never passed', { run, begun })
  ensure(run.cost_usd <= reportedCost(history, tree), 'usage is charged once', run)
  if (run.status !== 'succeeded') return
  // A child that lost a race is not waited for, even if it succeeds before it hears of that.
  const awaited = record.journal.flatMap(({ kind, payload }) =>
    kind === 'step_finished' && !payload.kept ? [payload.child_run_id] : [],
  )
  const ids = new Set([run.run_id, ...awaited])
  const accepted = history.ledger.executions.filter(({ lease, accepted }) => accepted && ids.has(lease.run_id))
  const acceptedUsd = accepted.reduce((sum, { costUsd }) => sum + costUsd, 0)
  ensure(run.cost_usd >= acceptedUsd, 'acknowledged usage is charged', { run, acceptedUsd })
  ensure(!(acceptedUsd > Number(max_cost_usd)), 'a run past max_cost_usd does not succeed', { run, acceptedUsd })
  ensure(!(ms(run.ended_at) - beganMs(record) > Number(run_timeout_ms)), 'a run past its age does not succeed', run)
}
