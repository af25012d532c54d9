import type { HookDeliveries, HookDelivery } from '../../wire/operations.ts'

export const KEPT_MS = 7 * 86_400_000
const DELIVERIES_KEPT = 50

export const emptyLog = (): HookDeliveries => ({ deliveries: [], refused: [] })

/** Of two with the same time, the first given stays first. */
export const newestFirst = (deliveries: HookDelivery[]): HookDelivery[] =>
  deliveries.toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at))

/** Refusals are counted by their message, of which there are only a few, so they cannot crowd out a signed delivery. */
export function joinLogs(log: HookDeliveries, news: HookDeliveries): HookDeliveries {
  const refused = new Map(log.refused.map((tally) => [tally.message, tally]))
  for (const tally of news.refused) {
    const { count = 0, first_at = tally.first_at, last_at = tally.last_at } = refused.get(tally.message) ?? {}
    const latest = Date.parse(last_at) > Date.parse(tally.last_at) ? last_at : tally.last_at
    refused.set(tally.message, { ...tally, count: count + tally.count, first_at, last_at: latest })
  }
  return {
    deliveries: newestFirst([...news.deliveries, ...log.deliveries]).slice(0, DELIVERIES_KEPT),
    refused: [...refused.values()].sort((a, b) => Date.parse(b.last_at) - Date.parse(a.last_at)),
  }
}

export function since({ deliveries, refused }: HookDeliveries, fromMs: number): HookDeliveries {
  return {
    deliveries: deliveries.filter(({ at }) => Date.parse(at) >= fromMs),
    refused: refused.filter(({ last_at }) => Date.parse(last_at) >= fromMs),
  }
}
