/** The runs in a Gate's line that are under a run which holds a slot, here or at another Gate. */
import type { HeldAbove } from '../../engine/index.ts'
import type { Table } from '../platform/ports.ts'
import { hasRows, under } from '../platform/rows.ts'
import type { Blocked } from './client.ts'
import { records } from './records.ts'

const ALL = 'under/'
const MOST_HOLDERS_ELSEWHERE = 1_000
const WAITERS_AT_ONCE = 100

const prefixOf = ({ gate, runId }: HeldAbove): string => `${ALL}${gate}/${runId}/`

export class WaitingDescendants {
  readonly #table: Table<string>

  constructor(table: Table<string>) {
    this.#table = table
  }

  get isEmpty(): boolean {
    return !hasRows(this.#table, ALL)
  }

  add(waiter: string, above: HeldAbove[] = []): void {
    for (const holder of above) this.#table.put(prefixOf(holder) + waiter, records.encode({ holder, waiter }))
  }

  remove(waiter: string, above: HeldAbove[] = []): void {
    for (const holder of above) this.#table.delete(prefixOf(holder) + waiter)
  }

  /** One waiter for each holder. Those of the Gate named `own` are all listed. */
  blocked(own: string): Blocked[] {
    const here = under(`${ALL}${own}/`)
    return [
      ...this.#firstOfEach(here.from, here.to, Infinity),
      ...this.#firstOfEach(ALL, here.from, MOST_HOLDERS_ELSEWHERE),
      ...this.#firstOfEach(here.to, under(ALL).to, MOST_HOLDERS_ELSEWHERE),
    ]
  }

  waitersUnder(holder: HeldAbove, limit = WAITERS_AT_ONCE): string[] {
    const rows = this.#table.scan({ ...under(prefixOf(holder)), limit })
    return rows.map(([, text]) => records.decode<Blocked>(text).waiter)
  }

  *#firstOfEach(first: string, to: string, limit: number): Generator<Blocked> {
    for (let from = first, count = 0; count < limit; count++) {
      const blocked = records.read<Blocked>(this.#table.scan({ from, to, limit: 1 })[0]?.[1])
      if (!blocked) return
      yield blocked
      from = under(prefixOf(blocked.holder)).to
    }
  }
}
