import { fingerprint } from '../../common/hash.ts'
import { canonicalJson } from '../../common/json.ts'
import { timestamp } from '../../common/time.ts'
import type { EventReceipt, EventRequest } from '../../wire/runs.ts'
import { noteSending } from '../catalog/client.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import { planMailboxCheck } from './checks.ts'
import { mailboxName, mailboxOf } from './client.ts'
import { deliverAll } from './deliver.ts'
import { eventIdOf } from './parked-view.ts'

/** How many waits in a row may turn out to have ended before the event is left to the Mailbox's alarm. */
const MAX_ROUNDS = 20

export async function publishEvent(
  { platform }: Caller,
  request: InProject<Omit<EventRequest, 'key'>> & { key: string; idIsGenerated?: boolean },
): Promise<EventReceipt> {
  const { project, event, key, payload = null, broadcast, idIsGenerated } = request
  const mailbox = mailboxOf(platform, project, event, key)
  const idHash = request.event_id === undefined ? undefined : fingerprint(request.event_id)
  const sending =
    request.user_id === undefined
      ? undefined
      : {
          user: fingerprint(project, request.user_id),
          mailbox: mailboxName(project, event, key),
          nonce: platform.randomHex(8),
          project,
        }
  // The index goes first, so that no event is ever stored where an erasure would not look.
  if (sending) await noteSending(platform, sending)
  const digest = fingerprint(canonicalJson(payload))
  const names = { event, key, eventId: request.event_id }
  const accepted = await mailbox.publish({
    ...names,
    project,
    payload,
    digest,
    idHash,
    idIsGenerated,
    broadcast,
    sending,
  })
  let { deliveries, hasMore: isLeftToAlarm } = accepted
  let delivered = false
  for (let round = 0; round < MAX_ROUNDS && deliveries.length > 0; round++) {
    const answers = await deliverAll(platform, deliveries, 'router')
    const refusals = answers.filter(({ taken }) => !taken)
    delivered ||= refusals.length < answers.length
    // A run that takes an event tells the mailbox itself.
    const next = refusals.length > 0 ? await mailbox.settle(refusals).catch(() => undefined) : []
    isLeftToAlarm ||= answers.length < deliveries.length || !next
    deliveries = next ?? []
  }
  // The event is safe, but an alarm can be dropped. It is acknowledged only once the sweep would make that good.
  if (isLeftToAlarm || deliveries.length > 0) await planMailboxCheck(platform, mailboxName(project, event, key))
  const event_id = request.event_id ?? eventIdOf(accepted.uid)
  if (accepted.duplicate) return { outcome: 'duplicate', event_id }
  if (delivered) return { outcome: 'delivered', event_id }
  return { outcome: 'parked', event_id, expires_at: timestamp(accepted.expiresAt) }
}
