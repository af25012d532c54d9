import { Buffer } from 'node:buffer'
import type { Table } from '../../server/platform/ports.ts'
import { OrderedRows } from './rows.ts'
import type { Counts } from './seams.ts'

const MAX_ROW_BYTES = 2_000_000

export interface StoredAlarm {
  readonly atMs: number
  /** Times that its handler has thrown. */
  readonly failures: number
}

/** The instance through which the disk is used. */
export interface Writer {
  /** Throws once the instance has been reset. */
  checkAlive(): void
  /** Makes `work` one commit, unless it is part of one already. */
  transact<Result>(work: () => Result): Result
}

function checkRow(key: string | number, value: string): void {
  const usable = typeof key === 'number' ? Number.isSafeInteger(key) : /^\p{ASCII}*$/u.test(key)
  if (!usable) throw new Error(`a key must be a whole number or ASCII text; got ${JSON.stringify(key)}`)
  const bytes = Buffer.byteLength(value)
  if (bytes >= MAX_ROW_BYTES) throw new Error(`row ${key} is ${bytes} bytes; a row holds under ${MAX_ROW_BYTES}`)
  if (!value.isWellFormed()) throw new Error(`row ${key} holds half of a surrogate pair, which SQLite would change`)
}

/** What outlives an object's instances: two tables and an alarm, with a log that undoes uncommitted writes. */
export class Disk {
  readonly numbered = new OrderedRows<number>()
  readonly keyed = new OrderedRows<string>()
  alarm: StoredAlarm | undefined
  readonly #undo: (() => void)[] = []
  readonly #counts: Counts

  constructor(counts: Counts) {
    this.#counts = counts
  }

  get uncommittedWrites(): number {
    return this.#undo.length
  }

  table<Key extends string | number>(rows: OrderedRows<Key>, writer: Writer): Table<Key> {
    return {
      get: (key) => {
        writer.checkAlive()
        this.#counts.rowsRead++
        return rows.get(key)
      },
      scan: (range) => {
        writer.checkAlive()
        const found = rows.scan(range)
        this.#counts.rowsRead += found.length + (range.skip ?? 0)
        return found
      },
      put: (key, value) => {
        checkRow(key, value)
        writer.transact(() => this.#write(rows, key, value))
      },
      delete: (key) => writer.transact(() => this.#write(rows, key, undefined)),
    }
  }

  setAlarm(atMs: number | null): void {
    const before = this.alarm
    if (atMs === null && !before) return
    this.alarm = atMs === null ? undefined : { atMs, failures: 0 }
    this.#undo.push(() => {
      this.alarm = before
    })
  }

  clear(): void {
    for (const [key] of this.numbered.all()) this.#write(this.numbered, key, undefined)
    for (const [key] of this.keyed.all()) this.#write(this.keyed, key, undefined)
  }

  /** Undoes all but the first `kept` uncommitted writes. */
  rollBack(kept: number): void {
    for (const undo of this.#undo.splice(kept).reverse()) undo()
  }

  commit(): void {
    this.#counts.commits++
    this.#counts.rowsWritten += this.#undo.splice(0).length
  }

  #write<Key extends string | number>(rows: OrderedRows<Key>, key: Key, value: string | undefined): void {
    const before = rows.get(key)
    if (before === undefined && value === undefined) return
    rows.set(key, value)
    this.#undo.push(() => rows.set(key, before))
  }
}
