import type { Attempt, Run, RunDetail } from '../../wire/runs.ts'
import { type Piece, print, styled } from '../terminal.ts'
import { dollars, elapsed, outcomeOf, preview, status } from './format.ts'
import { printTable } from './table.ts'

/** An attempt, or the key of a body whose own attempts are not among those shown. */
type Line = Attempt | string

const bodyOf = ({ node, step_key }: Attempt): string | undefined => node && step_key.replace(/\/[^/]*$/, '')

/** The engine lists a body after its steps from code. Here it comes where the first of them did, with them beneath it. */
function linesOf(attempts: Attempt[], bodies: Set<string | undefined>): Line[] {
  const groups = new Map<Line, { own: Attempt[]; made: Attempt[] }>()
  for (const attempt of attempts) {
    const head = bodyOf(attempt) ?? (bodies.has(attempt.step_key) ? attempt.step_key : attempt)
    const group = groups.get(head) ?? { own: [], made: [] }
    groups.set(head, group)
    group[attempt.node ? 'made' : 'own'].push(attempt)
  }
  return [...groups].flatMap(([head, { own, made }]) => [...(own.length > 0 ? own : [head]), ...made])
}

function attemptCost({ cost_usd, usage }: Attempt, run: Run): string | undefined {
  if (!usage || run.unpriced_model === undefined) return dollars(cost_usd)
  return cost_usd ? `${dollars(cost_usd)}+` : 'unknown'
}

/** An attempt of a stopped step may have failed before that, or have been let finish. */
function outcomeOfAttempt(attempt: Attempt, stopped: Set<string | undefined>): string {
  if (attempt.suspended) return 'waiting'
  if (attempt.settled) return 'settled by hand'
  const outcome = outcomeOf(attempt)
  return stopped.has(attempt.step_key) && ['skipped', 'cancelled'].includes(outcome) ? 'stopped' : outcome
}

export function printAttempts({ run, attempts, steps }: Pick<RunDetail, 'run' | 'attempts' | 'steps'>): void {
  if (attempts.length === 0) return
  const stopped = new Set(steps.filter((step) => step.stopped).map((step) => step.step_key))
  const bodies = new Set(attempts.map(bodyOf))
  // A body's own start is that of its latest pass.
  const startOf = ({ step_key, suspended, created_at, started_at = created_at }: Attempt): string =>
    suspended || bodies.has(step_key) ? created_at : started_at
  const cell =
    (show: (attempt: Attempt) => Piece | undefined, otherwise = (_key: string): Piece => '') =>
    (line: Line) =>
      typeof line === 'string' ? otherwise(line) : show(line)
  print()
  printTable(linesOf(attempts, bodies), {
    STEP: cell(
      ({ node, step_key }) => (node ? `  ${step_key}` : step_key),
      (key) => styled('dim', key),
    ),
    ATTEMPT: cell((attempt) => String(attempt.attempt)),
    STATUS: cell((attempt) => status(outcomeOfAttempt(attempt, stopped))),
    TOOK: cell((attempt) => elapsed(startOf(attempt), attempt.ended_at)),
    COST: cell((attempt) => attemptCost(attempt, run)),
    RESULT: cell(
      (attempt) => attempt.error?.message ?? preview(attempt.output) ?? attempt.child_run_id,
      (key) => styled('dim', `for its own attempts, add --step ${key}`),
    ),
  })
}
