import { Buffer } from 'node:buffer'
import type { SqlValue, Table } from '../../server/platform/ports.ts'
import { OrderedRows } from './rows.ts'
import { SqlDatabase } from './sqlite.ts'

const MAX_ROW_BYTES = 2_000_000
const MAX_SQL_VALUES = 100

type Counts = Record<'rowsRead' | 'rowsWritten' | 'commits', number>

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

/** What outlives an object's instances: two tables, a SQL database and an alarm, with a log that undoes unconfirmed writes. */
export class Disk {
  readonly numbered = new OrderedRows<number>()
  readonly keyed = new OrderedRows<string>()
  alarm: StoredAlarm | undefined
  /** Made by the first statement. */
  #database: SqlDatabase | undefined
  /** `rows` is what the write is billed as. */
  readonly #uncommitted: { rows: number; undo(): void }[] = []
  /** The commits that a crash can still lose, oldest first. */
  readonly #unconfirmed: { atMs: number; undo(): void }[] = []
  #savepoints = 0
  readonly #counts: Counts

  constructor(counts: Counts) {
    this.#counts = counts
  }

  get uncommittedWrites(): number {
    return this.#uncommitted.length
  }

  get unconfirmedCommits(): number {
    return this.#unconfirmed.length
  }

  get bytes(): number {
    return this.numbered.bytes + this.keyed.bytes + (this.#database?.bytes ?? 0)
  }

  /** Every row of every table. A SQL row comes as JSON, with its table's name in place of a key. */
  allRows(): [key: string | number, value: string][] {
    const database = this.#database
    const rowsOf = (table: string) => database?.query(`SELECT * FROM ${table}`) ?? []
    const sqlRows = (database?.tables() ?? []).flatMap((table) =>
      rowsOf(table).map((row): [string, string] => [table, JSON.stringify(row)]),
    )
    return [...this.numbered.all(), ...this.keyed.all(), ...sqlRows]
  }

  /** Counts the rows that a statement returns or changes. Cloudflare also counts rows passed over and index entries. */
  sql<Row>(writer: Writer, query: string, values: SqlValue[]): Row[] {
    writer.checkAlive()
    if (values.length > MAX_SQL_VALUES) throw new Error(`${values.length} values; a statement takes ${MAX_SQL_VALUES}`)
    const rows = /^\s*SELECT\b/.test(query)
      ? this.#sqlDatabase().query<Row>(query, values)
      : writer.transact(() => this.#writeSql<Row>(query, values))
    this.#counts.rowsRead += rows.length
    return rows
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
    const undo = (): void => {
      this.alarm = before
    }
    this.#uncommitted.push({ rows: 1, undo })
  }

  clear(): void {
    for (const [key] of this.numbered.all()) this.#write(this.numbered, key, undefined)
    for (const [key] of this.keyed.all()) this.#write(this.keyed, key, undefined)
    for (const table of this.#database?.tables() ?? []) this.#writeSql(`DROP TABLE ${table}`, [])
  }

  /** Undoes all but the first `kept` uncommitted writes. */
  rollBack(kept: number): void {
    for (const { undo } of this.#uncommitted.splice(kept).reverse()) undo()
  }

  commit(atMs: number): void {
    const writes = this.#uncommitted.splice(0)
    this.#counts.commits++
    for (const { rows } of writes) this.#counts.rowsWritten += rows
    const undo = (): void => {
      for (const write of writes.reverse()) write.undo()
    }
    this.#unconfirmed.push({ atMs, undo })
    if (this.#savepoints === 0) return
    this.#database?.query('COMMIT')
    this.#savepoints = 0
    // SQLite cannot take a commit back, so one with SQL in it is never lost.
    this.confirmUpTo(atMs)
  }

  confirmUpTo(atMs: number): void {
    const firstLater = this.#unconfirmed.findIndex((commit) => commit.atMs > atMs)
    this.#unconfirmed.splice(0, firstLater < 0 ? this.#unconfirmed.length : firstLater)
  }

  /** Undoes that many of the newest commits. The others are then on disk for good. */
  loseCommits(count: number): void {
    for (const { undo } of this.#unconfirmed.splice(0).reverse().slice(0, count)) undo()
  }

  #sqlDatabase(): SqlDatabase {
    this.#database ??= new SqlDatabase()
    return this.#database
  }

  /** Each statement has a savepoint, so that it is undone in its turn among the other writes. */
  #writeSql<Row>(query: string, values: SqlValue[]): Row[] {
    const database = this.#sqlDatabase()
    const undo = (): void => {
      database.query('ROLLBACK TO statement')
      database.query('RELEASE statement')
      this.#savepoints--
    }
    const write = { rows: 0, undo }
    database.query('SAVEPOINT statement')
    this.#savepoints++
    this.#uncommitted.push(write)
    const changesBefore = database.changes
    const rows = database.query<Row>(query, values)
    write.rows = database.changes - changesBefore
    return rows
  }

  #write<Key extends string | number>(rows: OrderedRows<Key>, key: Key, value: string | undefined): void {
    const before = rows.get(key)
    if (before === undefined && value === undefined) return
    rows.set(key, value)
    this.#uncommitted.push({ rows: 1, undo: () => rows.set(key, before) })
  }
}
