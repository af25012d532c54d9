/** Finds a Queue's offers by their age, for alerts. It reads the stored rows, and so leaves the order of turns alone. */
import type { Table } from '../platform/ports.ts'
import { sortable, under, walk } from '../platform/rows.ts'
import type { LaneSample, OfferName, OffersMadeQuery } from './client.ts'
import { readEntry } from './flow.ts'
import { flowRangeOf, lanePrefixOf } from './offer-names.ts'

const NAMED_PER_LANE = 50
/** Claims wait while it reads, so a lane's count stops short after this many rows. */
const ROWS_PER_LANE = 10_000

export function offersMade(table: Table<string>, query: OffersMadeQuery): LaneSample[] {
  const lanes: LaneSample[] = []
  for (let first = firstIn(table, { from: '' }); first; ) {
    const lane = under(lanePrefixOf(first))
    const sample = (query.definitions?.includes(first.definitionId) ?? true) && sampleLane(table, first, query)
    if (sample && sample.count > 0) lanes.push(sample)
    first = firstIn(table, { from: lane.to })
  }
  return lanes
}

function firstIn(table: Table<string>, range: { from: string; to?: string }): OfferName | undefined {
  const [row] = table.scan({ ...range, limit: 1 })
  return row && readEntry(row).name
}

/** Only within a fairness key are offers in the order of their age. */
function sampleLane(table: Table<string>, first: OfferName, { after, until }: OffersMadeQuery): LaneSample {
  const prefix = lanePrefixOf(first)
  const sample: LaneSample = { offers: [], count: 0 }
  let rows = 0
  for (let next: OfferName | undefined = first; next && rows++ < ROWS_PER_LANE; ) {
    const flow = flowRangeOf(prefix, next.fairness)
    for (const row of walk(table, { from: flow.from + sortable(after + 1), to: flow.from + sortable(until + 1) })) {
      if (sample.count++ < NAMED_PER_LANE) sample.offers.push(readEntry(row).name)
      if (rows++ >= ROWS_PER_LANE) break
    }
    next = firstIn(table, { ...under(prefix), from: flow.to })
  }
  return sample
}
