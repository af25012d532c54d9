/** Keeping the Queue told: one offer for each pool that has an attempt ready, and none otherwise. */
import type { OfferTicket } from '../client.ts'
import type { Outbox } from './outbox.ts'

/** By pool, how many attempts are ready. */
type Offered = ReadonlyMap<string, number>

export function updateOffers(outbox: Outbox, offered: Offered, now: number, pickQueue: () => number): void {
  for (const [pool, offer] of outbox.offers.entries()) {
    if (offered.has(pool)) continue
    outbox.offers.delete(pool)
    outbox.post({ type: 'offer', pool, ...offer, withdraw: true }, now)
  }
  for (const pool of offered.keys()) {
    if (outbox.offers.get(pool)) continue
    const offer = { seq: ++outbox.notes.revision, at: now, queue: pickQueue() }
    outbox.offers.set(pool, offer)
    outbox.post({ type: 'offer', pool, ...offer }, now)
  }
}

/** After a claim. Returns how many attempts the offer still stands for. At 0 the claim withdraws it, which saves a message. */
export function redeemOffer(outbox: Outbox, offered: Offered, { pool, seq }: OfferTicket): number {
  if (outbox.offers.get(pool)?.seq !== seq) return 0
  const ready = offered.get(pool) ?? 0
  if (ready === 0) outbox.offers.delete(pool)
  // The claim shows that the Queue has the offer.
  outbox.messages.delete(`offer:${seq}`)
  return ready
}
