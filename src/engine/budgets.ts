/**
 * `limits.budget`. Each run of a tree charges its own cost, as a running total, to its own budget and to those of the
 * runs above it. It asks before each lease, and does not succeed until its last charge has been answered.
 */
import { fingerprint } from '../common/hash.ts'
import { requestEnd, type Transition } from './context.ts'
import type { RunRecords } from './state/run-records.ts'
import type { Budget } from './state/types/run.ts'

export const budgetGateName = (project: string, key: string): string => fingerprint('budget', project, key)

export function enforcedBudgets({ spec }: RunRecords): Budget[] {
  return spec.budgets?.filter(({ chargeOnly }) => !chargeOnly) ?? []
}

export function ownBudget({ spec }: RunRecords): Budget | undefined {
  return spec.budgets?.find(({ runId }) => runId === spec.id)
}

export function owesCharge({ head: { ownCost = 0, charged = 0 } }: RunRecords): boolean {
  return ownCost > charged
}

export function checkBudgets({ run, effects }: Transition): void {
  if (run.spec.budgets && effects.at(-1)?.type !== 'budget') effects.push({ type: 'budget' })
}

/** The budgets have counted this much of the run's own cost. `spent` says why the run may not go on. */
export function takeBudgetAnswer(tx: Transition, charged: number, spent: string | undefined): void {
  const { head } = tx.run
  if (charged > (head.charged ?? 0)) head.charged = charged
  if (spent !== undefined) requestEnd(tx, { status: 'failed', code: 'budget', error: spent })
}
