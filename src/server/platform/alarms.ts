/** The one place that decides when an alarm is lost, and how long to wait before trying again. */
import type { Host } from './ports.ts'

/** A failover delays an alarm by up to a minute. One that is later than that may never fire. */
const LOST_AFTER_MS = 60_000
const SHORTEST_RETRY_MS = 25
const LONGEST_RETRY_MS = 300_000

/** How long past its due time something may be before the sweep looks in on it. */
export const OVERDUE_MS = 300_000

/** Makes sure that the alarm fires by `atMs`. Setting it is billed as a row, so one that is merely early is left to fire. */
export function wakeBy(host: Host, atMs: number, now: number): void {
  if (atMs === Infinity) return
  const alarm = host.alarm()
  const isLost = alarm === null || alarm < now - LOST_AFTER_MS
  if (isLost || (atMs < alarm && alarm > now)) host.setAlarm(Math.max(atMs, now))
}

/** Backs off by how long the work has been stuck. A count of failures would start again with each eviction. */
export function retryDelayMs(stuckForMs: number): number {
  return Math.min(Math.max(Math.ceil(stuckForMs / 2), SHORTEST_RETRY_MS), LONGEST_RETRY_MS)
}
