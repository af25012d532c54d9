/**
 * A Mailbox is where events meet waits, for one `(project, event, key)`. An event is reserved for a wait and stays so
 * until that wait's run answers, for good, that it took it or never will. The caller that brought about a reservation
 * delivers the event, and the Mailbox's alarm does so if that caller fails.
 */
import { fingerprint } from '../../common/hash.ts'
import type { Json } from '../../common/json-types.ts'
import type { Delivery } from '../../engine/index.ts'
import type { ParkedEvent } from '../../wire/runs.ts'
import type { Sending } from '../catalog/calls.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { Period } from '../runs/client.ts'

export type { Delivery, Period, Sending }

/** One run's wait for one event name. */
export interface Wait {
  runId: string
  waitId: string
  event: string
  /** It takes events that arrived from `from` up to, but not at, `until`. */
  from: number
  until: number
  /** Set for a `cancel_on` rule, which hears of an event without using it up. */
  listener?: boolean
  /** When its tree began. */
  began?: number
  /** When a retry began its tree over. What was a repeat before then is not for it. */
  restarted?: number
}

/** Kept only with the event itself, so that it can be shown while it is parked. An older release kept none. */
export interface EventNames {
  event?: string
  key?: string
  eventId?: string
}

export interface IncomingEvent extends EventNames {
  project?: string
  sending?: Sending
  payload: Json
  digest: string
  idHash?: string
  /** The id only makes the router's own retries safe. The sender gave none, so its repeats are known by their payload. */
  idIsGenerated?: boolean
  broadcast?: boolean
}

export interface AcceptedEvent {
  /** For a duplicate with no id, that of the event which it repeats. */
  uid: string
  duplicate?: boolean
  /** If it is parked: a tree that begins by then can take it. */
  expiresAt: number
  deliveries: Delivery[]
  /** There are others, which are left to the alarm. */
  hasMore?: boolean
}

export type DeliveryAnswer = Pick<Delivery, 'runId' | 'waitId' | 'uid'> & { taken: boolean }

export interface ParkedAddress {
  project: string
  uid: string
}

export interface ParkedQuery {
  project: string
  limit: number
  /** A uid. */
  below?: string
  /** The index's entry that led here. */
  entry?: string
}

export interface MailboxCalls {
  publish(event: IncomingEvent): AcceptedEvent
  /** Takes runs' answers. Returns where the refused events go next. */
  settle(answers: DeliveryAnswer[]): Delivery[]
  /** Reserves a parked event for the wait or, with none, registers the wait. `undecided`: one may yet come free. */
  open(wait: Wait): Delivery | 'undecided' | undefined
  /** Reserves a parked event as `open` does, but registers nothing: it may land after the wait's `close`. */
  peek(wait: Wait): Delivery | undefined
  /** At the wait's deadline. `closed` is a promise that no event acknowledged in time can still reach it. */
  expire(wait: Wait): Promise<Delivery | 'closed' | 'undecided'>
  /** The wait is over. Whatever is reserved for it, other than the event that it `took`, is free again. */
  close(closing: { wait: Wait; took?: string }): Promise<undefined>
  /** True if events are parked from this period, which the caller must decide about. */
  eraseUnlessParked(period: Period): boolean
  eraseParked(period: Period): void
  eraseSentBy(sender: { user: string }): void
  /** Newest first. Nothing if the index should no longer have that `entry`. */
  listParked(query: ParkedQuery): ParkedEvent[] | undefined
  readParked(address: ParkedAddress): ParkedEvent | undefined
  deleteParked(address: ParkedAddress): true | undefined
  /** For the sweep: sets the alarm again. True while events are reserved. */
  repair(): boolean
}

/** An entry is `<time>-<nonce>/<mailbox>`. */
export interface IndexChange {
  add?: { entry: string; eventHash: string }
  remove: string[]
}

export interface IndexQuery {
  below?: string
  eventHash?: string
  limit: number
}

export interface EventIndexCalls {
  change(change: IndexChange): void
  /** Newest first. */
  entries(query: IndexQuery): string[]
  /** Oldest first. */
  entriesSince(query: { at: number; limit: number }): string[]
}

export const eventIndexOf = (platform: Platform, project: string): Stub<EventIndexCalls> =>
  stub(platform, 'EventIndex', project)

/** Named by a hash, so that a key leaves no trace of itself. */
export const mailboxName = (project: string, event: string, key: string): string => fingerprint(project, event, key)

export function mailboxOf(platform: Platform, project: string, event: string, key: string): Stub<MailboxCalls> {
  return mailboxNamed(platform, mailboxName(project, event, key))
}

export function mailboxNamed(platform: Platform, name: string): Stub<MailboxCalls> {
  return stub(platform, 'Mailbox', name)
}
