import type { Rate } from '../../../src/definition/types.ts'
import { entriesOf, type History, ms, type RunRecord, treeOf, workAt } from '../history.ts'
import { ensure } from '../violation.ts'
import { keyOf, reportedCost, workIn } from './outcomes.ts'

/** Each span is `[from, to)`. */
function mostAtOnce(spans: [number, number][]): number {
  return Math.max(0, ...spans.map(([instant]) => spans.filter(([from, to]) => from <= instant && instant < to).length))
}

export function checkForeachConcurrency({ body, journal }: RunRecord): void {
  for (const node of body.steps) {
    if (node.kind !== 'foreach' || node.concurrency === undefined) continue
    const spans = new Map<unknown, [number, number]>()
    for (const { seq, kind, payload } of journal) {
      const key = String(payload.step_key)
      if (!key.startsWith(`${node.id}[`) || key.includes('/')) continue
      const fromSeq = spans.get(key)?.[0] ?? (kind === 'step_leased' || kind === 'child_started' ? seq : undefined)
      if (fromSeq !== undefined) spans.set(key, [fromSeq, seq])
    }
    ensure(mostAtOnce([...spans.values()]) <= node.concurrency, "a foreach's concurrency is never passed", [...spans])
  }
}

export function checkRunConcurrency({ records }: History): void {
  const groups = new Map<string, { max: number; spans: [number, number][] }>()
  for (const record of records.values()) {
    const { run, body, attempts } = record
    const limit = body.limits?.concurrency
    const began = attempts
      .filter(({ kept, status }) => !kept && status !== 'skipped')
      .map(({ created_at }) => ms(created_at))
    if (!limit) continue
    const name = `${run.definition_id} ${limit.key ? keyOf(record) : ''}`
    const group = groups.get(name) ?? { max: limit.max, spans: [] }
    // A definition's versions share its slots.
    group.max = Math.max(group.max, limit.max)
    if (began.length > 0) group.spans.push([Math.min(...began), ms(run.ended_at)])
    groups.set(name, group)
  }
  for (const [name, { max, spans }] of groups) {
    ensure(mostAtOnce(spans) <= max, 'a concurrency limit is never passed', { name, max, spans })
  }
}

export function checkRates({ records }: History): void {
  const groups = new Map<string, { rate: Rate; times: number[] }>()
  for (const record of records.values()) {
    for (const { payload, at } of entriesOf(record, 'step_leased')) {
      const rate = workAt(record.body, String(payload.step_key))?.rate
      if (!rate) continue
      if (!groups.has(rate.key)) groups.set(rate.key, { rate, times: [] })
      groups.get(rate.key)?.times.push(ms(at))
    }
  }
  for (const { rate, times } of groups.values()) {
    const windows = times.map((time): [number, number] => [time, time + rate.per_ms])
    ensure(mostAtOnce(windows) <= rate.max, 'a rate is never passed', { rate, times: times.sort() })
  }
}

export function checkCeilings(history: History, record: RunRecord): void {
  const { run, body } = record
  const { max_steps, max_cost_usd, run_timeout_ms } = body.limits ?? {}
  const tree = treeOf(history, record)
  const leased = workIn(tree).filter(({ lease_owner }) => lease_owner).length
  ensure(!(leased > Number(max_steps)), 'max_steps is never passed', { run, leased })
  ensure(run.cost_usd <= reportedCost(history, tree), 'usage is charged once', run)
  if (run.status !== 'succeeded') return
  const ids = new Set(
    tree
      .filter(({ run }) => run.status === 'succeeded' && run.depth <= record.run.depth + 1)
      .map(({ run }) => run.run_id),
  )
  const accepted = history.ledger.executions.filter(({ lease, accepted }) => accepted && ids.has(lease.run_id))
  const acceptedUsd = accepted.reduce((sum, { costUsd }) => sum + costUsd, 0)
  ensure(run.cost_usd >= acceptedUsd, 'acknowledged usage is charged', { run, acceptedUsd })
  ensure(!(acceptedUsd > Number(max_cost_usd)), 'a run past max_cost_usd does not succeed', { run, acceptedUsd })
  ensure(!(ms(run.ended_at) - ms(run.created_at) > Number(run_timeout_ms)), 'a run past its age does not succeed', run)
}
