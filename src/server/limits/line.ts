/** The runs that a Gate knows, of which those with a ticket wait in its order, or in a `lane` of their own. */
import type { Table } from '../platform/ports.ts'
import { sortable, under } from '../platform/rows.ts'
import { records } from './records.ts'

export class Line<Entry extends { ticket?: number; lane?: string }> {
  readonly #table: Table<string>
  readonly #runs: string
  readonly #tickets: string

  constructor(table: Table<string>, prefix = '') {
    this.#table = table
    this.#runs = `${prefix}run/`
    this.#tickets = `${prefix}line/`
  }

  find(runId: string): Entry | undefined {
    return records.read(this.#table.get(this.#runs + runId))
  }

  put(runId: string, entry: Entry): void {
    this.#dropTicket(this.find(runId))
    this.#table.put(this.#runs + runId, records.encode(entry))
    if (entry.ticket !== undefined) this.#table.put(this.#rowOf(entry.ticket, entry.lane), records.encode(runId))
  }

  remove(runId: string): Entry | undefined {
    const entry = this.find(runId)
    this.#dropTicket(entry)
    if (entry) this.#table.delete(this.#runs + runId)
    return entry
  }

  /** The ids of the runs whose turn comes first. */
  front(limit: number): string[] {
    return this.#table.scan({ ...under(this.#tickets), limit }).map(([, text]) => records.decode(text))
  }

  /** It may read every entry. */
  withEmptyEntry(limit: number): string[] {
    const rows = this.#table.scan({ ...under(this.#runs), containing: [records.encode({})], limit })
    return rows.map(([key]) => key.slice(this.#runs.length))
  }

  #dropTicket(entry: Entry | undefined): void {
    if (entry?.ticket !== undefined) this.#table.delete(this.#rowOf(entry.ticket, entry.lane))
  }

  #rowOf(ticket: number, lane = this.#tickets): string {
    return lane + sortable(ticket)
  }
}
