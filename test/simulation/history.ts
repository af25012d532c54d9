import { isWithin, isWork, Plan, type Step } from '../../src/definition/plan.ts'
import type { DefinitionBody, Work } from '../../src/definition/types.ts'
import type { Distance } from '../../src/testing/memory/distance.ts'
import type { Attempt, JournalEvent, JournalPage, Run, RunDetail } from '../../src/wire/runs.ts'
import type { Ledger } from './ledger.ts'

/** Everything that the engine shows of one ended run. */
export interface RunRecord {
  run: Run
  plan: Plan
  attempts: Attempt[]
  journal: JournalEvent[]
  /** How far the clock that gave its times is ahead of the true one. */
  clockOffsetMs?: number
  /** The run whose results this one may have kept. `checkHistory` sets it. */
  forerunner?: RunRecord
}

/** Both sides of the story: the engine's, by run id, and that of its clients and workers. */
export interface History {
  records: Map<string, RunRecord>
  ledger: Ledger
  /** When the first fault struck. */
  troubledFromMs: number
  distance: Distance
}

/** Reads every page of a run's attempts and journal. */
export async function readRecord(
  bodyOf: (run: Run) => DefinitionBody,
  detail: (cursor?: string) => Promise<RunDetail>,
  entries: (after: number) => Promise<JournalPage>,
): Promise<RunRecord> {
  let { run, attempts, page } = await detail()
  while (page.has_more) {
    const next = await detail(page.next_cursor)
    attempts.push(...next.attempts)
    page = next.page
  }
  const journal: JournalEvent[] = []
  for (let more = true; more; ) {
    const { events, has_more } = await entries(journal.at(-1)?.seq ?? -1)
    journal.push(...events)
    more = has_more
  }
  return { run, plan: new Plan(bodyOf(run)), attempts, journal }
}

export const ms = (time: string | undefined): number => Date.parse(time ?? '')

/** For comparing a time in one run's record with one in another's. */
export const trueMs = ({ clockOffsetMs = 0 }: RunRecord, time: string | undefined): number => ms(time) - clockOffsetMs

/** A run's place in its tree, which is the same in every retry of that tree. */
export function lineageOf(records: History['records'], runId: string): string {
  const run = records.get(runId)?.run
  if (run?.parent_run_id) return `${lineageOf(records, run.parent_run_id)}/${run.parent_step_key}`
  return run?.retry_of ? lineageOf(records, run.retry_of) : runId
}

/** The same place in the nearest earlier tree that reached it. */
export function forerunnerOf(records: History['records'], { run }: RunRecord): RunRecord | undefined {
  const lineage = lineageOf(records, run.run_id)
  for (let rootId = records.get(run.root_run_id)?.run.retry_of; rootId; rootId = records.get(rootId)?.run.retry_of) {
    const isIt = (other: RunRecord) =>
      other.run.root_run_id === rootId && lineageOf(records, other.run.run_id) === lineage
    const forerunner = [...records.values()].find(isIt)
    if (forerunner) return forerunner
  }
  return undefined
}

/** The task, agent or compensation that a step key names. */
export function workAt({ plan }: RunRecord, stepKey: string): Work | undefined {
  const { position, node } = plan.step(stepKey)
  return isWork(position) ? node : undefined
}

export const isCompensation = ({ plan }: RunRecord, stepKey: string): boolean =>
  plan.step(stepKey).position.isCompensation

/** Whether `inner` is `outer` or lies inside it, in the same item or round. */
export const isInside = (inner: Step, outer: Step): boolean =>
  isWithin(inner.position, outer.position) && outer.indices.every((index, level) => inner.indices[level] === index)

/** The entries that show a step at work. */
export const BEGINNINGS = ['step_leased', 'child_started', 'run_waiting']

/** Whether an entry is the last word on a step. One that promises another attempt is, if `max_steps` refused that. */
export function isFinal(record: RunRecord, { kind, payload }: JournalEvent): boolean {
  if (!payload.retrying) return ['step_finished', 'step_failed', 'step_skipped', 'container_ended'].includes(kind)
  return (
    record.run.error_code === 'max_steps' &&
    attemptsAt(record, String(payload.step_key)).at(-1)?.attempt === payload.attempt
  )
}

export const attemptsAt = ({ attempts }: RunRecord, stepKey: string): Attempt[] =>
  attempts.filter((attempt) => attempt.step_key === stepKey)

export const entriesOf = ({ journal }: RunRecord, kind: JournalEvent['kind'], attempt?: Attempt): JournalEvent[] =>
  journal.filter(
    (entry) =>
      entry.kind === kind &&
      (!attempt || (entry.payload.step_key === attempt.step_key && entry.payload.attempt === attempt.attempt)),
  )

/** The entries of a step, of the steps inside it, and of their compensations. */
export const entriesInside = ({ journal, plan }: RunRecord, outer: Step): JournalEvent[] =>
  journal.filter(({ payload: { step_key } }) => typeof step_key === 'string' && isInside(plan.step(step_key), outer))

/** Whether a worker, a child or a wait did anything in a step, as opposed to all of it being kept or worked out. */
export const ranAgain = (record: RunRecord, step: Step): boolean =>
  entriesInside(record, step).some(
    ({ kind, payload }) =>
      BEGINNINGS.includes(kind) && payload.reason !== 'interval' && !isCompensation(record, String(payload.step_key)),
  )

/** The run and every run under it. Those that an `on_failure` started are outside the ceilings. */
export function treeOf(history: History, record: RunRecord, withOnFailure = true): RunRecord[] {
  const children = [...history.records.values()]
    .filter(({ run }) => run.parent_run_id === record.run.run_id)
    .filter(({ run }) => withOnFailure || !record.plan.step(run.parent_step_key ?? '').position.onFailure)
  return [record, ...children.flatMap((child) => treeOf(history, child, withOnFailure))]
}
