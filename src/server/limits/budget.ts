/** What has been spent under one budget key. A run sends running totals, so a repeated or overtaken charge adds nothing. */
import { DAY_MS } from '../../common/limits.ts'
import { addUsd } from '../../engine/index.ts'
import type { Table } from '../platform/ports.ts'
import { hasRows, sortable } from '../platform/rows.ts'
import type { BudgetCharge, BudgetTerms, BudgetUse } from './client.ts'
import { RateWindow } from './rate-window.ts'
import { records } from './records.ts'

const WINDOW = 'budget/window'
const TERMS = 'budget/terms'
const TOTALS = 'budget/total/'
/** A run's total is kept for one to two of these. By then the run has long stored that it was counted. */
const WEEK_MS = 7 * DAY_MS
const DELETED_AT_ONCE = 1_000
const LEAST_USD = 1e-9

const weekPrefix = (week: number): string => `${TOTALS}${sortable(week)}/`

export class Spending {
  readonly #table: Table<string>

  constructor(table: Table<string>) {
    this.#table = table
  }

  charge({ payer, totalUsd, countedUsd, ...terms }: BudgetCharge, now: number): BudgetUse {
    const week = Math.floor(now / WEEK_MS)
    // The next week too, since a clock can be set back.
    const known = (totalUsd > countedUsd ? [week - 1, week, week + 1] : []).map(
      (one) => records.read<number>(this.#table.get(weekPrefix(one) + payer)) ?? 0,
    )
    const moreUsd = addUsd(totalUsd, -Math.max(countedUsd, ...known))
    if (moreUsd > 0) {
      this.#window().add({ max: terms.maxUsd, perMs: terms.perMs }, moreUsd, now, now)
      this.#table.put(weekPrefix(week) + payer, records.encode(totalUsd))
    }
    const [before, after] = [this.#table.get(TERMS), records.encode(terms)]
    if (after !== before && (moreUsd > 0 || before)) this.#table.put(TERMS, after)
    return this.use(terms, now)
  }

  /** What is not given is as the latest run had it. */
  use(given: Partial<BudgetTerms>, now: number): BudgetUse {
    const stored = records.read<BudgetTerms>(this.#table.get(TERMS))
    if (!stored) return { spentUsd: 0 }
    const { maxUsd = stored.maxUsd, perMs = stored.perMs } = given
    const window = this.#window()
    const spentUsd = addUsd(window.usedAt(perMs, now), 0)
    const freeInMs = Math.max(window.whenFree({ max: maxUsd, perMs }, Math.min(LEAST_USD, maxUsd)) - now, 0)
    return { spentUsd, terms: { maxUsd, perMs }, freeInMs: spentUsd >= maxUsd ? freeInMs : undefined }
  }

  /** Forgets what has run out, and says when more will have. */
  expire(now: number): number {
    const windowEnd = this.#window().expire(now)
    if (windowEnd === Infinity) this.#table.delete(TERMS)
    const week = Math.floor(now / WEEK_MS)
    const old = this.#table.scan({ from: TOTALS, to: weekPrefix(week - 1), limit: DELETED_AT_ONCE })
    for (const [key] of old) this.#table.delete(key)
    if (old.length === DELETED_AT_ONCE) return now
    return Math.min(windowEnd, hasRows(this.#table, TOTALS) ? (week + 1) * WEEK_MS : Infinity)
  }

  #window(): RateWindow {
    return new RateWindow(this.#table, WINDOW)
  }
}

/** When a Gate that has just been charged should look for something to forget. */
export const firstExpiry = (now: number): number => now + WEEK_MS
