/** The table of a `DeliveryQueue`, which is made by its first message. */
import { expected } from '../../common/invariant.ts'
import type { Host, SqlValue } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'

const records = recordFormat(1)

const HAS_TABLE = 'deliveries'

/** The payload is the last column, so that reading the others loads none of it. */
const SCHEMA = [
  `CREATE TABLE deliveries (
    serial INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    destination TEXT NOT NULL,
    status TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    tried_at INTEGER,
    failure TEXT,
    run_ids TEXT NOT NULL,
    payload TEXT NOT NULL
  )`,
  'CREATE INDEX deliveries_by_status ON deliveries (status, destination)',
]

const PROGRESS =
  'id, destination, status, created_at AS createdAt, due_at AS dueAt, tries, tried_at AS triedAt, failure'
const IN_STATUS = 'status = ? AND destination = ?'
const IN_ANY_STATUS = "status IN ('pending', 'delivered', 'given_up') AND destination = ?"
const ONE_PENDING = "status = 'pending' AND destination = ? AND id = ?"

/** How far a message has come. */
export interface Progress {
  id: string
  destination: string
  status: 'pending' | 'delivered' | 'given_up'
  createdAt: number
  /** While it is pending: when its own backoff is over. */
  dueAt: number
  tries: number
  triedAt: number | null
  /** Of the last try. It completes a sentence about the receiver. */
  failure: string | null
}

export type QueuedMessage<Payload> = Progress & { payload: Payload }

export class DeliveryRows<Payload> {
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
  }

  insert({ id, destination, status, createdAt, dueAt }: Progress, payload: Payload, runIds: string[]): void {
    const host = this.#host
    if (!this.#hasTable) {
      for (const statement of SCHEMA) host.sql(statement)
      host.keyed.put(HAS_TABLE, records.encode(true))
    }
    host.sql(
      'INSERT INTO deliveries VALUES (NULL, ?, ?, ?, ?, ?, 0, NULL, NULL, ?, ?)',
      ...[id, destination, status, createdAt, dueAt, runIds.join(), records.encode(payload)],
    )
  }

  /** Does nothing to a message that has ended or been removed meanwhile. */
  update({ id, destination, status, dueAt, tries, triedAt, failure }: Progress): void {
    this.#query(
      `UPDATE deliveries SET (status, due_at, tries, tried_at, failure) = (?, ?, ?, ?, ?) WHERE ${ONE_PENDING}`,
      ...[status, dueAt, tries, triedAt, failure, destination, id],
    )
  }

  /** Those that have a message pending. */
  destinations(): string[] {
    const query = "SELECT DISTINCT destination FROM deliveries WHERE status = 'pending'"
    return this.#query<{ destination: string }>(query).map(({ destination }) => destination)
  }

  /** Oldest first. */
  pending(destination: string): Progress[] {
    return this.#query(`SELECT ${PROGRESS} FROM deliveries WHERE ${IN_STATUS} ORDER BY serial`, 'pending', destination)
  }

  payloadOf({ destination, id }: Progress): Payload {
    const [row] = this.#query<{ payload: string }>(
      `SELECT payload FROM deliveries WHERE ${ONE_PENDING}`,
      destination,
      id,
    )
    return records.decode(expected(row, 'a pending message').payload)
  }

  list(destination: string, status: Progress['status'] | undefined, limit: number): QueuedMessage<Payload>[] {
    return this.#query<QueuedMessage<string>>(
      `SELECT ${PROGRESS}, payload FROM deliveries WHERE serial IN
         (SELECT serial FROM deliveries WHERE ${status ? IN_STATUS : IN_ANY_STATUS} ORDER BY serial DESC LIMIT ?)
       ORDER BY serial DESC`,
      ...[...(status ? [status] : []), destination, limit],
    ).map((row) => ({ ...row, payload: records.decode(row.payload) }))
  }

  lastTried(destination: string): Progress | undefined {
    const query = `SELECT ${PROGRESS} FROM deliveries WHERE ${IN_ANY_STATUS} ORDER BY tried_at DESC, serial DESC LIMIT 1`
    return this.#query<Progress>(query, destination)[0]
  }

  count(destination: string, status: Progress['status']): number {
    const query = `SELECT count(*) AS count FROM deliveries WHERE ${IN_STATUS}`
    return this.#query<{ count: number }>(query, status, destination)[0]?.count ?? 0
  }

  keepLatest(destination: string, status: Progress['status'], count: number): void {
    this.#query(
      `DELETE FROM deliveries WHERE serial IN
         (SELECT serial FROM deliveries WHERE ${IN_STATUS} ORDER BY serial DESC LIMIT -1 OFFSET ?)`,
      ...[status, destination, count],
    )
  }

  rewrite(runId: string, change: (payload: Payload) => Payload): void {
    const query = 'SELECT serial, payload FROM deliveries WHERE instr(run_ids, ?)'
    for (const { serial, payload } of this.#query<{ serial: number; payload: string }>(query, runId)) {
      const changed = records.encode(change(records.decode(payload)))
      if (changed !== payload) this.#query('UPDATE deliveries SET payload = ? WHERE serial = ?', changed, serial)
    }
  }

  remove(destination: string): void {
    this.#query('DELETE FROM deliveries WHERE destination = ?', destination)
  }

  get #hasTable(): boolean {
    return records.read<boolean>(this.#host.keyed.get(HAS_TABLE)) ?? false
  }

  #query<Row>(query: string, ...values: SqlValue[]): Row[] {
    return this.#hasTable ? this.#host.sql<Row>(query, ...values) : []
  }
}
