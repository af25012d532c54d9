/** Keeping the Queue told: one offer for each pool that has an attempt ready, at the highest priority among those. */
import { fingerprint } from '../../../common/hash.ts'
import { firstInPool, type Rival, type RunState } from '../../../engine/index.ts'
import type { Front, Rivals } from '../../dispatch/client.ts'
import { queueForOffer } from '../../dispatch/spread.ts'
import type { Platform } from '../../platform/ports.ts'
import type { OfferTicket } from '../client.ts'
import type { Outbox } from './outbox.ts'

interface Offering {
  run: RunState
  outbox: Outbox
  platform: Platform
  /** By pool, how many attempts are ready. */
  offered(): ReadonlyMap<string, number>
}

/** The key may name a person, and a Queue's rows are not erased with the run. */
export const fairnessOf = ({ spec: { project, fairnessKey } }: RunState): string | undefined =>
  fairnessKey && fingerprint('fairness', project, fairnessKey).slice(0, 16)

export function withdrawOffers(
  outbox: Outbox,
  now: number,
  stands?: (pool: string, priority: number) => boolean,
): void {
  for (const [pool, offer] of outbox.offers.entries()) {
    if (stands?.(pool, offer.priority ?? 0)) continue
    outbox.offers.delete(pool)
    outbox.post({ type: 'offer', pool, ...offer, withdraw: true }, now)
  }
}

export function updateOffers(session: Offering, now: number, gaveWay?: true): void {
  const { run, outbox, platform } = session
  const offered = session.offered()
  withdrawOffers(outbox, now, (pool, priority) => offered.has(pool) && firstInPool(run, pool).priority === priority)
  for (const pool of offered.keys()) {
    if (outbox.offers.get(pool)) continue
    const queue = queueForOffer(platform, run.spec.project, run.spec.id)
    const offer = {
      seq: ++outbox.notes.revision,
      at: now,
      queue,
      priority: firstInPool(run, pool).priority || undefined,
    }
    outbox.offers.set(pool, offer)
    outbox.post({ type: 'offer', pool, ...offer, gaveWay }, now)
  }
}

/** After a claim. Returns how many attempts the offer still stands for. At 0 the claim withdraws it, which saves a message. */
export function redeemOffer(session: Offering, { pool, seq }: OfferTicket): number {
  const { run, outbox } = session
  const offer = outbox.offers.get(pool)
  if (offer?.seq !== seq) return 0
  const { priority, count } = firstInPool(run, pool)
  const ready = session.offered().has(pool) && priority === (offer.priority ?? 0) ? count : 0
  if (ready === 0) outbox.offers.delete(pool)
  // The claim shows that the Queue has the offer.
  outbox.messages.delete(`offer:${seq}`)
  return ready
}

export function rivalOf(run: RunState, { fronts, slots, toAny }: Rivals): Rival {
  const isOther = ({ definitionId, fairness }: Front): boolean =>
    definitionId !== run.spec.definitionId || fairness !== fairnessOf(run)
  const isDue = toAny || fronts.some((front) => front.newcomer && isOther(front))
  return { priority: fronts[0]?.priority ?? 0, slots: isDue ? slots : 0 }
}
