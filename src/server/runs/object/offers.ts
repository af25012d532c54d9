/** Keeping the Queue told: one offer for each pool that has an attempt ready, and none otherwise. */
import { offerableGroups } from './leases.ts'
import type { RunState } from './state/run-state.ts'
import type { Offer } from './state/types.ts'
import { post, type Transition } from './transition.ts'

/** The offer that brought a claim here. */
export interface Ticket {
  pool: string
  seq: number
}

const slotOf = (offer: Offer): string => `offer:${offer.seq}`

export function readyIn(run: RunState, pool: string): number {
  return offerableGroups(run).reduce((count, group) => count + (group.pool === pool ? group.keys.size : 0), 0)
}

export function updateOffers(tx: Transition): void {
  const { run } = tx
  if (run.index.ready === 0 && run.offers.size === 0) return
  const pools = new Set(offerableGroups(run).map(({ pool }) => pool))
  for (const [pool, offer] of run.offers.entries()) {
    if (pools.has(pool)) continue
    run.offers.delete(pool)
    post(tx, slotOf(offer), { type: 'offer', pool, seq: offer.seq, at: offer.at, withdraw: true })
  }
  for (const pool of pools) {
    if (run.offers.get(pool)) continue
    const offer = { seq: ++run.head.revision, at: tx.now }
    run.offers.set(pool, offer)
    post(tx, slotOf(offer), { type: 'offer', pool, ...offer, store: run.refusals.size > 0 })
  }
}

/** After a claim. Returns how many attempts the offer still stands for; at 0 it is spent. */
export function redeem(tx: Transition, { pool, seq }: Ticket, granted: number): number {
  const { run } = tx
  const offer = run.offers.get(pool)
  if (offer?.seq !== seq) return 0
  const ready = readyIn(run, pool)
  const queueMayLackIt = run.outbox.get(slotOf(offer)) !== undefined
  if (ready === 0 && !offer.resent) {
    // The claim carries this answer back, which saves a message.
    run.offers.delete(pool)
    run.outbox.delete(slotOf(offer))
  } else if (ready > 0 && queueMayLackIt) {
    run.offers.set(pool, { ...offer, resent: true })
    // Handing it straight to the same worker again would spin.
    post(tx, slotOf(offer), { type: 'offer', pool, seq, at: offer.at, store: granted === 0 })
  }
  return ready
}
