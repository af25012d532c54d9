import { isDeepStrictEqual } from 'node:util'
import { jsonEqual } from '../../../src/common/json.ts'
import {
  attemptsAt,
  entriesOf,
  type History,
  isCompensation,
  lineageOf,
  nodeAt,
  type RunRecord,
  workAt,
} from '../history.ts'
import type { Execution } from '../ledger.ts'
import { ensure } from '../violation.ts'

export function checkCompensation({ ledger, records }: History, record: RunRecord): void {
  const { run, body } = record
  const own = (run.compensations ?? []).filter(({ run_id }) => !run_id)
  const undone = own.filter(({ status }) => status !== 'in_doubt').map(({ step_key }) => step_key)
  const owed = entriesOf(record, 'step_finished')
    .map(({ payload }) => String(payload.step_key))
    .filter((stepKey) => 'compensate' in (nodeAt(body, stepKey) ?? {}))
    .reverse()
  const evidence = { run, owed }

  const mayWaive = ({ run, body }: RunRecord): boolean => {
    const parent = records.get(run.parent_run_id ?? '')
    return (
      ledger.cancels.some(({ runId, compensate }) => runId === run.run_id && !compensate) ||
      (body.cancel_on ?? []).some(({ compensate }) => compensate === false) ||
      (parent !== undefined && mayWaive(parent))
    )
  }
  const expected = run.status === 'succeeded' ? [] : mayWaive(record) ? owed.slice(0, undone.length) : owed
  ensure(isDeepStrictEqual(undone, expected), 'succeeded steps are compensated once each, newest first', evidence)
  if (run.status === 'succeeded' || mayWaive(record)) return
  for (const { lease, beganMs, result } of ledger.executions) {
    const unheard = lease.run_id === run.run_id && beganMs !== undefined && !result
    if (!unheard || !('compensate' in (nodeAt(body, lease.step_key) ?? {}))) continue
    const shown = own.some(({ step_key }) => step_key === lease.step_key)
    ensure(shown, 'a step whose body never reported is undone or shown as in doubt', { run, lease })
  }
}

/** Applies to a retry and to the runs under one. */
export function checkRetry({ records, ledger }: History, record: RunRecord): void {
  const root = records.get(record.run.root_run_id)?.run
  if (!root?.retry_of) return
  const retries = ledger.retries.filter(({ of }) => of === root.retry_of)
  ensure(
    retries.every(({ runId = root.run_id }) => runId === root.run_id),
    'a run has one retry',
    retries,
  )
  const lineage = lineageOf(records, record.run.run_id)
  const forerunners = [...records.values()].filter(
    (other) => other !== record && lineageOf(records, other.run.run_id) === lineage,
  )
  for (const attempt of record.attempts.filter(({ kept, status }) => kept && status === 'succeeded')) {
    const earned = forerunners.flatMap((other) => attemptsAt(other, attempt.step_key)).filter(({ kept }) => !kept)
    const real = earned.some(({ status, output }) => status === 'succeeded' && jsonEqual(output, attempt.output))
    ensure(real, 'a retry keeps real results', { attempt, earned })
  }
  const before = forerunners.find(({ run }) => run.root_run_id === root.retry_of)
  if (!before || retries.some(({ request }) => request.from_step !== undefined)) return
  // A child that succeeded runs again only if its step was undone, and then it starts afresh.
  if (!isResumed(records, before)) return
  // Another version may give a step's id to something else.
  if (before.run.definition_version !== record.run.definition_version) return
  const undone = new Set(
    before.run.compensations?.filter(({ status }) => status === 'succeeded').map(({ step_key }) => step_key),
  )
  for (const { lease } of ledger.executions) {
    if (lease.run_id !== record.run.run_id || isCompensation(record.body, lease.step_key)) continue
    const old = ledger.executions.find(
      (other) => other.lease.run_id === before.run.run_id && other.lease.step_key === lease.step_key,
    )
    const succeeded = attemptsAt(before, lease.step_key).at(-1)?.status === 'succeeded'
    ensure(!succeeded || undone.has(lease.step_key), 'a retry pays for no step twice', { lease, old })
    const rightKey = !old || (old.lease.idempotency_key === lease.idempotency_key) !== succeeded
    ensure(rightKey, 'in a retry only a compensated step gets a new idempotency key', { lease, old })
  }
}

function isResumed(records: History['records'], { run }: RunRecord): boolean {
  const parent = records.get(run.parent_run_id ?? '')
  if (!parent) return true
  return attemptsAt(parent, run.parent_step_key ?? '').at(-1)?.status !== 'succeeded' && isResumed(records, parent)
}

/** Without `force`, no `at_most_once` body may begin again in a retry unless it reported a failure. */
export function checkUnforcedRetries({ records, ledger }: History): void {
  if (ledger.retries.length === 0 || ledger.retries.some(({ request }) => request.force)) return
  const latest = new Map<string, Execution>()
  for (const execution of ledger.executions.filter(({ beganMs }) => beganMs !== undefined)) {
    const { run_id, step_key } = execution.lease
    const record = records.get(run_id)
    if (!record || workAt(record.body, step_key)?.effect !== 'at_most_once' || isCompensation(record.body, step_key))
      continue
    const step = `${lineageOf(records, run_id)} ${step_key}`
    const before = latest.get(step)
    ensure(!before || before.result?.type === 'fail', 'a retry repeats no at_most_once body unless forced', {
      before,
      execution,
    })
    latest.set(step, execution)
  }
}
