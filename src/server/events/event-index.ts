/**
 * Says which of a project's mailboxes hold parked events, so that they can be listed. It has only hashes and times, and
 * is only a hint: the events are read from their mailboxes. It calls no other object.
 */
import type { Host, Platform } from '../platform/ports.ts'
import { sortable } from '../platform/rows.ts'
import type { EventIndexCalls, IndexChange, IndexQuery } from './client.ts'
import { records } from './records.ts'

export class EventIndex implements EventIndexCalls {
  readonly #host: Host

  constructor(host: Host, _platform: Platform) {
    this.#host = host
  }

  change({ add, remove }: IndexChange): void {
    const { keyed } = this.#host
    this.#host.transact(() => {
      for (const entry of remove) if (keyed.get(entry) !== undefined) keyed.delete(entry)
      if (add && keyed.get(add.entry) === undefined) keyed.put(add.entry, records.encode(add.eventHash))
    })
  }

  entries({ below, eventHash, limit }: IndexQuery): string[] {
    const containing = eventHash === undefined ? undefined : [eventHash]
    return this.#host.keyed.scan({ to: below, containing, limit, reverse: true }).map(([entry]) => entry)
  }

  entriesSince({ at, limit }: { at: number; limit: number }): string[] {
    return this.#host.keyed.scan({ from: sortable(at), limit }).map(([entry]) => entry)
  }
}
