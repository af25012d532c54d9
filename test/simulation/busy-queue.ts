import type { Offer } from '../../src/server/dispatch/client.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'

/** Takes each offer for a hundred, so that a seed's few runs are spread over the shards and gathered again. */
export class BusyQueue extends OBJECT_CLASSES.Queue {
  offer(offer: Offer) {
    return super.offer({ ...offer, spread: 100 * (offer.spread ?? 1) + 1 })
  }
}
