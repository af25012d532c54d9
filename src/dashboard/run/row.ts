/** One line of a run's timeline, and how each is made from what the engine reports. */
import { isObject } from '../../common/json.ts'
import type { Plan, Step } from '../../definition/plan.ts'
import type { WorkflowNode } from '../../definition/types.ts'
import type { Attempt, Run, StepProgress } from '../../wire/runs.ts'
import type { Span } from '../../wire/steps.ts'
import { tokensOf } from '../format.ts'
import type { State } from '../parts/status.tsx'

/** A container, an attempt or a span. Times are epoch milliseconds. */
export interface Row {
  /** A container's step key, else a span id. */
  id: string
  /** For a span, the step that it is part of. */
  step: Step
  state: State
  createdAt: number
  startedAt?: number
  endedAt?: number
  tokens: number
  cost: number
  /** The run has usage with no price, and some of it may be this row's. */
  costIsPartial?: boolean
  parent?: Row
  children: Row[]
  attempt?: Attempt
  /** A later attempt of its step followed it. */
  isRetried?: boolean
  /** While it waits out a backoff, the attempt before it. */
  previous?: Row
  /** The live child run that it waits for, if that has been read. */
  child?: Run
  /** Its step, or one of its child run, was not undone. */
  isNotUndone?: boolean
  span?: Span
  /** How many steps from code are under it. Its tokens and cost include theirs. */
  made?: number
  /** Containers, and a body whose own attempt has not been read yet. */
  progress?: Progress
}

export type Progress = Omit<StepProgress, 'id'>

const SPAN_STATES = { ok: 'succeeded', error: 'failed', running: 'running' } as const

const msOf = (time: string | undefined): number | undefined => (time ? Date.parse(time) : undefined)

export const isFailure = ({ state }: Row): boolean => state === 'failed' || state === 'timed_out'

export const isFromCode = ({ span, step }: Row): boolean => !span && step.position.fromCode === true

export const fullName = ({ span, step }: Row): string => span?.name ?? step.key

export function errorTextOf({ attempt, progress, span }: Row): string {
  const error = (attempt ?? progress ?? span)?.error
  if (error === undefined || typeof error === 'string') return error ?? ''
  return isObject(error) && typeof error.message === 'string' ? error.message : JSON.stringify(error)
}

/** Its name without what the rows above it already say: `label`, or `orders[3]` for an item. */
export function shortName(row: Row): string {
  if (row.span || !row.parent) return fullName(row)
  const { key, node } = row.parent.step
  const rest = row.step.key.slice(key.length)
  return rest.startsWith('[') ? node.id + rest : rest.slice(1)
}

export function stateOfStep({ status, error, stopped }: Progress): State {
  if (stopped) return 'stopped'
  return error?.class === 'cancelled' ? 'cancelled' : status
}

function stateOfAttempt(given: Attempt): State {
  const { status, error, kind, attempt, child_run_id, created_at, started_at, ended_at } = given
  if (given.stopped) return child_run_id ? 'cancelled' : 'stopped'
  if (given.suspended) return 'waiting'
  if (status === 'leased' || status === 'started') return 'running'
  // A guard skips a step in the instant that it is reached, so one that was skipped later had begun.
  if (status === 'skipped' && ended_at !== created_at) return 'stopped'
  if (status !== 'pending') return error?.class === 'cancelled' ? 'cancelled' : status
  if (kind === 'wait') return child_run_id ? 'started' : 'waiting'
  return attempt > 0 && !started_at ? 'retrying' : 'queued'
}

export function stepOfAttempt(plan: Plan, { step_key, node }: Attempt): Step {
  return plan.step(step_key, node && ({ ...node, id: step_key.slice(step_key.lastIndexOf('/') + 1) } as WorkflowNode))
}

export function attemptRow(step: Step, attempt: Attempt): Row {
  const createdAt = Date.parse(attempt.created_at)
  return {
    id: attempt.span_id,
    step,
    state: stateOfAttempt(attempt),
    createdAt,
    startedAt: attempt.kind === 'wait' ? createdAt : msOf(attempt.started_at),
    endedAt: msOf(attempt.ended_at),
    tokens: tokensOf(attempt.usage),
    cost: attempt.cost_usd ?? 0,
    children: [],
    attempt,
  }
}

export function spanRow(span: Span, parent: Row): Row {
  const startedAt = Date.parse(span.start_time)
  // A span whose worker died never reports its end.
  const isCutShort = span.status === 'running' && parent.endedAt !== undefined
  return {
    id: span.span_id,
    step: parent.step,
    state: isCutShort ? 'cancelled' : SPAN_STATES[span.status],
    createdAt: startedAt,
    startedAt,
    endedAt: msOf(span.end_time) ?? parent.endedAt,
    tokens: tokensOf(span.usage),
    cost: span.cost_usd ?? 0,
    parent,
    children: [],
    span,
  }
}

/** With no `started_at` it begins at infinity, and the first row that is put inside it corrects that. */
export function containerRow(step: Step, progress: Progress): Row {
  const startedAt = msOf(progress.started_at) ?? Infinity
  return {
    id: step.key,
    step,
    state: stateOfStep(progress),
    createdAt: startedAt,
    startedAt,
    endedAt: msOf(progress.ended_at),
    tokens: 0,
    cost: 0,
    children: [],
    progress,
  }
}

/** A container inside an item or a round is reported only by its span. */
export function progressOfSpan({ attributes, start_time, end_time }: Span): Progress {
  const { step_key, status = 'running', branch, stopped, exhausted } = attributes as Partial<Progress>
  return { step_key, status, branch, stopped, exhausted, started_at: start_time, ended_at: end_time }
}
