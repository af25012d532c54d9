import { jsonEqual } from '../../../src/common/json.ts'
import { parentOf } from '../../../src/definition/plan.ts'
import { attemptsAt, BEGINNINGS, type History, type RunRecord } from '../history.ts'
import { ensure } from '../violation.ts'
import { outcomesAt } from './compensation.ts'

function prefixOf(records: History['records'], { run }: RunRecord): string {
  const parent = records.get(run.parent_run_id ?? '')
  return parent ? `${prefixOf(records, parent)}${run.parent_step_key}/` : ''
}

/** The keys of the steps that a worker, a child or a wait took up, without compensations and `on_failure`. */
function begunIn({ journal, plan }: RunRecord): Set<string> {
  const begun = journal.filter(({ kind, payload }) => BEGINNINGS.includes(kind) && payload.reason !== 'interval')
  const keys = begun.map(({ payload }) => String(payload.step_key))
  return new Set(keys.filter((key) => !plan.step(key).position.isCompensation && !plan.step(key).position.onFailure))
}

/** A retry does what its dry run said. `before` is the same place in the tree that it retries. */
export function checkPreview({ records, ledger }: History, record: RunRecord, before: RunRecord | undefined): void {
  const of = records.get(record.run.root_run_id)?.run.retry_of
  const { preview, request } = ledger.retries.find((retry) => retry.of === of) ?? {}
  if (!request || preview === 'too early') return
  ensure(preview && !preview.refusal, 'a retry that its dry run refuses is refused', { request, preview })
  const prefix = prefixOf(records, record)
  const evidence = (key: string) => ({ run: record.run.run_id, key: prefix + key, request, preview })
  for (const { step_key, kept, status } of record.attempts) {
    const isListed = preview.keeps.includes(prefix + step_key)
    ensure(!kept || status === 'skipped' || isListed, 'a dry run lists all that is kept', evidence(step_key))
  }
  const begunBefore = before && begunIn(before)
  for (const key of begunIn(record)) {
    ensure(!preview.keeps.includes(prefix + key), 'what a dry run keeps does not run', evidence(key))
    const succeeded = before && begunBefore?.has(key) && attemptsAt(before, key).at(-1)?.status === 'succeeded'
    ensure(
      !succeeded || preview.repeats.includes(prefix + key),
      'a dry run lists all that is paid for twice',
      evidence(key),
    )
  }
  if (!before || prefix) return
  for (const key of begunBefore ?? []) {
    const undone = outcomesAt(before, key).some(({ status }) => status === 'succeeded')
    ensure(!undone || preview.undone.includes(key), 'a dry run lists all that was undone', evidence(key))
  }
  if (request.failed_items) checkFailedItems(record, before)
}

function checkFailedItems(record: RunRecord, before: RunRecord): void {
  const hasRace = before.journal.some(({ kind, payload }) => kind === 'container_ended' && payload.branch)
  const isComparable = before.run.status === 'succeeded' && !before.run.compensations && !before.run.retry_of
  for (const attempt of record.attempts.filter(({ kept }) => kept)) {
    const { step_key, status, input, error } = attempt
    const step = record.plan.step(step_key)
    const isItem = parentOf(step)?.node.kind === 'foreach'
    const failed = status === 'failed' && error?.class !== 'cancelled'
    ensure(!(isItem && failed) || hasRace, 'a retry of failed items keeps none of them', attempt)
    const old = attemptsAt(before, step_key).at(-1)
    // An input that names the run differs in every retry.
    const asBefore = JSON.parse(JSON.stringify(input ?? null).replaceAll(record.run.run_id, before.run.run_id))
    if (isComparable && status === 'succeeded' && input !== undefined && old?.input !== undefined)
      ensure(jsonEqual(asBefore, old.input), 'a retry of failed items keeps no step whose input changed', {
        attempt,
        old,
      })
  }
}
