/** The Catalog as one whole, over its shards and their volumes. */

import { type Platform, perIsolate } from '../platform/ports.ts'
import { allShards } from '../platform/shards.ts'
import { redactErrors } from '../redaction.ts'
import { catalogOf } from './address.ts'
import type { Found, Query } from './search.ts'
import type { Summary } from './summaries.ts'

/** When each volume was sealed, as far as this isolate has heard. A seal never moves. */
const sealsOf = perIsolate(() => new Map<string, number>())

export async function fileSummary(platform: Platform, shard: number, summary: Summary): Promise<void> {
  const createdAt = Date.parse(summary.run.created_at)
  const redacted = { ...summary, run: redactErrors(summary.run) }
  const seals = sealsOf(platform)
  for (let volume = 0; ; volume++) {
    const name = `${shard}/${volume}`
    if (createdAt > (seals.get(name) ?? Infinity)) continue
    const { sealedAt } = await catalogOf(platform, shard, volume).file(redacted)
    if (sealedAt !== undefined) seals.set(name, sealedAt)
    if (createdAt <= (sealedAt ?? Infinity)) return
  }
}

/** Up to `limit` rows, newest first. There may be fewer, or none, and yet more `below`. */
export async function searchCatalog(
  platform: Platform,
  query: Query,
): Promise<{ rows: Found['rows']; below?: string }> {
  const answers: Found[] = []
  await Promise.all(
    allShards(platform).map(async (shard) => {
      for (let volume = 0, more = true; more; volume++) {
        const found = await catalogOf(platform, shard, volume).search({ ...query, limit: query.limit + 1 })
        answers.push(found)
        more = found.sealed
      }
    }),
  )
  // Below the highest point where a search stopped, rows may be missing.
  const horizon =
    answers
      .map(({ reached }) => reached ?? '')
      .sort()
      .at(-1) ?? ''
  const merged = answers.flatMap(({ rows }) => rows).filter(({ position }) => position >= horizon)
  const rows = merged.sort((a, b) => (a.position < b.position ? 1 : -1)).slice(0, query.limit)
  return { rows, below: merged.length > rows.length ? rows.at(-1)?.position : horizon || undefined }
}
