/** A run's attempts and spans, arranged under the nodes of its definition. */
import type { WorkflowNode } from '../../definition/types.ts'
import { isContainer, membersOf, type Plan } from '../../engine/plan.ts'
import type { Attempt, StepProgress } from '../../wire/runs.ts'
import type { Span } from '../../wire/steps.ts'
import { tokensOf } from '../format.ts'
import type { IconName } from '../parts/icon.tsx'
import type { State } from '../parts/status.tsx'
import type { Snapshot } from './history.ts'

/** A container, an attempt or a span. Times are epoch milliseconds. */
export interface Row {
  /** A container's node id, else a span id. */
  id: string
  label: string
  icon: IconName
  state: State
  nodeId: string
  createdAt: number
  startedAt?: number
  endedAt?: number
  tokens: number
  cost: number
  /** The run has usage with no price, and some of it may be this row's. */
  costIsPartial?: boolean
  children: Row[]
  attempt?: Attempt
  span?: Span
  progress?: StepProgress
}

export interface Rows {
  roots: Row[]
  byId: Map<string, Row>
  /** The attempts of each node, by item or round and then by number. */
  ofNode: Map<string, Row[]>
}

const SPAN_STATES = { ok: 'succeeded', error: 'failed', running: 'running' } as const

const msOf = (time: string | undefined): number | undefined => (time ? Date.parse(time) : undefined)
const indexOf = ({ label }: Row): number => Number.parseInt(label.slice(label.indexOf('[') + 1), 10) || 0
const sum = (rows: Row[], field: 'tokens' | 'cost'): number => rows.reduce((total, row) => total + row[field], 0)

export const isFailure = ({ state }: Row): boolean => state === 'failed' || state === 'timed_out'

function stateOfStep({ status, error }: StepProgress): State {
  return error?.class === 'cancelled' ? 'cancelled' : status
}

function stateOfAttempt({ status, error, kind, attempt, child_run_id }: Attempt): State {
  if (status === 'leased' || status === 'started') return 'running'
  if (status !== 'pending') return error?.class === 'cancelled' ? 'cancelled' : status
  if (kind === 'wait') return child_run_id ? 'running' : 'waiting'
  return attempt > 0 ? 'retrying' : 'queued'
}

function attemptRow(plan: Plan, attempt: Attempt): Row {
  const key = attempt.step_key
  // A compensation's key is no step's, and ends in its own id.
  const { node, undoes } = plan.findByKey(key) ?? plan.position(key.slice(key.lastIndexOf('/') + 1))
  const createdAt = Date.parse(attempt.created_at)
  return {
    id: attempt.span_id,
    label: key,
    icon: undoes ? 'undo' : (node.kind ?? 'task'),
    state: stateOfAttempt(attempt),
    nodeId: node.id,
    createdAt,
    startedAt: attempt.kind === 'wait' ? createdAt : msOf(attempt.started_at),
    endedAt: msOf(attempt.ended_at),
    tokens: tokensOf(attempt.usage),
    cost: attempt.cost_usd ?? 0,
    children: [],
    attempt,
  }
}

function spanRow(span: Span, parent: Row): Row {
  const startedAt = Date.parse(span.start_time)
  // A span whose worker died never reports its end.
  const isCutShort = span.status === 'running' && parent.endedAt !== undefined
  return {
    id: span.span_id,
    label: span.name,
    icon: span.model ? 'agent' : 'span',
    state: isCutShort ? 'cancelled' : SPAN_STATES[span.status],
    nodeId: parent.nodeId,
    createdAt: startedAt,
    startedAt,
    endedAt: msOf(span.end_time) ?? parent.endedAt,
    tokens: tokensOf(span.usage),
    cost: span.cost_usd ?? 0,
    children: [],
    span,
  }
}

function containerRow({ id, kind }: WorkflowNode, progress: StepProgress, children: Row[]): Row {
  const startedAt = msOf(progress.started_at) ?? 0
  const times = { createdAt: startedAt, startedAt, endedAt: msOf(progress.ended_at) }
  const totals = { tokens: sum(children, 'tokens'), cost: sum(children, 'cost') }
  return {
    id,
    label: id,
    icon: kind,
    state: stateOfStep(progress),
    nodeId: id,
    ...times,
    ...totals,
    children,
    progress,
  }
}

export function arrange(plan: Plan, { run, attempts, spans, steps }: Snapshot): Rows {
  const all = attempts.map((attempt) => attemptRow(plan, attempt))
  const byId = new Map(all.map((row) => [row.id, row]))
  const spansUnder = Map.groupBy(spans, (span) => span.parent_span_id)
  // A Map's iterator also visits what is added on the way, so this reaches spans at any depth.
  for (const parent of byId.values()) {
    for (const span of spansUnder.get(parent.id) ?? []) {
      const row = spanRow(span, parent)
      parent.children.push(row)
      byId.set(row.id, row)
    }
    parent.children.sort((a, b) => a.createdAt - b.createdAt)
  }

  const ofNode = Map.groupBy(all, (row) => row.nodeId)
  for (const rows of ofNode.values()) rows.sort((a, b) => indexOf(a) - indexOf(b))
  const progressOf = new Map(steps.map((step) => [step.id, step]))
  const inOrder = plan.body.steps.flatMap((node) => {
    const progress = progressOf.get(node.id)
    if (!isContainer(node) || !progress) return ofNode.get(node.id) ?? []
    const members = membersOf(node).flatMap(({ id }) => ofNode.get(id) ?? [])
    const row = containerRow(node, progress, members)
    byId.set(row.id, row)
    return row
  })
  if (run.unpriced_model !== undefined) {
    for (const row of byId.values()) row.costIsPartial = row.tokens > 0 || row.cost > 0
  }
  return { roots: [...inOrder, ...all.filter(({ icon }) => icon === 'undo')], byId, ofNode }
}

/** Of a node's attempts, the one most worth a look: a live one, else a step that failed for good, else the last. */
export function leadingRow(rows: Row[] = []): Row | undefined {
  const finals = rows.filter((row, index) => rows[index + 1]?.label !== row.label)
  const live = finals.filter(({ endedAt }) => endedAt === undefined)
  return live.find(({ state }) => state === 'running') ?? live[0] ?? finals.find(isFailure) ?? finals.at(-1)
}
