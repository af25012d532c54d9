import type { Plan, Step } from '../../definition/plan.ts'
import { counted, duration, words } from '../format.ts'
import { viewOf } from '../graph/kinds.ts'
import type { Mark, Tally } from '../graph/marking.ts'
import type { State } from '../parts/status.tsx'
import type { Snapshot } from './history.ts'
import { type Row, stateOfStep } from './row.ts'
import { leadingRow, type Rows } from './rows.ts'

function noteOn({ state, attempt, startedAt, endedAt, isNotUndone }: Row): string {
  if (isNotUndone) return 'not undone'
  if (attempt?.kept) return attempt.settled ? 'settled by hand' : 'kept'
  const attempts = attempt && attempt.attempt > 0 && counted(attempt.attempt + 1, 'attempt')
  if (state === 'succeeded') return attempts || duration((endedAt ?? 0) - (startedAt ?? endedAt ?? 0))
  return attempts ? `${words(state)} · ${attempts}` : words(state)
}

/** Sorted by name, so that the counts keep their places as the run moves. */
export function byState(rows: Row[]): [State, Row[]][] {
  return [...Map.groupBy(rows, ({ state }) => state)].sort(([a], [b]) => a.localeCompare(b))
}

function markOfRows(leading: Row, rows: Row[], isPartial: boolean): Mark {
  const { state, step, progress } = leading
  if (step.indices.length > 0) {
    const counts: Tally['counts'] = byState(rows).map(([each, { length }]) => [each, length])
    return { state, tally: { counts, isPartial }, exhausted: rows.some((row) => row.progress?.exhausted) }
  }
  if (!progress) return { state, note: noteOn(leading) }
  const { members, exhausted, branch } = progress
  const { layout } = viewOf(step.node)
  // The steps of a sequence and the branches of a switch show its progress themselves.
  return { state, exhausted, branch, members: layout === 'steps' || layout === 'choices' ? undefined : members }
}

/** The state of each node that the run has reached. `steps` speaks for those whose attempts have not been read yet. */
export function marksOf({ ofNode }: Rows, { steps, extent }: Snapshot): Map<string, Mark> {
  const marks = new Map<string, Mark>(steps.map((step) => [step.id, { state: stateOfStep(step) }]))
  for (const [id, rows] of ofNode) {
    const leading = leadingRow(rows)
    if (leading) marks.set(id, markOfRows(leading, rows, extent !== 'whole'))
  }
  return marks
}

/** The step of that key or, for a step from code, its body. */
export function nodeStepOf(plan: Plan, key: string): Step | undefined {
  return plan.findStep(key) ?? plan.findStep(key.replace(/\/[^/]*$/, ''))
}

/** Where the run failed, waits or works. Work on items moves too fast to follow, so their container stands for it. */
export function currentNode(plan: Plan, { run, attempts }: Snapshot): string | undefined {
  const { failed_step, waiting_on, cursor, ended_at } = run
  const working = attempts.find((attempt) => !attempt.ended_at && attempt.kind !== 'wait' && !attempt.suspended)
  const key = ended_at ? failed_step : (working?.step_key ?? waiting_on?.step_key)
  const position = key === undefined ? undefined : nodeStepOf(plan, key)?.position
  return ((working && position?.iterations[0]) ?? position)?.node.id ?? cursor.step_key
}
