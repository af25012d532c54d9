/** What is promised of steps from code, beyond what holds for any step. */
import { jsonEqual } from '../../../src/common/json.ts'
import { bodyKeyOf, isFromCode } from '../code-steps.ts'
import { attemptsAt, entriesOf, type History, isFinal, ms, type RunRecord } from '../history.ts'
import type { Execution, Observation } from '../ledger.ts'
import { ensure } from '../violation.ts'

/** `executions` are those of one run, in the order they began. */
export function checkCodeSteps(record: RunRecord, executions: Execution[]): void {
  const endedAt = new Map<string, string>()
  const open = new Set<string>()
  for (const entry of record.journal.filter(({ payload }) => payload.step_key !== undefined)) {
    const key = String(entry.payload.step_key)
    const isLast = isFinal(record, entry)
    if (isFromCode(record, key)) {
      const bodyEndedAt = endedAt.get(bodyKeyOf(key))
      const inTime = bodyEndedAt === undefined || (isLast && entry.at === bodyEndedAt)
      ensure(!endedAt.has(key) && inTime, 'a step from code ends once, and no later than its body', entry)
      open[isLast ? 'delete' : 'add'](key)
    }
    if (isLast) endedAt.set(key, entry.at)
  }
  ensure(open.size === 0, 'no step from code is left open', { run: record.run, open: [...open] })
  for (const finish of entriesOf(record, 'step_finished')) {
    const key = String(finish.payload.step_key)
    if (!isFromCode(record, key)) continue
    const own = executions.filter(({ lease }) => lease.step_key === key)
    const later = own.slice(own.findIndex(({ accepted, result }) => accepted && result?.type === 'complete') + 1)
    const again = later.filter(({ beganMs }) => Number(beganMs) >= ms(finish.at))
    // A pass that has lost its lease and does not know it yet may begin one that its successor has finished.
    const strayPasses = record.journal
      .slice(0, finish.seq)
      .filter(({ payload }) => payload.step_key === bodyKeyOf(key))
      .filter(({ payload }) => payload.reason === 'lease_lost' || payload.status === 'timed_out')
    ensure(again.length <= strayPasses.length, 'a finished step from code never runs again', { finish, again })
  }
}

export function checkPasses({ ledger, records }: History): void {
  const first = new Map<string, Observation>()
  for (const observation of ledger.observations.filter(
    ({ mayBeForgotten, ledToEffect }) => ledToEffect || !mayBeForgotten,
  )) {
    const { runId, key, seen } = observation
    const earlier = first.get(`${runId} ${key}`) ?? observation
    first.set(`${runId} ${key}`, earlier)
    const record = records.get(runId)
    if (typeof seen === 'number' || !record) {
      ensure(seen === earlier.seen, 'a race has the same winner in every pass', { earlier, observation })
      continue
    }
    const attempt = attemptsAt(record, key).at(-1)
    const stored =
      attempt?.status === 'succeeded' ? { output: attempt.output ?? null } : { error: attempt?.error?.message ?? null }
    ensure(jsonEqual(seen, stored), 'every pass sees the value that is stored', { observation, attempt })
  }
}

/** A retry keeps a step wherever its body keeps its idempotency key, except in a failed item that begins again. */
export function checkKeptCodeSteps({ ledger, records }: History): void {
  const finishedIn = new Map<string, string>()
  for (const { lease, accepted, result } of ledger.executions) {
    const record = records.get(lease.run_id)
    if (!record || !isFromCode(record, lease.step_key)) continue
    const runId = finishedIn.get(lease.idempotency_key) ?? lease.run_id
    const isRetry = ms(record.run.created_at) > ms(records.get(runId)?.run.created_at)
    ensure(
      !isRetry || ledger.retries.some(({ request }) => request.failed_items),
      'a retry pays for no step from code twice',
      { lease, finishedIn: runId },
    )
    if (accepted && result?.type === 'complete') finishedIn.set(lease.idempotency_key, lease.run_id)
  }
}
