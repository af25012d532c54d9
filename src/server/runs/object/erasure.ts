/** An ended tree erases itself from the leaves up; a run wipes its own rows last. */

import { expected } from '../common/invariant.ts'
import { DAY_MS } from '../common/limits.ts'
import { renderKey } from '../definition/template.ts'
import { keyOfWait } from './constructs/wait.ts'
import { OVERDUE_MS } from './listing.ts'
import { eventsOf } from './plan.ts'
import { scopeAfter } from './scope.ts'
import type { RunState } from './state/run-state.ts'
import type { Period } from './state/types.ts'
import { post, type Transition } from './transition.ts'

const CHILDREN_AT_ONCE = 64

export function treeHasEnded(run: RunState): boolean {
  return run.ended && run.children.size === 0
}

/** A root gives no `period`. Erasing a subject also takes the events from before its tree began and after it ended. */
export function beginErasure(tx: Transition, { period, subject }: { period?: Period; subject?: boolean }): void {
  const { run } = tx
  const { head, spec, plan } = run
  if (head.erasing !== undefined) return
  head.erasing = 0
  head.erasesEvents = period ?? {
    from: spec.root.createdAt - (subject ? DAY_MS : 0),
    until: subject ? tx.now : (head.endedAt ?? tx.now),
  }
  const waits = plan.body.steps.flatMap((node) =>
    node.kind === 'wait_event' ? eventsOf(node).map((event) => ({ event, key: keyOfWait(run, node) })) : [],
  )
  const listeners = (plan.body.cancel_on ?? []).map(({ event, key }) => ({
    event,
    key: renderKey(key, scopeAfter(run, 0)),
  }))
  for (const { event, key } of [...waits, ...listeners]) {
    if (key !== undefined) post(tx, eventsSlot(event, key), { type: 'erase_events', event, key })
  }
}

export const eventsSlot = (event: string, key: string): string => `erase_events:${JSON.stringify([event, key])}`

/** Makes the sweep look in on an erasure that nobody waits for any more, in case its alarm is lost. */
export function listAsUnfinished(tx: Transition): void {
  const { head, childIds } = tx.run
  if ((head.erasing ?? 0) > childIds.length) return
  head.listing = { dueAt: tx.now + OVERDUE_MS, ended: true, exact: true }
  post(tx, 'summary', { type: 'summary', urgent: true })
}

export function driveErasure(tx: Transition): void {
  const { run } = tx
  const { head, childIds, outbox } = run
  if (head.erasing === undefined || outbox.size > 0) return
  while (head.erasing < childIds.length && outbox.size < CHILDREN_AT_ONCE) {
    const runId = expected(childIds.at(head.erasing++), 'a child id')
    post(tx, `erase:${runId}`, { type: 'erase', runId })
  }
  if (outbox.size > 0 || head.erasing > childIds.length) return
  // The Catalog's row goes last: until then an erasure that was cut short can be found again.
  head.erasing++
  post(tx, 'summary', { type: 'summary', erases: true })
}
