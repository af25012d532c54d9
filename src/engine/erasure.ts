/** An ended tree erases itself from the leaves up; a run wipes its own rows last. */
import { expected } from './invariant.ts'
import { OVERDUE_MS } from './listing.ts'
import type { RunState } from './state/run-state.ts'
import { post, type Transition } from './transition.ts'

const CHILDREN_AT_ONCE = 64

export function treeHasEnded(run: RunState): boolean {
  return run.ended && run.children.size === 0
}

export function beginErasure({ run }: Transition): void {
  run.head.erasing ??= 0
}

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
