/**
 * Names the run that the starts of one debounce key go to. Only that run knows whether it is still pending, and only it
 * holds an input.
 */
import type { Platform, Table } from '../platform/ports.ts'
import { records } from './records.ts'

const PENDING = 'debounce'
/** For a start to get from here to its run. */
const MARGIN_MS = 60_000

export interface PendingRequest {
  periodMs: number
  /** A run that has turned this start away. */
  closed?: string
}

interface Pending {
  runId: string
  keepUntil: number
}

export function pendingRun(table: Table<string>, platform: Platform, { periodMs, closed }: PendingRequest): Pending {
  const now = platform.now()
  const stored = records.read<Pending>(table.get(PENDING))
  const known = stored && stored.runId !== closed && stored.keepUntil > now ? stored : undefined
  const neededMs = periodMs + MARGIN_MS
  if (known && known.keepUntil >= now + neededMs) return known
  // Longer than needed, so that a burst writes one row.
  const pending = { runId: known?.runId ?? `run_${platform.randomHex(16)}`, keepUntil: now + neededMs + MARGIN_MS }
  table.put(PENDING, records.encode(pending))
  return pending
}

/** Forgets a run that must have begun by now, and says when one that need not have will. */
export function expirePending(table: Table<string>, now: number): number {
  const keepUntil = records.read<Pending>(table.get(PENDING))?.keepUntil ?? Infinity
  if (keepUntil > now) return keepUntil
  table.delete(PENDING)
  return Infinity
}
