/**
 * `max_steps` and `max_cost_usd` over a tree. Every run keeps running totals for itself and the runs under it. A run
 * under a ceiling reports its totals up to the root before each lease, and each run on the way checks its own limits.
 */
import { checkBudgets, enforcedBudgets } from './budgets.ts'
import { requestEnd, type Transition } from './context.ts'
import { isUnderCeilings } from './state/attempt-rules.ts'
import type { RunRecords } from './state/run-records.ts'
import type { Child, Stop } from './state/types/run.ts'

/** Totals so far, not increments, so a repeated or late report changes nothing. */
export interface Totals {
  steps: number
  cost: number
  unpriced?: string
}

/** A child's totals, addressed to its parent's step. */
export interface TotalsReport extends Totals {
  runId: string
  key: string
}

/** `next` goes to the next run up; `stop` means that the sender may lease nothing more. */
export type TotalsAnswer = { next?: TotalsReport; stop?: Stop }

export interface Charge {
  costUsd: number
  unpriced?: string
}

/** Twelve decimals keep a token's price exact and drop the error of binary fractions. */
export function addUsd(a: number, b: number): number {
  return Math.round((a + b) * 1e12) / 1e12
}

/** False if the attempt would pass `max_steps`, which ends the run. */
export function spendStep(tx: Transition): boolean {
  if (!addSteps(tx, 1)) return false
  if (tx.run.spec.governed) reportTotals(tx)
  return true
}

export function spendUsd(tx: Transition, usd: number, unpriced: string | undefined): void {
  const { run } = tx
  if (run.spec.budgets && usd > 0) {
    run.head.ownCost = addUsd(run.head.ownCost ?? 0, usd)
    checkBudgets(tx)
  }
  // An ended run stays as it is. Only its budgets hear of what a stopped step reports late.
  if (run.ended) return
  if (addCost(tx, usd, unpriced)) reportTotals(tx)
  checkPriced(tx, unpriced)
}

/** Takes in a child's totals. True if they held anything that the runs above must hear. */
export function absorbTotals(tx: Transition, child: Child, totals: Totals): boolean {
  const steps = Math.max(child.steps, totals.steps)
  const cost = Math.max(child.cost, totals.cost)
  const grew = steps > child.steps && isUnderCeilings(tx.run.plan, child)
  if (grew) addSteps(tx, steps - child.steps)
  const costGrew = addCost(tx, addUsd(cost, -child.cost), totals.unpriced)
  if (grew || costGrew) tx.run.children.set(child.key, { ...child, steps, cost })
  return costGrew || (grew && tx.run.spec.governed === true)
}

export function reportTotals({ run, effects }: Transition): void {
  if (run.spec.parent && effects.at(-1)?.type !== 'totals') effects.push({ type: 'totals' })
}

export function totalsReportOf({ spec, head }: RunRecords): TotalsReport | undefined {
  const { steps, cost, unpriced } = head
  return spec.parent && { runId: spec.parent.runId, key: spec.parent.key, steps, cost, unpriced }
}

export function receiveTotals(tx: Transition, report: TotalsReport): TotalsAnswer {
  const { run } = tx
  const child = run.children.get(report.key)
  if (child && !run.ended) absorbTotals(tx, child, report)
  // A child of `on_failure` runs although this run is ending, and whatever the runs above say.
  if (child && !child.stop && !isUnderCeilings(run.plan, child)) return {}
  const { ending } = run.head
  return { next: run.ended ? undefined : totalsReportOf(run), stop: ending && (ending.abandon ? 'abandon' : 'cancel') }
}

export function costCeiling({ head, spec }: RunRecords): number | undefined {
  return head.maxCost ?? spec.maxCost
}

/** What counts toward the ceiling: this run and those that it retries. */
export function costSoFar({ head }: RunRecords): number {
  return addUsd(head.earlierCost ?? 0, head.cost)
}

export function governs(run: RunRecords, child: Child): boolean {
  const hasCeiling =
    run.spec.governed || run.plan.body.limits?.max_steps !== undefined || costCeiling(run) !== undefined
  return hasCeiling && isUnderCeilings(run.plan, child)
}

function addSteps(tx: Transition, steps: number): boolean {
  const { head, plan } = tx.run
  const max = plan.body.limits?.max_steps ?? Infinity
  const fits = head.steps + steps <= max
  head.steps = Math.min(head.steps + steps, max)
  if (!fits)
    requestEnd(tx, { status: 'failed', code: 'max_steps', error: `the run needs more than max_steps (${max})` })
  return fits
}

function addCost(tx: Transition, usd: number, unpriced: string | undefined): boolean {
  const { head } = tx.run
  if (usd <= 0 && (unpriced === undefined || head.unpriced !== undefined)) return false
  head.cost = addUsd(head.cost, Math.max(usd, 0))
  const isFirstUnpriced = head.unpriced === undefined
  head.unpriced ??= unpriced
  const max = costCeiling(tx.run)
  if (max !== undefined || isFirstUnpriced) checkPriced(tx, head.unpriced)
  if (max !== undefined && costSoFar(tx.run) > max) {
    requestEnd(tx, {
      status: 'failed',
      code: 'max_cost_usd',
      error: `the run${head.earlierCost ? ' and those that it retries' : ''} cost $${costSoFar(tx.run)}, over max_cost_usd (${max})`,
    })
  }
  return true
}

function checkPriced(tx: Transition, unpriced: string | undefined): void {
  const hasCeiling = costCeiling(tx.run) !== undefined
  if (unpriced === undefined || !(hasCeiling || enforcedBudgets(tx.run).length > 0)) return
  const error = `${hasCeiling ? 'max_cost_usd' : 'a budget'} is set, but a call of the model ${unpriced} has no token counts or no known price; send counts or cost_usd with its usage, or add it to STEPWARD_PRICES`
  requestEnd(tx, { status: 'failed', code: 'unpriced_usage', error })
}
