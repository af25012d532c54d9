/** What was erased in the last 30 days: runs, so that no late summary brings one back, and users, so that none gets past. */
import { TOMBSTONE_MS } from '../../../common/limits.ts'
import type { Run } from '../../../wire/runs.ts'
import { OVERDUE_MS } from '../../platform/alarms.ts'
import type { Host } from '../../platform/ports.ts'
import type { Mark, RunKey, Tombstone } from '../calls.ts'
import { userHash } from './groups.ts'

const FORGOTTEN_AT_ONCE = 10_000
/** From when the sweep makes sure of an erasure, to when its tombstone is forgotten. */
const AFTER_CHECK_MS = TOMBSTONE_MS - OVERDUE_MS

const keyOfUser = (userId: string): string => `user/${userHash(userId)}`

/** Returns when the sweep is needed for it. A child needs no check, as its parent waits until it is gone. */
export function buryRun(host: Host, { run_id, created_at, depth }: Run, now: number): number {
  const values = [run_id, Date.parse(created_at), now + TOMBSTONE_MS, Number(depth === 0)]
  host.sql('INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?, ?)', ...values)
  return now + (depth === 0 ? OVERDUE_MS : TOMBSTONE_MS)
}

export function wasErased(host: Host, { runId, createdAt }: RunKey): boolean {
  return host.sql('SELECT 1 FROM tombstones WHERE run_id = ? AND created_at = ?', runId, createdAt).length > 0
}

/** Returns when the sweep is needed for it. */
export function buryUser(host: Host, userId: string, now: number): number {
  host.sql('INSERT OR REPLACE INTO tombstones VALUES (?, 0, ?, 0)', keyOfUser(userId), now + TOMBSTONE_MS)
  return now + TOMBSTONE_MS
}

export function userErasedAt(host: Host, userId: string): number | undefined {
  const query = 'SELECT forget_at - ? AS at FROM tombstones WHERE run_id = ?'
  return host.sql<{ at: number }>(query, TOMBSTONE_MS, keyOfUser(userId))[0]?.at
}

/** The erased roots that are to be checked by `until`, oldest first. */
export function erasedRoots(host: Host, until: number, after: Mark | undefined, limit: number): Tombstone[] {
  return host.sql<Tombstone>(
    `SELECT forget_at - ${AFTER_CHECK_MS} AS at, run_id AS runId, created_at AS createdAt
     FROM tombstones INDEXED BY tombstones_by_age
     WHERE (forget_at, run_id) > (?, ?) AND forget_at <= ? AND is_root ORDER BY forget_at, run_id LIMIT ?`,
    ...[(after?.at ?? 0) + AFTER_CHECK_MS, after?.runId ?? '', until + AFTER_CHECK_MS, limit],
  )
}

export function checkAgainLater(host: Host, { runId, createdAt }: Tombstone, now: number): void {
  host.sql(
    'UPDATE tombstones SET forget_at = ? WHERE run_id = ? AND created_at = ?',
    now + TOMBSTONE_MS,
    runId,
    createdAt,
  )
}

/** Returns whether there were any. */
export function forgetTombstones(host: Host, now: number): boolean {
  if ((firstForgottenAt(host) ?? Infinity) > now) return false
  host.sql(
    `DELETE FROM tombstones WHERE (run_id, created_at) IN
       (SELECT run_id, created_at FROM tombstones WHERE forget_at <= ? LIMIT ?)`,
    now,
    FORGOTTEN_AT_ONCE,
  )
  return true
}

export function firstForgottenAt(host: Host): number | null {
  return host.sql<{ at: number }>('SELECT forget_at AS at FROM tombstones ORDER BY forget_at LIMIT 1')[0]?.at ?? null
}
