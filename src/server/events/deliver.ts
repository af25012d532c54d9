import type { Platform } from '../platform/ports.ts'
import { runOf } from '../runs/client.ts'
import type { Delivery, DeliveryAnswer } from './client.ts'

/** Takes each event to its run. A run that cannot be reached gives no answer, and its event stays reserved. */
export async function deliverAll(
  platform: Platform,
  deliveries: Delivery[],
  caller: 'router' | 'mailbox',
): Promise<DeliveryAnswer[]> {
  const results = await Promise.allSettled(
    deliveries.map(async (delivery) => {
      const { runId, waitId, uid } = delivery
      const answer = await runOf(platform, runId).deliver({ ...delivery, relayed: caller === 'mailbox' })
      return { runId, waitId, uid, taken: answer === 'taken' }
    }),
  )
  return results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []))
}
