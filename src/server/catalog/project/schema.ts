/**
 * A ProjectCatalog's tables. Each index entry is billed as a row whenever its run's row is written, so the table's own
 * order serves the commonest filters and every index covers only the rows that need it.
 */
import type { Host } from '../../platform/ports.ts'
import { LAST_SLOT } from './slots.ts'

/**
 * The statements that lead to each format from the one before. They run as an object wakes, on up to 8 GB, so none
 * may read a whole table as CREATE INDEX does.
 */
const FORMATS = [
  [
    `CREATE TABLE runs (
      status TEXT NOT NULL,
      definition_id TEXT NOT NULL,
      created_at INTEGER NOT NULL,
      run_id TEXT NOT NULL,
      revision INTEGER NOT NULL,
      exact INTEGER NOT NULL,
      is_retry INTEGER NOT NULL,
      due_at INTEGER,
      ended_at INTEGER, -- later, if retention found the tree in flight
      root_run_id TEXT, -- NULL for a root
      user_hash TEXT,
      summary TEXT NOT NULL,
      PRIMARY KEY (status, definition_id, created_at, run_id)
    ) WITHOUT ROWID`,
    'CREATE INDEX by_due ON runs (due_at, run_id) WHERE due_at IS NOT NULL',
    'CREATE INDEX roots_by_end ON runs (ended_at, run_id) WHERE ended_at IS NOT NULL AND root_run_id IS NULL',
    'CREATE INDEX by_root ON runs (root_run_id, created_at, run_id) WHERE root_run_id IS NOT NULL',
    'CREATE INDEX by_user ON runs (user_hash, created_at, run_id) WHERE user_hash IS NOT NULL',
    "CREATE INDEX live_retries ON runs (is_retry) WHERE is_retry AND status = 'running'",
    // An id that follows from an idempotency key can be used again, by a run that began at another time.
    `CREATE TABLE tombstones (
      run_id TEXT NOT NULL,
      created_at INTEGER NOT NULL,
      forget_at INTEGER NOT NULL,
      PRIMARY KEY (run_id, created_at)
    ) WITHOUT ROWID`,
    'CREATE INDEX tombstones_by_age ON tombstones (forget_at)',
  ],
  [
    // See groups.ts.
    'ALTER TABLE runs RENAME COLUMN root_run_id TO root_group',
    'ALTER TABLE runs RENAME COLUMN user_hash TO user_group',
    'ALTER TABLE runs ADD COLUMN missed_erasure_at INTEGER',
    'ALTER TABLE tombstones ADD COLUMN is_root INTEGER',
    'CREATE TABLE label_pages (slot INTEGER PRIMARY KEY, lines TEXT NOT NULL)',
  ],
  [
    // See ../counts/stored-counts.ts. In a table WITHOUT ROWID, SQLite would read the long rows whole to compare keys.
    `CREATE TABLE counts (
      definition_id TEXT NOT NULL,
      part TEXT NOT NULL,
      head TEXT NOT NULL,
      buckets TEXT NOT NULL,
      UNIQUE (definition_id, part)
    )`,
    // See label-index.ts and label-directory.ts. Every upgrade fills them anew.
    'DROP TABLE label_pages',
    'CREATE TABLE label_pages (slot INTEGER PRIMARY KEY, since INTEGER, lines TEXT NOT NULL)',
    'CREATE TABLE label_nodes (prefix TEXT NOT NULL UNIQUE, since INTEGER, postings TEXT NOT NULL)',
    'CREATE INDEX unsettled_nodes ON label_nodes (since) WHERE since IS NOT NULL',
    // See blocks.ts.
    'CREATE TABLE blocks (slot INTEGER PRIMARY KEY, until INTEGER NOT NULL, digest TEXT, tokens TEXT NOT NULL)',
    'CREATE INDEX open_blocks ON blocks (slot) WHERE digest IS NULL',
    `INSERT INTO blocks VALUES (0, ${LAST_SLOT}, NULL, '')`,
  ],
]

export const FORMAT = FORMATS.length

/** `from` is 0 for an object with no tables. */
export function upgradeTables(host: Host, from: number): void {
  for (const statement of FORMATS.slice(from).flat()) host.sql(statement)
}
