import { clip } from '../../common/json.ts'
import { waitsInTree } from '../../wire/children.ts'
import { CORRELATION_FIELDS, type Page, type Run, type RunDetail, type Wait, type WaitingOn } from '../../wire/runs.ts'
import { note, type Piece, print, styled } from '../terminal.ts'
import { printAttempts } from './attempts.ts'
import { printContainers } from './containers.ts'
import { printFailures } from './failures.ts'
import { counted, dollars, duration, elapsed, instant, preview, status } from './format.ts'
import { printColumns, printTable } from './table.ts'
import { describeCompensation } from './warnings.ts'

const WAITS_SHOWN = 20
const TAG_CHARS_LISTED = 40

export function statusOf(run: Run): Piece {
  if (run.status !== 'running') return status(run.status)
  if (run.waiting_on?.reason === 'set_aside') return status('set_aside')
  return status(run.paused ? 'paused' : run.ending_as ? 'ending' : run.status)
}

export function printRuns(runs: Run[]): void {
  printTable(runs, {
    RUN: (run) => run.run_id,
    DEFINITION: (run) => `${run.definition_id} v${run.definition_version}`,
    STATUS: statusOf,
    AGE: (run) => elapsed(run.created_at),
    ...(runs.some((run) => run.tags) && { TAGS: (run: Run) => clip(tagsOf(run), TAG_CHARS_LISTED) }),
    NOTE: noteOn,
  })
}

const tagsOf = ({ tags = {} }: Run): string =>
  Object.entries(tags)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ')

function noteOn(run: Run): string {
  const why = [run.error, run.waiting_on?.message].filter(Boolean).join(' · ')
  return `${run.steps_not_undone ? `[${counted(run.steps_not_undone, 'step')} not undone] ` : ''}${why}`
}

const messagesOf = (reasons: WaitingOn[]): string => reasons.map(({ message }) => message).join(' ')

function costOf({ cost_usd, unpriced_model }: Run): string | undefined {
  if (unpriced_model === undefined) return dollars(cost_usd)
  return `at least ${dollars(cost_usd) ?? '$0'}: ${unpriced_model} has no price`
}

function holdersOf(holders: WaitingOn['holders'] = []): string {
  const runIds = new Set(holders.map(({ run_id }) => run_id))
  return Array.from(runIds, (runId) => {
    const steps = holders.flatMap(({ run_id, step_key }) => (run_id === runId && step_key ? [step_key] : []))
    return steps.length > 0 ? `${runId} (${steps.join(', ')})` : runId
  }).join(', ')
}

export function noteNextPage({ next_cursor }: Page): void {
  if (next_cursor) note(styled('dim', `There are more: add --cursor ${next_cursor}`))
}

function printSummary(run: Run, alsoWaitingOn: WaitingOn[]): void {
  const { version, endpoint } = run.waiting_on ?? {}
  const slot = [run.waiting_on, ...alsoWaitingOn].find((waiting) => waiting?.reason === 'concurrency')
  const facts: Record<string, Piece | undefined> = {
    run: run.run_id,
    definition: `${run.definition_id} v${run.definition_version}`,
    status: statusOf(run),
    'ending as': run.ending_as,
    waiting: run.waiting_on?.message,
    needs: version === undefined || endpoint ? undefined : `a worker that serves v${version}`,
    'also waiting': messagesOf(alsoWaitingOn),
    'slot key': slot?.key,
    'held by': holdersOf(slot?.holders),
    error: run.error,
    'failed step': run.failed_step,
    priority: run.priority?.toString(),
    'fairness key': run.fairness_key,
    scheduled: instant(run.scheduled_for),
    started: instant(run.created_at),
    [run.ended_at ? 'took' : 'age']: elapsed(run.created_at, run.ended_at),
    cost: costOf(run),
    'earlier cost': dollars(run.earlier_cost_usd),
    ceiling: dollars(run.max_cost_usd),
    budget: run.budget && `${run.budget.key}: ${dollars(run.budget.max_usd)} per ${duration(run.budget.per_ms)}`,
    starts: run.debounced_starts?.toString(),
    parent: run.parent_run_id,
    'retry of': run.retry_of,
    ...Object.fromEntries(CORRELATION_FIELDS.map((field) => [field, run.correlation[field]])),
    tags: tagsOf(run),
    input: preview(run.input),
    output: preview(run.output),
  }
  printColumns(Object.entries(facts).flatMap(([name, fact]) => (fact ? [[styled('dim', name), fact]] : [])))
}

function printChildren({ runs, has_more }: NonNullable<RunDetail['children']>): void {
  if (runs.length === 0) return
  print()
  printTable(runs, {
    CHILD: (child) => child.step_key,
    RUN: ({ run }) => run.run_id,
    STATUS: ({ run }) => statusOf(run),
    NOTE: ({ run, also_waiting_on }) => `${noteOn(run)} ${messagesOf(also_waiting_on)}`.trim(),
  })
  if (has_more) note(styled('dim', 'There are more live runs under it.'))
}

function printWaits(waits: Wait[]): void {
  if (waits.length === 0) return
  print()
  printTable(waits.slice(0, WAITS_SHOWN), {
    WAIT: (wait) => wait.step_key,
    EVENT: (wait) => wait.event,
    UNTIL: (wait) => instant(wait.expires_at),
    KEY: (wait) => wait.key,
  })
  if (waits.length > WAITS_SHOWN) note(styled('dim', 'Add --json for more of the open waits.'))
}

export function printRunDetail(detail: RunDetail): void {
  const { run, also_waiting_on = [], children, attempts, steps, page } = detail
  printSummary(run, also_waiting_on)
  for (const { id } of steps.filter((step) => step.exhausted)) {
    print(styled('yellow', `The loop ${id} ran out of rounds before its until held.`))
  }
  printContainers(steps)
  if (children) printChildren(children)
  printWaits(waitsInTree(detail))
  if (run.compensations?.length) {
    print()
    if (run.status === 'succeeded')
      print('The run succeeded. These are for its stopped branches and the failures that it went past.')
    printTable(run.compensations, { COMPENSATION: (outcome) => status(outcome.status), RESULT: describeCompensation })
  }
  printAttempts({ run, attempts, steps })
  printFailures(attempts)
  noteNextPage(page)
}
