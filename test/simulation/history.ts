import type { DefinitionBody, MemberNode, Work, WorkflowNode } from '../../src/definition/types.ts'
import type { Distance } from '../../src/testing/memory/distance.ts'
import type { Attempt, JournalEvent, JournalPage, Run, RunDetail } from '../../src/wire/runs.ts'
import type { Ledger } from './ledger.ts'

/** Everything that the engine shows of one ended run. */
export interface RunRecord {
  run: Run
  body: DefinitionBody
  attempts: Attempt[]
  journal: JournalEvent[]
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
  return { run, body: bodyOf(run), attempts, journal }
}

export const ms = (time: string | undefined): number => Date.parse(time ?? '')

/** A run's place in its tree, which is the same in every retry of that tree. */
export function lineageOf(records: History['records'], runId: string): string {
  const run = records.get(runId)?.run
  if (run?.parent_run_id) return `${lineageOf(records, run.parent_run_id)}/${run.parent_step_key}`
  return run?.retry_of ? lineageOf(records, run.retry_of) : runId
}

export function membersOf(node: WorkflowNode): MemberNode[] {
  if (node.kind === 'parallel') return node.branches
  if (node.kind === 'foreach' || node.kind === 'loop') return [node.body]
  return node.kind === 'task' || node.kind === 'agent' || node.kind === 'subworkflow' ? [node] : []
}

/** The node, member or compensation that a step key names. */
export function nodeAt(body: DefinitionBody, stepKey: string): WorkflowNode | Work | undefined {
  const name = stepKey.slice(stepKey.lastIndexOf('/') + 1)
  for (const node of body.steps) {
    if (node.id === name) return node
    if (node.kind === 'foreach' && name.startsWith(`${node.id}[`)) return node.body
    for (const member of membersOf(node)) {
      if (member.id === name) return member
      if (member.compensate?.id === name) return member.compensate
    }
  }
  return undefined
}

export function workAt(body: DefinitionBody, stepKey: string): Work | undefined {
  const node = nodeAt(body, stepKey)
  return node && (!('kind' in node) || node.kind === 'task' || node.kind === 'agent') ? (node as Work) : undefined
}

export const isCompensation = (body: DefinitionBody, stepKey: string): boolean =>
  body.steps.flatMap(membersOf).some(({ compensate }) => compensate?.id === stepKey.split('/').at(-1))

export const attemptsAt = ({ attempts }: RunRecord, stepKey: string): Attempt[] =>
  attempts.filter((attempt) => attempt.step_key === stepKey)

export const entriesOf = ({ journal }: RunRecord, kind: JournalEvent['kind'], attempt?: Attempt): JournalEvent[] =>
  journal.filter(
    (entry) =>
      entry.kind === kind &&
      (!attempt || (entry.payload.step_key === attempt.step_key && entry.payload.attempt === attempt.attempt)),
  )

/** The run and every run under it. */
export function treeOf(history: History, record: RunRecord): RunRecord[] {
  const children = [...history.records.values()].filter(({ run }) => run.parent_run_id === record.run.run_id)
  return [record, ...children.flatMap((child) => treeOf(history, child))]
}
