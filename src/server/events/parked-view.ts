import { fingerprint } from '../../common/hash.ts'
import { timestamp } from '../../common/time.ts'
import type { ParkedEvent } from '../../wire/runs.ts'
import { surelyKeptUntil } from './repeats.ts'
import type { StoredEvent } from './stored-events.ts'

/** For an event whose sender gave none. */
export const eventIdOf = (uid: string): string => `evt_${fingerprint(uid)}`

/** With its payload only if that is small. */
export function viewParked(mailbox: string, stored: StoredEvent): ParkedEvent {
  const { uid, event, key, eventId, at, payload } = stored
  return {
    id: `${mailbox}.${uid}`,
    event,
    key,
    event_id: event && (eventId ?? eventIdOf(uid)),
    parked_at: timestamp(at),
    expires_at: timestamp(surelyKeptUntil(stored)),
    payload: 'value' in payload ? payload.value : undefined,
  }
}
