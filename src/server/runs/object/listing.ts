/**
 * When to tell the Catalog. Each summary costs rows, so a busy run sends few: it promises to have moved by some time
 * a few minutes off, and lists ask the run itself for the rest.
 */
import { nextDeadline } from './deadlines.ts'
import type { RunState } from './state/run-state.ts'
import { post, type Transition } from './transition.ts'

/** How long past its next deadline a run may be before the sweep calls it overdue. */
export const OVERDUE_MS = 300_000
/** Cloudflare's alarms can be a minute late. */
const LEAST_MARGIN_MS = 60_000

/** `onAlarm`: the promise is put off only when an alarm fires, so a short wait costs no summary. */
export function updateListing(tx: Transition, onAlarm: boolean): void {
  const { run, now } = tx
  const { listing, erasing } = run.head
  if (erasing !== undefined) return
  const next = hasErrands(run) ? now : nextDeadline(run)
  const dueAt = next === Infinity ? null : next + OVERDUE_MS
  const promised = listing?.dueAt ?? Infinity
  // `started` doubles the time until a lease counts as lost. With long leases, following that would cost rows at every step.
  const leewayMs = 2 * OVERDUE_MS + (run.index.held > 0 ? next - now : 0)
  const sooner = !listing || promised > next + leewayMs
  const later = (onAlarm || run.ended) && promised < next + LEAST_MARGIN_MS
  const stale =
    listing?.ended !== run.ended || (listing.exact && tx.entries.length + Number(run.hasChanges) > 0 && !run.ended)
  if (!sooner && !later && !stale) return
  const unsent = run.outbox.get('summary')
  // The sweep never looks in on a run that promised nothing, so its end cannot be left to an alarm.
  const urgent = sooner || (run.ended && promised === Infinity) || (unsent?.type === 'summary' && unsent.urgent)
  run.head.listing = { dueAt, ended: run.ended, exact: run.ended || (onAlarm && later && run.index.held === 0) }
  // An ended run is about to finish telling its parent and mailboxes, and then one summary will do for both.
  post(tx, 'summary', { type: 'summary', urgent, lingers: run.ended && dueAt !== null && !urgent })
}

/** Messages, other than the summary itself, that only this run's alarm would send again. */
function hasErrands(run: RunState): boolean {
  const waitsForChildren = run.outbox.get('ended') !== undefined && run.children.size > 0
  return run.outbox.size > Number(run.outbox.get('summary') !== undefined) + Number(waitsForChildren)
}
