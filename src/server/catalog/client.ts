/** The Catalog as one whole, over its shards and their volumes. */
import { alertsOf } from '../alerts/client.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import type { Stub } from '../platform/rpc.ts'
import { redactErrors } from '../redaction.ts'
import { enableSweep } from '../sweep/enable.ts'
import { catalogName, projectCatalogOf, shardCatalogOf } from './address.ts'
import type {
  CatalogAddress,
  CheckPlan,
  Count,
  Found,
  FromVolume,
  Query,
  Retention,
  SenderCalls,
  Sending,
  Stored,
  Summary,
} from './calls.ts'
import { beyond, countOf, formatOf, mergeFound } from './queries.ts'
import { askEveryShard, noteShard } from './shards.ts'
import { announceVisit } from './visits.ts'

/** When each volume was sealed, as far as this isolate has heard. A seal never moves. */
const sealsOf = perIsolate(() => new Map<string, number>())

/** Resolves once lists show the summary and the sweep will act on it. */
export async function fileSummary(
  platform: Platform,
  shard: number,
  unredacted: Summary,
): Promise<Pick<Stored, 'userErasedAgoMs'>> {
  const summary = { ...unredacted, run: redactErrors(unredacted.run) }
  const createdAt = Date.parse(summary.run.created_at)
  const seals = sealsOf(platform)
  enableSweep(platform)
  if (shard > 0) await noteShard(platform, shard)
  for (let volume = 0; ; volume++) {
    const address = { project: summary.run.project, shard, volume }
    if (createdAt > (seals.get(catalogName(address)) ?? Infinity)) continue
    const { sealedAt, unconfirmed, userErasedAgoMs, alertFeed }: Stored =
      (await projectCatalogOf(platform, address).store({ summary })) ??
      (await shardCatalogOf(platform, shard, volume).file(summary))
    if (unconfirmed) await announceVisit(platform, shardCatalogOf(platform, shard, 0), address, unconfirmed)
    if (alertFeed) await alertsOf(platform, address.project).eraseRun({ runId: summary.run.run_id, feed: alertFeed })
    if (sealedAt !== undefined) seals.set(catalogName(address), sealedAt)
    if (createdAt <= (sealedAt ?? Infinity)) return { userErasedAgoMs }
  }
}

/** Up to `limit` rows. There may be fewer, or none, and yet more `below` or `above`. `prepare` precedes each search. */
export async function searchCatalog(
  platform: Platform,
  wanted: Query,
  prepare?: (address: CatalogAddress) => Promise<void>,
): Promise<Pick<Found, 'rows'> & Pick<Query, 'below' | 'above'>> {
  // One row more tells a last page from a full one.
  const query = { ...wanted, limit: wanted.limit + 1 }
  const format = formatOf(query)
  const answers = await askEveryVolume(platform, async (shard, volume) => {
    const address = { project: query.project, shard, volume }
    if (prepare) await prepare(address)
    const found = await projectCatalogOf(platform, address, format).list({ query })
    return found ?? shardCatalogOf(platform, shard, volume, format).search(query)
  })
  const { rows, reached } = mergeFound(answers, wanted)
  return { rows, ...beyond(wanted, reached) }
}

/** Counts no further than `limit`. */
export async function countInCatalog(platform: Platform, wanted: Query): Promise<Count> {
  const query = { ...wanted, limit: wanted.limit + 1 }
  const counts = await askEveryVolume(platform, async (shard, volume) => {
    const counted = await projectCatalogOf(platform, { project: query.project, shard, volume }).countMatches({ query })
    if (counted) return counted
    const { sealed, ...found } = await shardCatalogOf(platform, shard, volume, formatOf(query)).search(query)
    return { ...countOf(found, query), sealed }
  })
  const sum = counts.reduce((total, { count }) => total + count, 0)
  return { count: Math.min(sum, wanted.limit), exact: sum <= wanted.limit && counts.every(({ exact }) => exact) }
}

/** A search after this finds each run of the user that the Catalog has, and the others learn of the erasure when it does. */
export async function noteErasedUser(platform: Platform, address: CatalogAddress, userId: string): Promise<void> {
  const { unconfirmed } = await projectCatalogOf(platform, address).noteErasedUser({ userId })
  if (unconfirmed) await announceVisit(platform, shardCatalogOf(platform, address.shard, 0), address, unconfirmed)
}

export async function askEveryVolume<Answer>(
  platform: Platform,
  ask: (shard: number, volume: number) => Promise<FromVolume<Answer>>,
): Promise<Answer[]> {
  const askFrom = async (shard: number, volume: number): Promise<Answer[]> => {
    const answer = await ask(shard, volume)
    return answer.sealed ? [answer, ...(await askFrom(shard, volume + 1))] : [answer]
  }
  return (await askEveryShard(platform, (shard) => askFrom(shard, 0))).flat()
}

/** It keeps what belongs to no shard: schedule checks and retention settings. */
const firstCatalog = (platform: Platform) => shardCatalogOf(platform, 0, 0)

export const planScheduleChecks = (platform: Platform, plan: CheckPlan): Promise<void> =>
  firstCatalog(platform).planChecks(plan)

const sendersOf = (platform: Platform, project: string | undefined): Stub<SenderCalls> =>
  project === undefined ? firstCatalog(platform) : projectCatalogOf(platform, { project, shard: 0, volume: 0 })

/** Records that a mailbox is being sent an event in a user's name, so that erasing the user finds it. */
export const noteSending = (platform: Platform, sending: Sending): Promise<void> =>
  sendersOf(platform, sending.project).noteSending(sending)

/** Some of the user's sendings; none only if none is left. */
export async function sendingsOf(platform: Platform, project: string, user: string): Promise<Sending[]> {
  return (await Promise.all([project, undefined].map((of) => sendersOf(platform, of).sendingsOf({ user })))).flat()
}

export async function forgetSendings(platform: Platform, sendings: Sending[]): Promise<void> {
  for (const project of new Set(sendings.map((sending) => sending.project)))
    await sendersOf(platform, project).forgetSendings(sendings.filter((sending) => sending.project === project))
}

export const readRetention = (platform: Platform): Promise<Retention> => firstCatalog(platform).retention()

export const writeRetention = (platform: Platform, project: string, retentionMs: number | null): Promise<void> =>
  firstCatalog(platform).setRetention({ project, retentionMs })
