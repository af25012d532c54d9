/** Removing from a mailbox what is too old to be wanted, and what an erasure left in its file. */
import { forgetSendings } from '../catalog/client.ts'
import { oldestLiveTree } from '../catalog/live-runs.ts'
import { wakeBy } from '../platform/alarms.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { hasRows, sortable } from '../platform/rows.ts'
import type { Sending } from './client.ts'
import { LISTING } from './listing.ts'
import { records } from './records.ts'
import { KEPT_MS, SEEN } from './repeats.ts'
import type { StoredEvents } from './stored-events.ts'

const PURGE_AT = 'purge'
/** The Catalog's notes of who sent events here, which it is told to forget once those events are gone. */
const SENDINGS = 'sending/'
const SENDINGS_AT_ONCE = 1_000
/** A mailbox with this many rows is not rewritten. */
const MAX_SCRUBBED_ROWS = 1_000

export class Cleanup {
  readonly #host: Host
  readonly #platform: Platform
  readonly #events: StoredEvents

  constructor(host: Host, platform: Platform, events: StoredEvents) {
    this.#host = host
    this.#platform = platform
    this.#events = events
  }

  get purgeAt(): number {
    return records.read<number>(this.#host.keyed.get(PURGE_AT)) ?? Infinity
  }

  /** Makes sure that a purge will follow an event that arrives `now`. */
  noteArrival(sending: Sending | undefined, now: number): void {
    const { keyed } = this.#host
    if (sending) keyed.put(`${SENDINGS}${sortable(now)}/${sending.nonce}`, records.encode(sending))
    if (this.purgeAt === Infinity) keyed.put(PURGE_AT, records.encode(now + KEPT_MS))
  }

  /** Throws if the Catalog cannot be reached, and is then still due. */
  async purgeIfDue(): Promise<void> {
    const { keyed } = this.#host
    const now = this.#platform.now()
    if (this.purgeAt > now) return
    const [old] = this.#events.parkedBetween(0, now - KEPT_MS + 1)
    const oldestLive = old ? await oldestLiveTree(this.#platform, old.project) : Infinity
    const next = this.#host.transact(() => this.#events.purge(now, oldestLive))
    const spent = this.#spentSendings(now)
    if (spent.length > 0) {
      await forgetSendings(
        this.#platform,
        spent.map(([, text]) => records.decode(text)),
      )
    }
    this.#host.transact(() => {
      for (const [key] of spent) keyed.delete(key)
      // This looks again, since an event may have arrived during those calls.
      if (this.#events.isEmpty && !hasRows(keyed, SENDINGS)) keyed.delete(PURGE_AT)
      else keyed.put(PURGE_AT, records.encode(spent.length === SENDINGS_AT_ONCE ? now : Math.min(next, now + KEPT_MS)))
    })
  }

  /** Writes the file anew, as deleted rows stay in it. A crash could lose its rows, so this is done only if all are hashes. */
  scrub(): void {
    const rows = this.#host.keyed.scan({ limit: MAX_SCRUBBED_ROWS })
    const onlyHashes = rows.every(
      ([key]) => key === PURGE_AT || key === LISTING || key.startsWith(SEEN) || key.startsWith(SENDINGS),
    )
    if (!onlyHashes || rows.length === MAX_SCRUBBED_ROWS) return
    const alarm = this.#host.alarm() ?? Infinity
    this.#host.rewrite(() => {
      for (const [key, text] of rows) this.#host.keyed.put(key, text)
      wakeBy(this.#host, Math.min(alarm, this.purgeAt), this.#platform.now())
    })
  }

  /** The rows of sendings that are older than every parked event, and than `KEPT_MS`. */
  #spentSendings(now: number): [string, string][] {
    const [oldest] = this.#events.parkedBetween(0, now)
    const to = SENDINGS + sortable(Math.min(oldest?.at ?? now, now - KEPT_MS + 1))
    return this.#host.keyed.scan({ from: SENDINGS, to, limit: SENDINGS_AT_ONCE })
  }
}
