/** An object's SQL database, on SQLite compiled to WebAssembly. */
import { LRUCache } from 'lru-cache'
import initSqlJs, { type Database, type SqlJsStatic, type Statement } from 'sql.js'
import { expected } from '../../common/invariant.ts'
import type { SqlValue } from '../../server/platform/ports.ts'

const MAX_OPEN_DATABASES = 32

interface Connection {
  database: Database
  statements: Map<string, Statement>
}

let sqlite: SqlJsStatic | undefined

/** Must have resolved before an object uses SQL. The module is compiled once, however often this is called. */
export async function loadSqlite(): Promise<void> {
  sqlite = await initSqlJs()
}

export class SqlDatabase {
  /** WebAssembly memory is not garbage collected, so a database that has not been used for a while is closed. */
  static readonly #open = new LRUCache<SqlDatabase, Connection>({
    max: MAX_OPEN_DATABASES,
    dispose: ({ database }, owner) => {
      owner.#file = database.export()
      database.close()
    },
  })

  /** The contents as of the last time it was closed. */
  #file: Uint8Array | undefined

  query<Row>(query: string, values: SqlValue[] = []): Row[] {
    const { database, statements } = this.#connect()
    const statement = statements.get(query) ?? database.prepare(query)
    statements.set(query, statement)
    const rows: Row[] = []
    try {
      statement.bind(values)
      while (statement.step()) rows.push(statement.getAsObject() as Row)
    } finally {
      statement.reset()
    }
    return rows
  }

  /** Rows inserted, updated or deleted since it was opened. SQLite does not count index entries here. */
  get changes(): number {
    return this.#number('SELECT total_changes() AS value')
  }

  get bytes(): number {
    return this.#number('SELECT page_count * page_size AS value FROM pragma_page_count, pragma_page_size')
  }

  tables(): string[] {
    return this.query<{ name: string }>("SELECT name FROM sqlite_master WHERE type = 'table'").map(({ name }) => name)
  }

  #number(query: string): number {
    return expected(this.query<{ value: number }>(query)[0], 'a row').value
  }

  #connect(): Connection {
    const open = SqlDatabase.#open.get(this)
    if (open) return open
    const database = new (expected(sqlite, 'loadSqlite() to have resolved').Database)(this.#file)
    database.run('PRAGMA journal_mode = MEMORY; PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF')
    const connection = { database, statements: new Map() }
    SqlDatabase.#open.set(this, connection)
    return connection
  }
}
