/** A shard's ProjectCatalogs, each with the time at which it needs the sweep, so that idle ones are never visited. */
import type { Host } from '../../platform/ports.ts'
import { catalogName } from '../address.ts'
import type { CatalogAddress, DueCatalog, NextVisit, Retention } from '../calls.ts'
import { records } from '../records.ts'

const HAS_TABLE = 'directory'

const SCHEMA = [
  `CREATE TABLE catalogs (
    project TEXT NOT NULL,
    volume INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    due_at INTEGER,
    ended_at INTEGER,
    PRIMARY KEY (project, volume)
  ) WITHOUT ROWID`,
  'CREATE INDEX catalogs_by_due ON catalogs (due_at) WHERE due_at IS NOT NULL',
  'CREATE INDEX catalogs_by_end ON catalogs (ended_at) WHERE ended_at IS NOT NULL',
]

export class Directory {
  readonly #host: Host
  readonly #shard: number
  #hasTable: boolean

  constructor(host: Host, shard: number) {
    this.#host = host
    this.#shard = shard
    this.#hasTable = records.read<boolean>(host.keyed.get(HAS_TABLE)) ?? false
  }

  planVisit({ project, volume, sequence, dueAt, endedAt }: CatalogAddress & NextVisit): void {
    const host = this.#host
    host.transact(() => {
      if (!this.#hasTable) {
        for (const statement of SCHEMA) host.sql(statement)
        host.keyed.put(HAS_TABLE, records.encode(true))
      }
      host.sql(
        `INSERT INTO catalogs VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
         SET sequence = excluded.sequence, due_at = excluded.due_at, ended_at = excluded.ended_at
         WHERE excluded.sequence > sequence`,
        ...[project, volume, sequence, dueAt, endedAt],
      )
    })
    this.#hasTable = true
  }

  all(limit: number): CatalogAddress[] {
    return this.#select('NULL', 'catalogs LIMIT ?', limit)
  }

  projects(from: string, limit: number): string[] {
    if (!this.#hasTable) return []
    const query = 'SELECT DISTINCT project FROM catalogs WHERE project >= ? ORDER BY project LIMIT ?'
    return this.#host.sql<{ project: string }>(query, from, limit).map(({ project }) => project)
  }

  /** Up to `limit` with overdue runs, and as many with trees past retention. Each kind is taken oldest first. */
  due(now: number, retention: Retention, defaultRetentionMs: number | undefined, limit: number): DueCatalog[] {
    const settings = JSON.stringify(retention)
    const overdue = this.#select('due_at', 'catalogs WHERE due_at <= ? ORDER BY due_at LIMIT ?', now, limit)
    const pastOwnRetention = this.#select(
      'ended_at + (value ->> 1)',
      'json_each(?) CROSS JOIN catalogs ON project = value ->> 0 WHERE since <= ? ORDER BY since LIMIT ?',
      ...[settings, now, limit],
    )
    const pastDefaultRetention = this.#select(
      'ended_at + ?',
      'catalogs WHERE ended_at <= ? AND project NOT IN (SELECT value ->> 0 FROM json_each(?)) ORDER BY ended_at LIMIT ?',
      ...[defaultRetentionMs ?? 0, defaultRetentionMs === undefined ? -1 : now - defaultRetentionMs, settings, limit],
    )
    const found = new Map<string, DueCatalog>()
    for (const catalog of oldestFirst([...overdue, ...pastOwnRetention, ...pastDefaultRetention])) {
      if (!found.has(catalogName(catalog))) found.set(catalogName(catalog), catalog)
    }
    return [...found.values()]
  }

  #select(since: string, from: string, ...values: (string | number)[]): DueCatalog[] {
    if (!this.#hasTable) return []
    const query = `SELECT project, volume, ${since} AS since FROM ${from}`
    return this.#host.sql<Omit<DueCatalog, 'shard'>>(query, ...values).map((row) => ({ ...row, shard: this.#shard }))
  }
}

export const oldestFirst = (catalogs: DueCatalog[]): DueCatalog[] =>
  catalogs.toSorted((a, b) => (a.since ?? 0) - (b.since ?? 0))
