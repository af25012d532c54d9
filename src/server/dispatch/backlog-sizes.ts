/** How many runs wait for a worker in each pool, and since when. */
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { after, under } from '../platform/rows.ts'
import { type BacklogSize, FIRST_QUEUE, queueOf } from './client.ts'
import { readEntry } from './flow.ts'
import type { Lane } from './lane.ts'
import { kindKeyOf } from './offer-names.ts'

const records = recordFormat(1)

const LONG_LANES_ROW = 6
const PAGE_ROWS = 1_000
/** Counting reads every offer, so a lane longer than a page is counted only this often. */
const COUNT_EVERY_MS = 60_000

/** By the lane's prefix, how many offers lay past its first page, and when. */
type LongLanes = Record<string, { beyond: number; at: number }>

/** For the lanes of one Queue. */
export function measureLanes(host: Host, lanes: Lane[], now: number): BacklogSize[] {
  const known = records.read<LongLanes>(host.numbered.get(LONG_LANES_ROW)) ?? {}
  const long: LongLanes = {}
  const counted = new Set<string>()
  const sizes = lanes.flatMap(({ prefix, pool, definitionId }): BacklogSize[] => {
    const page = host.keyed.scan({ ...under(prefix), limit: PAGE_ROWS })
    const [last] = page[PAGE_ROWS - 1] ?? []
    const earlier = known[prefix]
    if (last !== undefined) {
      const isFresh = earlier && now < earlier.at + COUNT_EVERY_MS
      long[prefix] = isFresh ? earlier : { beyond: countOffers(host, after(last), under(prefix).to), at: now }
    }
    const offers = page.map((row) => readEntry(row).name).sort((a, b) => a.at - b.at)
    const repeats = offers.filter(({ runId }) => counted.has(runId)).length
    for (const { runId } of offers) counted.add(runId)
    const [oldest] = offers
    const runs = page.length + (long[prefix]?.beyond ?? 0)
    return oldest ? [{ pool, definitionId, runs, repeats, oldestAt: oldest.at, version: oldest.version }] : []
  })
  if (JSON.stringify(long) !== JSON.stringify(known)) host.numbered.put(LONG_LANES_ROW, records.encode(long))
  return sizes
}

function countOffers({ keyed }: Host, first: string, to: string): number {
  for (let count = 0, from = first; ; count += PAGE_ROWS) {
    const [row] = keyed.scan({ from, to, skip: PAGE_ROWS - 1, limit: 1 })
    if (!row) return count + keyed.scan({ from, to, limit: PAGE_ROWS }).length
    from = after(row[0])
  }
}

/** One for each pool and definition, over all of a project's Queues. */
export async function readBacklog(platform: Platform, project: string): Promise<BacklogSize[]> {
  const { sizes, extras = [] } = await queueOf(platform, project, FIRST_QUEUE).measure()
  const others = await Promise.all(extras.map((shard) => queueOf(platform, project, shard).measure()))
  const byKind = new Map<string, BacklogSize>()
  for (const size of [...sizes, ...others.flatMap((other) => other.sizes)]) {
    const known = byKind.get(kindKeyOf(size))
    const older = known && known.oldestAt < size.oldestAt ? known : size
    const sum = (name: 'runs' | 'repeats'): number => size[name] + (known?.[name] ?? 0)
    byKind.set(kindKeyOf(size), { ...older, runs: sum('runs'), repeats: sum('repeats') })
  }
  return [...byKind.values()]
}
