import type { Range, Table } from '../server/platform/ports.ts'

// Both shapes keep a row in one b-tree, so that a write is billed as one row. A plain text key would be billed as two.
const SHAPES = {
  numbered: '(key INTEGER PRIMARY KEY, value TEXT NOT NULL)',
  keyed: '(key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID',
}

export type TableName = keyof typeof SHAPES

/** Which tables exist. It is read on first use and again after `forget`. */
export class Schema {
  readonly #sql: SqlStorage
  #tables: Set<string> | undefined

  constructor(sql: SqlStorage) {
    this.#sql = sql
  }

  has(table: TableName): boolean {
    return this.#known().has(table)
  }

  create(table: TableName): void {
    if (this.has(table)) return
    this.#sql.exec(`CREATE TABLE ${table} ${SHAPES[table]}`)
    this.#known().add(table)
  }

  forget(): void {
    this.#tables = undefined
  }

  #known(): Set<string> {
    this.#tables ??= new Set(
      this.#sql
        .exec<{ name: string }>('SELECT name FROM sqlite_master')
        .toArray()
        .map(({ name }) => name),
    )
    return this.#tables
  }
}

/** Only a write creates the table, so asking after an id that does not exist leaves no billed storage behind. */
export class SqlTable<Key extends string | number> implements Table<Key> {
  readonly #sql: SqlStorage
  readonly #schema: Schema
  readonly #name: TableName

  constructor(sql: SqlStorage, schema: Schema, name: TableName) {
    this.#sql = sql
    this.#schema = schema
    this.#name = name
  }

  get(key: Key): string | undefined {
    if (!this.#schema.has(this.#name)) return undefined
    return this.#sql.exec<{ value: string }>(`SELECT value FROM ${this.#name} WHERE key = ?`, key).toArray()[0]?.value
  }

  put(key: Key, value: string): void {
    this.#schema.create(this.#name)
    this.#sql.exec(`INSERT OR REPLACE INTO ${this.#name} VALUES (?, ?)`, key, value)
  }

  delete(key: Key): void {
    if (this.#schema.has(this.#name)) this.#sql.exec(`DELETE FROM ${this.#name} WHERE key = ?`, key)
  }

  scan({ from, to, limit, reverse, skip = 0, containing = [] }: Range<Key>): [Key, string][] {
    if (!this.#schema.has(this.#name)) return []
    const conditions: [test: string, operand: Key | string][] = containing.map((text) => ['instr(value, ?)', text])
    if (from !== undefined) conditions.push(['key >= ?', from])
    if (to !== undefined) conditions.push(['key < ?', to])
    const where = conditions.map(([test]) => test).join(' AND ') || 'TRUE'
    const order = reverse ? 'DESC' : 'ASC'
    const query = `SELECT key, value FROM ${this.#name} WHERE ${where} ORDER BY key ${order} LIMIT ? OFFSET ?`
    const operands = conditions.map(([, operand]) => operand)
    return [...this.#sql.exec(query, ...operands, Math.min(limit, Number.MAX_SAFE_INTEGER), skip).raw<[Key, string]>()]
  }
}
