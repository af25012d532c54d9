/** What a Catalog is asked for counts, and what it answers. */
import type { Period } from './buckets.ts'
import type { Totals } from './counts.ts'
import type { ErrorExample } from './errors.ts'
import type { Sums, Tally } from './tally.ts'

export interface CountsRequest {
  /** Only these. */
  definitions?: string[]
  period?: Period
}

/** Of the runs that ended in a period. */
export interface PeriodCounts {
  ended: Tally
  /** By the number of the interval. */
  trend: Record<string, Sums>
  /** By kind, for the commonest errors that still have a run. */
  examples: Record<string, ErrorExample | undefined>
}

export interface DefinitionCounts {
  id: string
  /** When it was first counted. */
  firstAt: number
  totals: Totals
  /** The ids of live runs that should have moved by now. */
  overdue: string[]
  period?: PeriodCounts
}

export interface CountsReport<Counts = DefinitionCounts> {
  definitions: Counts[]
  /** Some runs have yet to be counted. */
  isPartial: boolean
}
