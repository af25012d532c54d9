/** The situations of flow control and repair that a seed reached. */
import { beganMs } from './checks/shared-limits.ts'
import { wasUnclaimed } from './checks/steps.ts'
import { entriesOf, type History, ms, type RunRecord, trueMs, workAt } from './history.ts'

/** What the run held, and what was under way, as it was migrated. */
export function* migrationSituations({ records, ledger }: History, record: RunRecord): Generator<string> {
  const { attempts, run, plan } = record
  for (const { at, payload } of entriesOf(record, 'run_migrated')) {
    if (run.retry_of) yield 'migrated a retry'
    if (run.parent_run_id) yield 'migrated a child'
    if (records.get(run.root_run_id)?.run.budget) yield 'migrated under a budget'
    if (String(payload.skipped)) yield 'migrated past a new step'
    if (plan.body.limits?.concurrency && ms(at) >= beganMs(record)) {
      const isAdmitted = attempts.some(({ created_at }) => created_at <= at)
      const version = ledger.twins.get(run.definition_id)?.get(Number(payload.to_version))
      yield isAdmitted ? 'migrated with a slot' : 'migrated in line for a slot'
      if (isAdmitted && !version?.limits?.concurrency) yield 'migrated with a slot that its new version lacks'
    }
    for (const attempt of attempts.filter(({ created_at, ended_at = '' }) => created_at < at && at < ended_at)) {
      if (attempt.child_run_id) yield 'migrated beside a child'
      else if (attempt.node) yield 'migrated beside a step from code'
      else if (attempt.kind === 'wait') yield 'migrated beside a wait'
      else if ((attempt.started_at ?? at) < at) yield 'migrated beside a lease'
      if (attempt.step_key.includes('[')) yield 'migrated inside an item'
    }
  }
}

/** The first step of each run that had to wait for a worker. */
function* queueSituations({ records }: History): Generator<string> {
  const waits = [...records.values()].flatMap((record) => {
    const attempt = record.attempts.find(({ created_at, started_at = '' }) => created_at < started_at)
    const work = attempt && workAt(record, attempt.step_key)
    if (!work) return []
    const [fromMs, toMs] = [trueMs(record, attempt.created_at), trueMs(record, attempt.started_at)]
    return { ...record.run, pool: work.pool, priority: work.priority ?? record.run.priority ?? 0, fromMs, toMs }
  })
  for (const wait of waits) {
    const rivals = waits.filter(
      ({ pool, fromMs, toMs }) => pool === wait.pool && fromMs < wait.toMs && wait.fromMs < toMs,
    )
    if (rivals.some(({ priority }) => Number(priority) > Number(wait.priority))) yield 'queued beside a higher priority'
    if (rivals.some(({ priority, fairness_key }) => priority === wait.priority && fairness_key !== wait.fairness_key))
      yield 'queued beside another fairness key'
  }
}

function* retrySituations({ ledger, records }: History): Generator<string> {
  for (const { of, runId = '', request, preview } of ledger.retries) {
    if (typeof preview !== 'object') continue
    if (preview.refusal) yield 'dry run that refuses'
    if (preview.keeps.length > 0) yield 'dry run that keeps'
    if (preview.repeats.length > 0) yield 'dry run that repeats'
    const [before, retry] = [records.get(of), records.get(runId)]
    // Any retry goes on from the item that failed its run.
    if (!request.failed_items || request.from_step || before?.run.status !== 'succeeded' || !retry) continue
    const failed = before.attempts.filter(({ status, step_key }) => status === 'failed' && step_key.includes('['))
    if (failed.some(({ step_key }) => retry.attempts.some((again) => again.step_key === step_key && !again.kept)))
      yield 'retry ran a failed item'
  }
}

export function* flowSituations(history: History): Generator<string> {
  yield* queueSituations(history)
  yield* retrySituations(history)
  for (const { isDryRun, acknowledged } of history.ledger.migrations)
    if (isDryRun && acknowledged) yield 'dry run of a migration'
  for (const record of history.records.values()) {
    const { run, plan, attempts } = record
    if ((run.debounced_starts ?? 0) > 1) yield 'debounced several starts'
    if (beganMs(record) === ms(run.created_at) + Number(plan.body.limits?.debounce?.max_wait_ms))
      yield 'debounced until max_wait_ms'
    if (attempts.some((attempt) => attempt.error && wasUnclaimed(record, attempt))) yield 'queued past claim_timeout_ms'
  }
}
