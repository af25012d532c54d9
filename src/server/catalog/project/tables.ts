/**
 * A ProjectCatalog's tables, and the writes to them. Each index entry is billed as a row whenever its run's row is
 * written, so the table's own order serves the commonest filters and every index covers only the rows that need it.
 */
import { fingerprint } from '../../../common/hash.ts'
import type { RunStatus } from '../../../wire/runs.ts'
import type { Host } from '../../platform/ports.ts'
import type { Filed, RunKey } from '../calls.ts'
import { keyOfRun } from '../queries.ts'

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
  // An id that follows from an idempotency key can be used again, by a run that began at another time.
  `CREATE TABLE tombstones (
    run_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    forget_at INTEGER NOT NULL,
    PRIMARY KEY (run_id, created_at)
  ) WITHOUT ROWID`,
  'CREATE INDEX tombstones_by_age ON tombstones (forget_at)',
]

const EVERY_STATUS: Record<RunStatus, true> = {
  running: true,
  succeeded: true,
  failed: true,
  timed_out: true,
  cancelled: true,
}
export const STATUSES = Object.keys(EVERY_STATUS)

/** The status leads the key, so a run is looked for under each. */
const OF_RUN = `status IN ('${STATUSES.join("', '")}') AND definition_id = ? AND created_at = ? AND run_id = ?`
const valuesOf = ({ definitionId, createdAt, runId }: RunKey) => [definitionId, createdAt, runId]

/** An id may be long, or hold text that SQLite would change. */
export const userHash = (userId: string): string => fingerprint(userId)

export function createTables(host: Host): void {
  for (const statement of SCHEMA) host.sql(statement)
}

/** Returns false, and stores nothing, if the run's row is as new or the run was erased. */
export function putRun(host: Host, { run, revision, dueAt, exact }: Filed): boolean {
  const key = keyOfRun(run)
  const [before] = host.sql<{ revision: number }>(`SELECT revision FROM runs WHERE ${OF_RUN}`, ...valuesOf(key))
  if (before ? before.revision >= revision : wasErased(host, key)) return false
  const { user_id } = run.correlation
  const columns = {
    status: run.status,
    definition_id: key.definitionId,
    created_at: key.createdAt,
    run_id: key.runId,
    revision,
    exact: Number(exact),
    is_retry: Number(run.retry_of !== undefined),
    due_at: dueAt,
    ended_at: run.ended_at === undefined ? null : Date.parse(run.ended_at),
    root_run_id: run.depth === 0 ? null : run.root_run_id,
    user_hash: user_id === undefined ? null : userHash(user_id),
    summary: JSON.stringify(run),
  }
  const [names, values] = [Object.keys(columns).join(), Object.values(columns)]
  const slots = values.map(() => '?').join()
  if (before) host.sql(`UPDATE runs SET (${names}) = (${slots}) WHERE ${OF_RUN}`, ...values, ...valuesOf(key))
  else host.sql(`INSERT INTO runs (${names}) VALUES (${slots})`, ...values)
  return true
}

export function deleteRun(host: Host, key: RunKey): void {
  host.sql(`DELETE FROM runs WHERE ${OF_RUN}`, ...valuesOf(key))
}

export function eraseRun(host: Host, key: RunKey, forgetAt: number): void {
  deleteRun(host, key)
  host.sql('INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)', key.runId, key.createdAt, forgetAt)
}

function wasErased(host: Host, { runId, createdAt }: RunKey): boolean {
  return host.sql('SELECT 1 FROM tombstones WHERE run_id = ? AND created_at = ?', runId, createdAt).length > 0
}
