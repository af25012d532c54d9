import type { OverviewTotal } from '../../wire/overview.ts'
import { dollars } from '../format.ts'

export const costOf = ({ cost_usd, unpriced_runs }: OverviewTotal): string => dollars(cost_usd, unpriced_runs > 0)

/** Never 0% of some, nor 100% of less than all. */
export function percent(part: number, whole: number): string {
  const rounded = Math.round((100 * part) / whole)
  if (rounded === 0 && part > 0) return 'under 1%'
  return rounded === 100 && part < whole ? 'over 99%' : `${rounded}%`
}
