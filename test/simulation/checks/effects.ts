/** What holds for bodies that the SDK's executor ran, wherever that was. */
import { bodyKeyOf, isFromCode, mayBeginUnasked } from '../code-steps.ts'
import { attemptsAt, entriesOf, type History, type RunRecord } from '../history.ts'
import type { Execution } from '../ledger.ts'
import { ensure } from '../violation.ts'
import { isRecorded } from './steps.ts'

/** Two losses of each before they take turns, and three more until the turn is long enough. Ten would fail the step. */
const MAX_DEATHS_BESIDE_CRASHER = 7

/**
 * Such a body is not told whether its result was stored, so that is looked up. One whose lease was lost with a commit
 * and that nobody outside has heard from has left no trace, and is set apart.
 */
export function reconcile({ ledger, records }: History): void {
  for (const execution of ledger.executions.splice(0)) {
    const { lease, ranIn, mayBeForgotten, effectSeen } = execution
    const record = records.get(lease.run_id)
    if (ranIn && record)
      execution.accepted = attemptsAt(record, lease.step_key).some((one) => isRecorded(execution, one))
    const isForgotten = mayBeForgotten && !effectSeen && !execution.accepted
    ;(isForgotten ? ledger.forgotten : ledger.executions).push(execution)
  }
}

/** `executions` are those of one run, in the order they began. */
export function checkEffects(record: RunRecord, executions: Execution[]): void {
  const seen = new Map<string, number>()
  for (const [index, execution] of executions.entries()) {
    if (!execution.effectSeen) continue
    const { step_key, attempt } = execution.lease
    const unasked = mayBeginUnasked(record, step_key, attempt)
    const leases = entriesOf(record, 'step_leased').filter(
      ({ payload }) => payload.step_key === step_key && payload.attempt === attempt,
    )
    const finishedBefore = new Set(
      record.journal
        .slice(0, unasked ? 0 : leases[0]?.seq)
        .flatMap(({ kind, payload }) => (kind === 'step_finished' ? [payload.step_key] : [])),
    )
    const again = executions
      .slice(index + 1)
      .find(
        ({ lease, accepted, result }) => accepted && result?.type === 'complete' && finishedBefore.has(lease.step_key),
      )
    ensure(!again, 'no effect is seen whose earlier steps then run again', { execution, again })
    if (unasked) continue
    const name = `${step_key} ${attempt}`
    seen.set(name, (seen.get(name) ?? 0) + 1)
    ensure(Number(seen.get(name)) <= leases.length, 'no effect is seen whose lease is not on disk', {
      execution,
      leases,
    })
  }
}

export function checkBlame({ ledger, records }: History): void {
  const { run_id: runId = '', step_key: guilty = '' } = ledger.crasher ?? {}
  const record = records.get(runId)
  // The steps that one body makes cannot run apart.
  const sharesBody = ({ run_id, step_key }: Execution['lease']): boolean =>
    run_id === record?.run.run_id && isFromCode(record, guilty) && bodyKeyOf(step_key) === bodyKeyOf(guilty)
  const victims = ledger.executions.filter(({ diedBesideCrasher, lease }) => diedBesideCrasher && !sharesBody(lease))
  for (const deaths of Map.groupBy(
    victims,
    ({ lease }) => `${lease.run_id} ${lease.step_key} ${lease.attempt}`,
  ).values())
    ensure(
      deaths.length <= MAX_DEATHS_BESIDE_CRASHER,
      'a body that crashes does not take its neighbours to their end',
      deaths,
    )
}
