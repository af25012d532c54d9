import { jsonEqual } from '../../../src/common/json.ts'
import { memberOf } from '../../../src/definition/plan.ts'
import { bodyKeyOf, isFromCode } from '../code-steps.ts'
import { attemptsAt, entriesInside, type History, lineageOf, type RunRecord, ranAgain, workAt } from '../history.ts'
import type { Execution } from '../ledger.ts'
import { readingOf } from '../oracle/reading.ts'
import { ensure } from '../violation.ts'
import { outcomesAt } from './compensation.ts'
import { checkPreview } from './previews.ts'

/** Compensations and `on_failure` belong to one run's ending, and its retry has its own. */
function isKeepable({ plan }: RunRecord, stepKey: string): boolean {
  const { isCompensation, onFailure } = plan.step(stepKey).position
  return !isCompensation && !onFailure
}

const wasUndone = (record: RunRecord, stepKey: string): boolean =>
  outcomesAt(record, stepKey).some(({ status }) => status === 'succeeded')

/** Applies to a retry and to the runs under one. */
export function checkRetry(history: History, record: RunRecord): void {
  const { records, ledger } = history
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
    ensure(real && isKeepable(record, attempt.step_key), 'a retry keeps real results', { attempt, earned })
  }
  const before = forerunners.find(({ run }) => run.root_run_id === root.retry_of)
  if (!isUnderOnFailure(records, record)) checkPreview(history, record, before)
  if (!before || retries.some(({ request }) => request.from_step !== undefined || request.failed_items)) return
  // A child that succeeded runs again only if its step was undone, and then it starts afresh.
  if (!isResumed(records, before)) return
  // Another version may give a step's id to something else.
  if (before.run.definition_version !== record.run.definition_version) return
  checkDecisions(record, before)
  checkSameResults(record, before)
  for (const { lease, isPass } of ledger.executions) {
    if (lease.run_id !== record.run.run_id || !isKeepable(record, lease.step_key)) continue
    // A step from code stands or falls with its body.
    const owner = isFromCode(record, lease.step_key) ? bodyKeyOf(lease.step_key) : lease.step_key
    const old = ledger.executions.find(
      (other) => other.lease.run_id === before.run.run_id && other.lease.step_key === lease.step_key,
    )
    const succeeded = attemptsAt(before, lease.step_key).at(-1)?.status === 'succeeded'
    const undone = wasUndone(before, owner)
    ensure(!succeeded || undone, 'a retry pays for no step twice', { lease, old })
    const rightKey = !old || isPass || (old.lease.idempotency_key === lease.idempotency_key) !== undone
    ensure(rightKey, 'in a retry only a compensated step gets a new idempotency key', { lease, old })
  }
}

/** The branches that lost to a winner that the retry kept do not run again. */
function checkDecisions(record: RunRecord, before: RunRecord): void {
  const { containers, scopes } = readingOf(before)
  for (const { step, winner, members } of containers.values()) {
    if (winner === undefined || scopes.results.get(step.key)?.status !== 'succeeded') continue
    const won = memberOf(step, winner)
    if (ranAgain(record, won) || !entriesInside(record, won).some(({ payload }) => payload.kept)) continue
    if (readingOf(record).scopes.results.get(won.key)?.status !== 'succeeded') continue
    const losers = members.map((_, index) => memberOf(step, index)).filter(({ key }) => scopes.stopped.has(key))
    const again = losers.filter((loser) => ranAgain(record, loser)).map(({ key }) => key)
    ensure(again.length === 0, 'a race whose winner is kept stays decided', { run: record.run, again })
  }
}

/** Up to the first that was undone, the top-level steps that the earlier run went past are kept, and read as they did. */
function checkSameResults(record: RunRecord, before: RunRecord): void {
  for (const { node } of record.plan.root.members.slice(0, before.run.cursor.index)) {
    const step = record.plan.step(node.id)
    const undoneAtEnd = entriesInside(before, step).some(
      ({ seq }) => seq > (readingOf(before).ends.get(node.id)?.seq ?? 0),
    )
    const [was, is] = [before, record].map((one) => readingOf(one).ends.get(node.id))
    if (!was || !is || was.failsHolder || was.interruption || is.interruption || undoneAtEnd) return
    const evidence = { run: record.run, step: node.id, was: was.result, is: is.result }
    ensure(!ranAgain(record, step), 'a step that the run went past stays as it ended', evidence)
    ensure(jsonEqual(was.result, is.result), 'a step that a retry keeps reads as it did', evidence)
  }
}

/** Whether a retry of its tree goes on from where this run stopped. */
function isResumed(records: History['records'], { run }: RunRecord): boolean {
  const parent = records.get(run.parent_run_id ?? '')
  if (!parent) return true
  const stepKey = run.parent_step_key ?? ''
  const keys = isFromCode(parent, stepKey) ? [stepKey, bodyKeyOf(stepKey)] : [stepKey]
  const isOver = keys.some((key) => attemptsAt(parent, key).at(-1)?.status === 'succeeded' || wasUndone(parent, key))
  return !isOver && isKeepable(parent, stepKey) && isResumed(records, parent)
}

function isUnderOnFailure(records: History['records'], { run }: RunRecord): boolean {
  const parent = records.get(run.parent_run_id ?? '')
  return parent !== undefined && (!isKeepable(parent, run.parent_step_key ?? '') || isUnderOnFailure(records, parent))
}

/** Without `force`, no `at_most_once` body may begin again in a retry unless it reported a failure. */
export function checkUnforcedRetries({ records, ledger }: History): void {
  if (ledger.retries.length === 0 || ledger.retries.some(({ request }) => request.force)) return
  const latest = new Map<string, Execution>()
  for (const execution of ledger.executions.filter(({ beganMs }) => beganMs !== undefined)) {
    const { run_id, step_key } = execution.lease
    const record = records.get(run_id)
    if (!record || workAt(record, step_key)?.effect !== 'at_most_once' || !isKeepable(record, step_key)) continue
    if (isUnderOnFailure(records, record)) continue
    const step = `${lineageOf(records, run_id)} ${step_key}`
    const before = latest.get(step)
    ensure(!before || before.result?.type === 'fail', 'a retry repeats no at_most_once body unless forced', {
      before,
      execution,
    })
    latest.set(step, execution)
  }
}
