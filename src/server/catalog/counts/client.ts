/** A project's counts, added up over its shards and their volumes. */
import type { Platform } from '../../platform/ports.ts'
import { projectCatalogOf, shardCatalogOf } from '../address.ts'
import { askEveryVolume } from '../client.ts'
import type { CountsReport, CountsRequest, DefinitionCounts, PeriodCounts } from './calls.ts'
import { addTotals, noTotals } from './counts.ts'
import { addSums, addTally, emptyTally, noSums } from './tally.ts'

export type SummedCounts = Required<DefinitionCounts>

export async function readCounts(
  platform: Platform,
  project: string,
  request: CountsRequest,
): Promise<CountsReport<SummedCounts>> {
  const reports = await askEveryVolume(platform, async (shard, volume) => {
    const own = await projectCatalogOf(platform, { project, shard, volume }).count({ request })
    return own ?? shardCatalogOf(platform, shard, volume).countRuns({ project, request })
  })
  const byId = new Map<string, DefinitionCounts[]>()
  for (const counts of reports.flatMap(({ definitions }) => definitions))
    byId.set(counts.id, [...(byId.get(counts.id) ?? []), counts])
  return {
    definitions: [...byId].map(([id, parts]) => sumOfCounts(id, parts)),
    isPartial: reports.some(({ isPartial }) => isPartial),
  }
}

export function sumOfCounts(id: string, parts: DefinitionCounts[]): SummedCounts {
  const period: PeriodCounts = { ended: emptyTally(), trend: {}, examples: {} }
  for (const { ended, trend, examples } of parts.flatMap((part) => part.period ?? [])) {
    addTally(period.ended, ended)
    for (const [point, sums] of Object.entries(trend))
      period.trend[point] = addSums(period.trend[point] ?? noSums(), sums)
    Object.assign(period.examples, examples)
  }
  return {
    id,
    firstAt: parts.reduce((first, { firstAt }) => Math.min(first, firstAt), Infinity),
    totals: parts.reduce((sum, { totals }) => addTotals(sum, totals), noTotals()),
    overdue: parts.flatMap(({ overdue }) => overdue),
    period,
  }
}
