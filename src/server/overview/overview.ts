import { timestamp } from '../../common/time.ts'
import type { DefinitionOverview, Overview, OverviewQuery, OverviewTotal, RunError } from '../../wire/overview.ts'
import type { Period } from '../catalog/counts/buckets.ts'
import type { PeriodCounts } from '../catalog/counts/calls.ts'
import { readCounts, type SummedCounts, sumOfCounts } from '../catalog/counts/client.ts'
import { percentile } from '../catalog/counts/durations.ts'
import { commonest } from '../catalog/counts/errors.ts'
import type { Sums, Tally } from '../catalog/counts/tally.ts'
import type { Caller } from '../platform/caller.ts'
import { checkAllowed } from '../projects/key-limits.ts'
import { backlogOf, type DefinitionBacklog, distinctRuns } from './backlog.ts'
import { periodOf } from './period.ts'

const ERRORS_SHOWN = 5
const OVERDUE_SHOWN = 5

export async function readOverview(caller: Caller, project: string, query: OverviewQuery): Promise<Overview> {
  const { platform, pools } = caller
  checkAllowed(caller, 'definitions', query.definition_id, 'definition_id')
  const definitions = query.definition_id === undefined ? caller.definitions : [query.definition_id]
  const period = periodOf(query, platform.now())
  const [report, backlog] = await Promise.all([
    readCounts(platform, project, { definitions, period }),
    backlogOf(platform, project, { definitions, pools }),
  ])
  const active = new Map(report.definitions.filter(hasRuns).map((counts) => [counts.id, counts]))
  // An offer can arrive before its run's summary.
  const ids = new Set([...active.keys(), ...backlog.map(({ definitionId }) => definitionId)])
  return {
    since: timestamp(period.since),
    until: timestamp(period.until),
    interval_ms: period.intervalMs,
    is_partial: report.isPartial,
    total: figuresOf(sumOfCounts('', [...active.values()]), period, 'rootCostUsd'),
    definitions: [...ids].sort().map((id) => overviewOf(active.get(id) ?? sumOfCounts(id, []), period, backlog)),
  }
}

const hasEnded = ({ durations }: Tally): boolean => durations.length > 0
const hasRuns = ({ totals, period }: SummedCounts): boolean => totals.running > 0 || hasEnded(period.ended)

function overviewOf(counts: SummedCounts, period: Period, backlog: DefinitionBacklog[]): DefinitionOverview {
  const pools = backlog.filter(({ definitionId }) => definitionId === counts.id)
  return {
    definition_id: counts.id,
    ...figuresOf(counts, period, 'costUsd'),
    errors: errorsOf(counts.period),
    backlog: pools.map(({ definitionId: _id, repeats: _repeats, ...inPool }) => inPool),
    backlog_runs: distinctRuns(pools),
    overdue_run_ids: counts.overdue.slice(0, OVERDUE_SHOWN),
  }
}

function figuresOf(counts: SummedCounts, period: Period, cost: 'costUsd' | 'rootCostUsd'): OverviewTotal {
  const { ended, trend } = counts.period
  const { succeeded, failed, timed_out, cancelled, durations, longestMs } = ended
  const length = Math.ceil((period.until - period.since) / period.intervalMs)
  const series = (name: keyof Sums): number[] => Array.from({ length }, (_, point) => trend[point]?.[name] ?? 0)
  const at = (percent: number): number => Math.min(percentile(durations, percent), longestMs)
  return {
    runs: { running: counts.totals.running, succeeded, failed, timed_out, cancelled },
    set_aside: counts.totals.setAside,
    overdue: counts.overdue.length,
    duration_ms: hasEnded(ended) ? { p50: at(50), p95: at(95), p99: at(99), max: longestMs } : undefined,
    cost_usd: ended[cost],
    unpriced_runs: ended.unpriced,
    trend: {
      succeeded: series('succeeded'),
      failed: series('failed'),
      timed_out: series('timed_out'),
      cancelled: series('cancelled'),
      cost_usd: series(cost),
    },
  }
}

function errorsOf({ ended, examples }: PeriodCounts): RunError[] {
  const errors = commonest(ended.errors).flatMap(([kind, { count }]) => {
    const example = examples[kind]
    return example ? [{ count, ...example }] : []
  })
  return errors.slice(0, ERRORS_SHOWN)
}
