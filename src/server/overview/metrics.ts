import { addUsd } from '../../engine/index.ts'
import { END_STATUSES } from '../../wire/overview.ts'
import { readCounts, type SummedCounts, sumOfCounts } from '../catalog/counts/client.ts'
import { countUpTo } from '../catalog/counts/durations.ts'
import type { Tally } from '../catalog/counts/tally.ts'
import type { Caller } from '../platform/caller.ts'
import { backlogOf, type DefinitionBacklog } from './backlog.ts'
import { type Metric, type Sample, writeMetrics } from './exposition.ts'

export const MAX_DEFINITIONS = 200
export const MAX_BACKLOGS = 200
/** No definition or pool can have this name. */
const OTHERS = '(other)'
/** Each is the edge of a bin of durations, so the counts are exact. */
const BOUNDS_SECONDS = [0.1, 0.5, 1, 5, 10, 30, 60, 300, 900, 3_600, 18_000, 90_000]

export async function readMetrics(caller: Caller, project: string): Promise<string> {
  const { platform, definitions } = caller
  const [report, backlog] = await Promise.all([
    readCounts(platform, project, { definitions }),
    backlogOf(platform, project, caller),
  ])
  const partial: Metric = {
    name: 'stepward_counts_partial',
    type: 'gauge',
    help: '1 while runs from before an upgrade are being counted, and the run metrics are left out.',
    samples: [[{}, Number(report.isPartial)]],
  }
  // A counter that is catching up would look like a burst of runs.
  const counted = report.isPartial ? [] : boundDefinitions(report.definitions)
  return writeMetrics([...runMetrics(counted), ...backlogMetrics(backlog), partial], { project })
}

/** The first to be counted keep their names. Any other order would move counts between series, and counters would fall. */
function boundDefinitions(all: SummedCounts[]): SummedCounts[] {
  const named = all.toSorted((a, b) => a.firstAt - b.firstAt || (a.id < b.id ? -1 : 1))
  const others = named.splice(MAX_DEFINITIONS)
  return others.length > 0 ? [...named, sumOfCounts(OTHERS, others)] : named
}

function runMetrics(definitions: SummedCounts[]): Metric[] {
  const metric = (
    name: string,
    type: Metric['type'],
    help: string,
    of: (counts: SummedCounts) => number | Sample[],
  ) => {
    const samples = definitions.flatMap((counts) => {
      const own = of(counts)
      const list: Sample[] = typeof own === 'number' ? [[{}, own]] : own
      return list.map(([labels, ...rest]): Sample => [{ definition: counts.id, ...labels }, ...rest])
    })
    return { name: `stepward_${name}`, type, help, samples }
  }
  return [
    metric('runs_ended_total', 'counter', 'Runs that have ended.', ({ totals }) =>
      END_STATUSES.map((status) => [{ status }, totals.ended[status]]),
    ),
    metric('runs_running', 'gauge', 'Runs that have not ended.', ({ totals }) => totals.running),
    metric('runs_set_aside', 'gauge', 'Runs on which the engine has failed.', ({ totals }) => totals.setAside),
    metric('runs_overdue', 'gauge', 'Runs that should have moved five minutes ago.', ({ overdue }) => overdue.length),
    metric('run_duration_seconds', 'histogram', 'From start to end.', ({ totals }) => histogramOf(totals.ended)),
    metric('run_cost_usd_total', 'counter', 'The cost of ended runs, with the runs under them.', ({ totals }) => [
      [{ root: 'true' }, totals.ended.rootCostUsd],
      [{ root: 'false' }, addUsd(totals.ended.costUsd, -totals.ended.rootCostUsd)],
    ]),
    metric(
      'runs_unpriced_total',
      'counter',
      'Ended runs with usage that has no price.',
      ({ totals }) => totals.ended.unpriced,
    ),
  ]
}

function histogramOf({ durations, totalMs }: Tally): Sample[] {
  const count = countUpTo(durations, Infinity)
  return [
    ...BOUNDS_SECONDS.map((le): Sample => [{ le: String(le) }, countUpTo(durations, le * 1_000), '_bucket']),
    [{ le: '+Inf' }, count, '_bucket'],
    [{}, totalMs / 1_000, '_sum'],
    [{}, count, '_count'],
  ]
}

/** A pool's name may come from a run's input, so only the oldest backlogs are named. */
function backlogMetrics(oldestFirst: DefinitionBacklog[]): Metric[] {
  const groups = oldestFirst.slice(0, MAX_BACKLOGS).map((one) => ({
    labels: { definition: one.definitionId, pool: one.pool },
    members: [one],
  }))
  const others = oldestFirst.slice(MAX_BACKLOGS)
  if (others.length > 0) groups.push({ labels: { definition: OTHERS, pool: OTHERS }, members: others })
  const gauge = (name: string, help: string, of: (members: DefinitionBacklog[]) => number): Metric => ({
    name: `stepward_${name}`,
    type: 'gauge',
    help,
    samples: groups.map(({ labels, members }) => [labels, of(members)]),
  })
  const runsIn = (members: DefinitionBacklog[]): number => members.reduce((sum, { runs }) => sum + runs, 0)
  return [
    gauge('backlog_runs', 'Runs with a step that waits for a worker.', runsIn),
    gauge('backlog_unserved_runs', 'Those of them that no active worker serves.', (members) =>
      runsIn(members.filter(({ has_worker }) => !has_worker)),
    ),
    gauge(
      'backlog_age_seconds',
      'How long the oldest of them has waited.',
      ([oldest]) => (oldest?.age_ms ?? 0) / 1_000,
    ),
  ]
}
