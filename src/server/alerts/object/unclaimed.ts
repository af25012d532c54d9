/**
 * Finds the steps and events that have waited too long. Nothing happens at that moment, so they have to be looked for.
 * Each search covers those that began to wait in a period that follows the last one's, and asks after only some.
 */
import { isRefusal } from '../../../common/errors.ts'
import { timestamp } from '../../../common/time.ts'
import type { Incident } from '../../../wire/alerts.ts'
import { FIRST_QUEUE, type OfferName, queueOf } from '../../dispatch/client.ts'
import { parkedBetween } from '../../events/parked.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Platform } from '../../platform/ports.ts'
import { runOf } from '../../runs/client.ts'
import { briefError, idsOf } from '../incidents.ts'

const MAX_ASKED = 50
const MAX_LANES = 200

/** `after` is exclusive, and `until` is not. */
export interface Period {
  after: number
  until: number
}

export interface Found {
  incidents: Incident[]
  count: number
  /** False if the next search may as well cover this period again, which saves a row. */
  hasAsked: boolean
}

export type PoolOfRun = Pick<OfferName, 'runId' | 'pool'>

const keyOf = ({ runId, pool }: PoolOfRun): string => `${runId}/${pool}`

/**
 * A wide run keeps one offer for as long as workers take its steps. Such runs are `busy`, and are given to the next
 * search, in case those workers stop.
 */
export async function findUnclaimedSteps(
  platform: Platform,
  project: string,
  query: Period & { definitions?: string[] },
  wereBusy: PoolOfRun[],
): Promise<Found & { busy: PoolOfRun[] }> {
  const ask = (shard: number) => queueOf(platform, project, shard).offersMade(query)
  const first = await ask(FIRST_QUEUE)
  const answers = [first, ...(await mapInParallel(first.extras ?? [], ask))]
  const lanes = answers.flatMap(({ lanes }) => lanes).slice(0, MAX_LANES)
  const share = Math.ceil(MAX_ASKED / lanes.length)
  const sampled = new Set(lanes.flatMap(({ offers }) => offers.slice(0, share).map(keyOf)))
  const samples = [
    { offers: wereBusy.filter((offer) => !sampled.has(keyOf(offer))), unasked: 0 },
    ...lanes.map(({ offers, count }) => ({ offers: offers.slice(0, share), unasked: Math.max(count - share, 0) })),
  ]
  const found = { incidents: [] as Incident[], count: 0, busy: [] as PoolOfRun[] }
  await mapInParallel(samples, async ({ offers, unasked }) => {
    const waits = await mapInParallel(offers, (offer) => askRun(platform, offer, query.until))
    const incidents = waits.filter((wait) => typeof wait === 'object')
    found.incidents.push(...incidents)
    found.count += incidents.length + (incidents.length > 0 ? unasked : 0)
    found.busy.push(...offers.filter((_, at) => waits[at] === 'busy').map(({ runId, pool }) => ({ runId, pool })))
  })
  const hasAsked = lanes.length > 0 || found.busy.length < wereBusy.length
  return { ...found, busy: found.busy.slice(0, MAX_ASKED), hasAsked }
}

async function askRun(
  platform: Platform,
  { runId, pool }: PoolOfRun,
  until: number,
): Promise<Incident | 'busy' | 'gone'> {
  try {
    const wait = await runOf(platform, runId).longestWait({ pool })
    if (!wait) return 'gone'
    if (wait.since > until) return 'busy'
    const { run, stepKey, since } = wait
    const error = `no worker of the pool ${pool} has taken ${stepKey}. It needs code that serves version ${run.definition_version} of ${run.definition_id}`
    return { at: timestamp(since), ...idsOf(run), step_key: stepKey, pool, error: briefError(error) }
  } catch (error) {
    // One run that does not answer must not hide the others.
    if (isRefusal(error, 'unavailable')) return 'busy'
    throw error
  }
}

/** An event's key and payload may be a person's, and stay in the mailbox, where an erasure finds them. */
export async function findUnclaimedEvents(platform: Platform, project: string, period: Period): Promise<Found> {
  const parked = await parkedBetween(platform, project, period.after, period.until)
  const incidents = parked.map(({ id, event, parked_at }) => ({ at: parked_at, event, parked_event_id: id }))
  return { incidents, count: incidents.length, hasAsked: true }
}
