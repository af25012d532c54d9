/** The waits of one mailbox that have no event yet, in the order of their deadlines. */
import type { Table } from '../platform/ports.ts'
import { sortable, under, walk } from '../platform/rows.ts'
import type { Wait } from './client.ts'
import { records } from './records.ts'
import { KEPT_MS } from './repeats.ts'

const WAITS = 'wait/'
const CANCEL_RULES = 'listener/'
/** The first wait that is read is nearly always the one that is wanted. */
const SHORT_PAGE_ROWS = 4

const keyOf = ({ listener, until, runId, waitId }: Wait): string =>
  `${listener ? CANCEL_RULES : WAITS}${sortable(until)}/${runId}/${waitId}`

/** An `open` that lands after its `close` leaves a wait that nobody will close, so at `checkAt` the run is asked. */
type StoredWait = Wait & { checkAt?: number }

export class OpenWaits {
  readonly #table: Table<string>

  constructor(table: Table<string>) {
    this.#table = table
  }

  add(wait: Wait, now: number): void {
    if (!this.#table.get(keyOf(wait))) this.#put(wait, now)
  }

  /** Puts off the next check of a wait that is still there. */
  renew(wait: Wait, now: number): void {
    if (this.#table.get(keyOf(wait))) this.#put(wait, now)
  }

  /** Only the first wait and the first rule are checked. While those are live the mailbox is needed anyway. */
  nextToCheck(): { checkAt: number; wait?: Wait } {
    let next: { checkAt: number; wait?: Wait } = { checkAt: Infinity }
    for (const prefix of [WAITS, CANCEL_RULES]) {
      const wait = records.read<StoredWait>(this.#table.scan({ ...under(prefix), limit: 1 })[0]?.[1])
      const checkAt = wait ? (wait.checkAt ?? wait.from + KEPT_MS) : Infinity
      if (checkAt < next.checkAt) next = { checkAt, wait }
    }
    return next
  }

  remove(wait: Wait): void {
    this.#table.delete(keyOf(wait))
  }

  /** Who gets an event that arrives `at`: one wait, or all for a broadcast, and every `cancel_on` rule. */
  recipients(at: number, broadcast: boolean): Wait[] {
    const waits = broadcast ? this.#openAt(WAITS, at) : this.first(at, () => true)
    return [...waits, ...this.#openAt(CANCEL_RULES, at)]
  }

  /** Of the waits that were open `at` and that `accepts` takes, the soonest to expire. Empty if there is none. */
  first(at: number, accepts: (wait: Wait) => boolean): Wait[] {
    for (const wait of this.#openAt(WAITS, at, SHORT_PAGE_ROWS)) if (accepts(wait)) return [wait]
    return []
  }

  #put(wait: Wait, now: number): void {
    this.#table.put(keyOf(wait), records.encode({ ...wait, checkAt: now + KEPT_MS } satisfies StoredWait))
  }

  *#openAt(prefix: string, at: number, pageRows?: number): Generator<Wait> {
    const range = { ...under(prefix), from: prefix + sortable(at + 1) }
    for (const [, text] of walk(this.#table, range, pageRows)) yield records.decode(text)
  }
}
