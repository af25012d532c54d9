import { type History, ms } from '../history.ts'
import { ensure } from '../violation.ts'

const MINUTE_MS = 60_000

/** From `punctualFromMs` on no alarm is late, so no tick is folded into a catch-up run. */
export function checkSchedule({ records, ledger }: History, punctualFromMs: number): void {
  if (!ledger.schedule) return
  const { putMs, deleteSentMs, overlap } = ledger.schedule
  const runs = [...records.values()].map(({ run }) => run).filter((run) => run.idempotency_key?.startsWith('schedule:'))
  const ticks = runs.map((run) => ms(run.idempotency_key?.replace(/^schedule:\w+:/, '')))
  for (const [index, run] of runs.entries()) {
    ensure(ms(run.created_at) >= Number(ticks[index]), 'no timer fires early', run)
    const overlaps = runs.some((other) => other.created_at < run.created_at && run.created_at < String(other.ended_at))
    ensure(overlap === 'allow' || !overlaps, 'a schedule that skips never overlaps', runs)
  }
  if (overlap === 'skip') return
  const firstMs = (Math.floor(Math.max(putMs, punctualFromMs) / MINUTE_MS) + 1) * MINUTE_MS
  for (let tickMs = firstMs; tickMs < deleteSentMs; tickMs += MINUTE_MS) {
    ensure(ticks.includes(tickMs), 'each tick of a schedule has a run', { tickMs, ticks })
  }
}
