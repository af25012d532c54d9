/**
 * When to tell the Catalog. Each summary costs rows, so a busy run sends few: it promises to have moved by some time
 * a few minutes off, and lists ask the run itself for the rest.
 */
import { ownNotUndone, type RunState } from '../../../engine/index.ts'
import { MAX_NOT_UNDONE } from '../../alerts/incidents.ts'
import { OVERDUE_MS } from '../../platform/alarms.ts'
import type { Outbox } from './outbox.ts'

/** Cloudflare's alarms can be a minute late. */
const LEAST_MARGIN_MS = 60_000

export interface Movement {
  now: number
  /** When the run is next due to move by itself. */
  deadline: number
  changed: boolean
  /** The promise is put off only when an alarm fires, so a short wait costs no summary. */
  onAlarm?: boolean
}

export function updateListing(run: RunState, outbox: Outbox, { now, deadline, changed, onAlarm }: Movement): void {
  const { listing, erasure, setAside } = outbox.notes
  if (erasure) return
  const next = !setAside && hasUndelivered(run, outbox) ? now : deadline
  const dueAt = next === Infinity ? null : next + OVERDUE_MS
  const promised = listing?.dueAt ?? Infinity
  const isLeased = run.attemptIndex.held > 0
  // `started` doubles the time until a lease counts as lost. With long leases, following that would cost rows at every step.
  const leewayMs = 2 * OVERDUE_MS + (isLeased ? next - now : 0)
  const sooner = !listing || promised > next + leewayMs
  const later = (onAlarm || run.ended) && promised < next + LEAST_MARGIN_MS
  const stale = listing?.ended !== run.ended || (listing.exact && changed && !run.ended)
  // No alarm would come to say that these rest, and a list by `waiting_on` would have to ask each of them.
  const rests = !isLeased && next - now > OVERDUE_MS && (!listing || run.head.paused === true || setAside !== undefined)
  const { tags } = run.head
  const failedToUndo = changed && !run.ended && noteNotUndone(run, outbox)
  const moved = sooner || later || stale || failedToUndo || (rests && !listing?.exact)
  if (!moved && JSON.stringify(tags) === JSON.stringify(listing?.tags)) return
  // The sweep never looks in on a run that promised nothing, so its end cannot be left to an alarm.
  const urgent = sooner || (run.ended && promised === Infinity) || outbox.summary?.urgent
  outbox.notes.listing = { dueAt, ended: run.ended, exact: run.ended || rests || (later && !isLeased), tags }
  // An ended run is about to finish telling its parent and mailboxes, and then one summary will do for both.
  const delayed = moved ? run.ended && dueAt !== null && !urgent : outbox.summary?.delayed
  outbox.post({ type: 'summary', urgent, delayed }, now)
}

/** True if there is a new step that was not undone. Alerts hear of it now, since the run may go on for days. */
function noteNotUndone(run: RunState, { notes }: Outbox): boolean {
  const { seen, failed } = notes.undone ?? { seen: 0, failed: 0 }
  if (seen === run.undone.length) return false
  const added = ownNotUndone(run, MAX_NOT_UNDONE - failed, seen).length
  notes.undone = { seen: run.undone.length, failed: failed + added }
  return added > 0
}

/** Messages, other than the summary itself and spans, that only this run's alarm would send again. */
function hasUndelivered(run: RunState, { messages, summary }: Outbox): boolean {
  const waitsForChildren = messages.get('ended') !== undefined && run.children.size > 0
  return (
    messages.size >
    Number(summary !== undefined) + Number(messages.get('spans') !== undefined) + Number(waitsForChildren)
  )
}
