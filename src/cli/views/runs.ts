import { clip } from '../../definition/json.ts'
import type { Json } from '../../definition/types.ts'
import { CORRELATION_FIELDS, type Page, type Run, type RunDetail } from '../../protocol/runs.ts'
import { note, type Piece, print, styled } from '../terminal.ts'
import { dollars, elapsed, instant, status } from './format.ts'
import { printColumns, printTable } from './table.ts'

const PREVIEW_CHARS = 200

/** The start of a value. `--json` gives all of it. */
export function preview(value: Json | undefined): string | undefined {
  return value === undefined ? undefined : clip(JSON.stringify(value), PREVIEW_CHARS)
}

export function statusOf(run: Run): Piece {
  if (run.status !== 'running') return status(run.status)
  return status(run.paused ? 'paused' : run.ending_as ? 'compensating' : run.status)
}

export function printRuns(runs: Run[]): void {
  printTable(runs, {
    RUN: (run) => run.run_id,
    DEFINITION: (run) => `${run.definition_id} v${run.definition_version}`,
    STATUS: statusOf,
    AGE: (run) => elapsed(run.created_at),
    NOTE: (run) => run.error ?? run.waiting_on?.message,
  })
}

export function noteNextPage({ next_cursor }: Page): void {
  if (next_cursor) note(styled('dim', `There are more: add --cursor ${next_cursor}`))
}

function printSummary(run: Run): void {
  const facts: Record<string, Piece | undefined> = {
    run: run.run_id,
    definition: `${run.definition_id} v${run.definition_version}`,
    status: statusOf(run),
    waiting: run.waiting_on?.message,
    error: run.error,
    started: instant(run.created_at),
    [run.ended_at ? 'took' : 'age']: elapsed(run.created_at, run.ended_at),
    cost: dollars(run.cost_usd),
    parent: run.parent_run_id,
    'retry of': run.retry_of,
    ...Object.fromEntries(CORRELATION_FIELDS.map((field) => [field, run.correlation[field]])),
    input: preview(run.input),
    output: preview(run.output),
  }
  printColumns(Object.entries(facts).flatMap(([name, fact]) => (fact ? [[styled('dim', name), fact]] : [])))
}

export function printRunDetail({ run, attempts, page }: RunDetail): void {
  printSummary(run)
  if (attempts.length > 0) {
    print()
    printTable(attempts, {
      STEP: (attempt) => attempt.step_key,
      ATTEMPT: (attempt) => String(attempt.attempt),
      STATUS: (attempt) => status(attempt.status),
      TOOK: (attempt) => elapsed(attempt.started_at ?? attempt.created_at, attempt.ended_at),
      COST: (attempt) => dollars(attempt.cost_usd),
      RESULT: (attempt) => attempt.error?.message ?? preview(attempt.output) ?? attempt.child_run_id,
    })
  }
  noteNextPage(page)
}
