import { canonicalJson } from '../../../src/common/json.ts'
import { Records } from '../../../src/engine/state/records.ts'
import type { RunState } from '../../../src/engine/state/run-state.ts'
import { ensure } from '../violation.ts'

function contentOf(run: RunState): string {
  const tables = Object.entries(run).flatMap(([name, table]) =>
    table instanceof Records ? [[name, [...table.entries()].sort(([a], [b]) => (a < b ? -1 : 1))]] : [],
  )
  const { spec, head, index, signals } = run
  // Parked signals are used oldest first, so their order is part of the state.
  const signalOrder = [...signals.entries()].map(([id]) => id)
  return JSON.stringify({ spec, head, tables, signalOrder, ready: index.ready, held: index.held })
}

export function checkReplay(inMemory: RunState, reloaded: RunState | undefined): void {
  const [live, stored] = [contentOf(inMemory), reloaded ? contentOf(reloaded) : 'null']
  const same = live === stored || canonicalJson(JSON.parse(live)) === canonicalJson(JSON.parse(stored))
  ensure(same, 'the journal replays to the state that is in memory', { live, stored })
}
