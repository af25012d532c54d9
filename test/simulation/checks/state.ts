/** The only checks that look inside a run. */
import { canonicalJson } from '../../../src/common/json.ts'
import { nextDeadline, offeredByPool, treeHasEnded } from '../../../src/engine/index.ts'
import type { StoredRun } from '../../../src/server/runs/object/log.ts'
import { ensure } from '../violation.ts'

function contentOf({ run, outbox }: StoredRun): string {
  const tables = Object.entries({ ...run.tables, ...outbox.tables }).map(([name, table]) => [
    name,
    [...table.entries()].sort(([a], [b]) => (a < b ? -1 : 1)),
  ])
  // Parked signals are used oldest first, so their order is part of the state.
  const signalOrder = [...run.signals.entries()].map(([id]) => id)
  const derived = { deadline: nextDeadline(run), offered: [...offeredByPool(run).keys()].sort() }
  return JSON.stringify({ spec: run.spec, head: run.head, notes: outbox.notes, tables, signalOrder, derived })
}

export function checkReplay(inMemory: StoredRun, reloaded: StoredRun | undefined): void {
  const [live, stored] = [contentOf(inMemory), reloaded ? contentOf(reloaded) : 'null']
  const same = live === stored || canonicalJson(JSON.parse(live)) === canonicalJson(JSON.parse(stored))
  ensure(same, 'the journal replays to the state that is in memory', { live, stored })
}

function checkOffers({ run, outbox }: StoredRun): void {
  for (const [pool, offer] of outbox.offers.entries()) {
    const groups = [...run.attemptIndex.offerable.values()].flatMap((level) => [...level])
    const ready = groups.flatMap((group) => (group.pool === pool ? [...group.keys] : []))
    const highest = Math.max(...ready.map((key) => run.attempts.get(key)?.priority ?? 0))
    ensure((offer.priority ?? 0) === highest, 'an offer has the highest priority that is ready', { offer, ready })
  }
}

/** Holds after every commit. */
export function checkState({ run, outbox }: StoredRun): void {
  ensure(!outbox.notes.setAside, 'no run is set aside', outbox.notes)
  checkOffers({ run, outbox })
  if (!treeHasEnded(run)) return
  const { attempts, holds, refusals, frames } = run
  const live = [
    ...[attempts, holds, refusals, outbox.offers].flatMap((table) => [...table.entries()]),
    ...[...frames.entries()].filter(
      ([key, { status, dueAt, wait, undoing }]) =>
        status === 'running' || dueAt || wait || undoing || key.includes('['),
    ),
  ]
  const isQuiet = live.length === 0 && nextDeadline(run) === Number.POSITIVE_INFINITY
  ensure(isQuiet, 'the state of an ended run holds nothing live', { id: run.spec.id, live })
}
