/** Debounces and budgets, which many runs share. */
import { budgetGateName } from '../../../src/engine/index.ts'
import { gateOf } from '../../../src/server/limits/client.ts'
import { entriesOf, type History, ms, type RunRecord, treeOf } from '../history.ts'
import { PROJECT, type Stage } from '../stage.ts'
import { ensure } from '../violation.ts'
import { reportedCost } from './outcomes.ts'

/** When the run began, which for a debounced one is after its last quiet period. */
export function beganMs(record: RunRecord): number {
  return ms(String(entriesOf(record, 'run_debounced').at(-1)?.payload.until ?? record.run.created_at))
}

export function checkDebounce({ ledger, records }: History): void {
  for (const record of records.values()) {
    const { run, plan, journal } = record
    const { debounce } = plan.body.limits ?? {}
    const answered = [...ledger.debounced.values()].filter((runId) => runId === run.run_id).length
    ensure((run.debounced_starts ?? 0) === answered, 'a debounced start is taken once, by the run that it names', {
      run,
      answered,
    })
    const last = entriesOf(record, 'run_debounced').at(-1)
    if (!debounce || !last) continue
    const dueMs = Math.min(ms(last.at) + debounce.period_ms, ms(run.created_at) + (debounce.max_wait_ms ?? Infinity))
    const early = journal.find(({ kind, at, seq }) => kind === 'step_leased' && (seq < last.seq || ms(at) < dueMs))
    ensure(!early, 'a debounced run waits for its quiet period', { run, early })
  }
}

/** The runs that pay into the budget of that key. */
function payersOf(history: History, key: string | undefined): RunRecord[] {
  const owners = [...history.records.values()].filter(({ run }) => run.budget?.key === key)
  return [...new Set(owners.flatMap((owner) => treeOf(history, owner)))]
}

export async function checkBudgets({ world }: Stage, history: History): Promise<void> {
  const records = [...history.records.values()]
  const budgets = new Map(records.flatMap(({ run }) => (run.budget ? [[run.budget.key, run.budget]] : [])))
  for (const [key, { max_usd }] of budgets) {
    const { spentUsd } = await gateOf(world.platform, budgetGateName(PROJECT, key)).budgetUse({})
    const payers = payersOf(history, key)
    const acceptedBy = (runs: RunRecord[]): number =>
      history.ledger.executions
        .filter(({ lease, accepted }) => accepted && runs.some(({ run }) => run.run_id === lease.run_id))
        .reduce((sum, { costUsd }) => sum + costUsd, 0)
    ensure(spentUsd >= acceptedBy(payers), 'acknowledged usage reaches its budget', { key, spentUsd })
    ensure(spentUsd <= reportedCost(history, payers), 'a budget counts usage once', { key, spentUsd })
    const succeeded = payers.filter(({ run }) => run.budget && run.status === 'succeeded')
    ensure(acceptedBy(succeeded) <= max_usd, 'the runs that succeed stay within their budget', { key, max_usd })
    const stopped = payers.find(({ run }) => run.error_code === 'budget')
    ensure(!stopped || spentUsd >= max_usd, 'a budget stops runs only once it is spent', {
      run: stopped?.run,
      spentUsd,
    })
  }
}
