/**
 * Keeps a mailbox in its project's `EventIndex` for as long as it has parked events. An entry is never used twice, so
 * a late removal is harmless, and a late addition leaves only an entry that the next list drops.
 */
import { fingerprint } from '../../common/hash.ts'
import { logUnlessRefusal, retryAt } from '../platform/alarms.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { sortable } from '../platform/rows.ts'
import { HOLD_OPEN_MS, within } from '../platform/waiting.ts'
import { eventIndexOf, type IndexChange } from './client.ts'
import { records } from './records.ts'
import type { StoredEvents } from './stored-events.ts'

export const LISTING = 'listing'
/** An event that comes this much later moves its mailbox to the top of the list again. */
export const MOVED_AFTER_MS = 60_000
/** How long a change may be on its way before the alarm sends it again. */
const RESEND_MS = 3_000
const MAX_OLD_ENTRIES = 8

interface Stored {
  project: string
  changedAt: number
  /** Missing once no event is parked. */
  add?: IndexChange['add']
  remove: string[]
}

export const mailboxOfEntry = (entry: string): string => entry.slice(entry.indexOf('/') + 1)

export class Listing {
  readonly #host: Host
  readonly #platform: Platform
  readonly #events: StoredEvents
  /** The row that the index is known to have acted on. Storing that would cost a row, where telling it again costs none. */
  #confirmed: string | undefined

  constructor(host: Host, platform: Platform, events: StoredEvents) {
    this.#host = host
    this.#platform = platform
    this.#events = events
  }

  isCurrent(entry: string): boolean {
    return records.read<Stored>(this.#row)?.add?.entry === entry
  }

  /** Follows the parked events, in the transaction that changed them. Returns when the alarm must `send`. */
  update(): number {
    const now = this.#platform.now()
    const stored = records.read<Stored>(this.#row)
    const [newest] = this.#events.newestParked(1)
    // An event that an earlier release parked has no name to show.
    if (newest?.project === undefined || newest.event === undefined) {
      if (stored?.add) this.#replace(stored, stored.project)
      return stored ? now + RESEND_MS : Infinity
    }
    if (stored?.add && newest.at < stored.changedAt + MOVED_AFTER_MS) return Infinity
    const entry = `${sortable(now)}-${this.#platform.randomHex(4)}/${this.#host.name}`
    this.#replace(stored, newest.project, { entry, eventHash: fingerprint(newest.event) })
    return now + RESEND_MS
  }

  /** Tells the index, unless it knows. Never rejects. */
  async send(): Promise<void> {
    const row = this.#row
    if (row === undefined || row === this.#confirmed) return
    const { project, add, remove } = records.decode<Stored>(row)
    try {
      await eventIndexOf(this.#platform, project).change({ add, remove })
      if (this.#row !== row) return
      this.#confirmed = row
      if (!add) this.#host.keyed.delete(LISTING)
    } catch (error) {
      logUnlessRefusal(this.#platform, error)
    }
  }

  /** For the alarm, which also has events to deliver and so waits only a moment. Returns when to send again. */
  async catchUp(): Promise<number> {
    this.#host.transact(() => this.update())
    if (this.#row === undefined || this.#row === this.#confirmed) return Infinity
    await within(this.#platform, HOLD_OPEN_MS, this.send())
    const unsent = this.#row === this.#confirmed ? undefined : records.read<Stored>(this.#row)
    return unsent ? retryAt(unsent.changedAt, this.#platform.now()) : Infinity
  }

  get #row(): string | undefined {
    return this.#host.keyed.get(LISTING)
  }

  #replace(before: Stored | undefined, project: string, add?: Stored['add']): void {
    const unconfirmed = before && this.#row !== this.#confirmed ? before.remove : []
    const remove = [...unconfirmed, ...(before?.add ? [before.add.entry] : [])].slice(-MAX_OLD_ENTRIES)
    const stored: Stored = { project, changedAt: this.#platform.now(), add, remove }
    this.#host.keyed.put(LISTING, records.encode(stored))
  }
}
