/** A project's Catalog as the release with the first SQL tables wrote it. Never change this to suit newer code. */
import { fingerprint } from '../../src/common/hash.ts'

const SCHEMA = [
  `CREATE TABLE runs (
    status TEXT NOT NULL,
    definition_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    exact INTEGER NOT NULL,
    is_retry INTEGER NOT NULL,
    due_at INTEGER,
    ended_at INTEGER,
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
  `CREATE TABLE tombstones (
    run_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    forget_at INTEGER NOT NULL,
    PRIMARY KEY (run_id, created_at)
  ) WITHOUT ROWID`,
  'CREATE INDEX tombstones_by_age ON tombstones (forget_at)',
]

/** Each run may be in `summaries` once. */
export function storeInFormat1(host, summaries) {
  const state = { handedOver: true, visit: { sequence: 1, dueAt: 0, endedAt: 0 }, visitConfirmed: false }
  host.transact(() => {
    for (const statement of SCHEMA) host.sql(statement)
    host.keyed.put('state', JSON.stringify({ format: 1, value: state }))
    for (const { run, revision, exact, dueAt, erases } of summaries) {
      const createdAt = Date.parse(run.created_at)
      const { user_id } = run.correlation
      if (erases) host.sql('INSERT INTO tombstones VALUES (?, ?, ?)', run.run_id, createdAt, Date.UTC(2100, 0))
      else
        host.sql(
          'INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
          ...[run.status, run.definition_id, createdAt, run.run_id, revision, Number(exact), 0, dueAt],
          run.ended_at === undefined ? null : Date.parse(run.ended_at),
          run.depth === 0 ? null : run.root_run_id,
          user_id === undefined ? null : fingerprint(user_id),
          JSON.stringify(run),
        )
    }
  })
}
