import type { StepProgress } from '../../wire/runs.ts'
import { counted, duration, words } from '../format.ts'
import type { Mark } from '../graph/node.tsx'
import { leadingRow, type Row, type Rows } from './rows.ts'

function noteOn({ state, attempt, label, startedAt, endedAt }: Row, rows: Row[]): string {
  if (label.includes('[')) {
    // Items are opened a few at a time, so their number is known only at the end.
    if (endedAt === undefined) return words(state)
    return counted(new Set(rows.map((row) => row.label)).size, label.endsWith(']') ? 'item' : 'round')
  }
  if (attempt?.kept) return 'kept'
  const attempts = rows.length > 1 && counted(rows.length, 'attempt')
  if (state === 'succeeded') return attempts || duration((endedAt ?? 0) - (startedAt ?? endedAt ?? 0))
  return attempts ? `${words(state)} · ${attempts}` : words(state)
}

/** The state of each node that the run has reached. `steps` speaks for those whose attempts have not been read yet. */
export function marksOf({ ofNode, byId }: Rows, steps: StepProgress[]): Map<string, Mark> {
  const marks = new Map<string, Mark>()
  for (const [id, rows] of ofNode) {
    const row = leadingRow(rows)
    if (row) marks.set(id, { state: row.state, note: noteOn(row, rows) })
  }
  for (const { id, status, members, exhausted } of steps) {
    if (members || !marks.has(id)) marks.set(id, { state: byId.get(id)?.state ?? status, members, exhausted })
  }
  return marks
}
