/** The life of a step, whatever its kind: it is opened, may be stopped, gets its outcome, and is closed. */
import { RenderError } from '../common/errors.ts'
import { expected, invariant } from '../common/invariant.ts'
import { holds } from '../definition/guard.ts'
import { parentOf, type Step } from '../definition/plan.ts'
import type { WorkflowNode } from '../definition/types.ts'
import { behaviourOf, newSpanId, requestEnd, revisit, type Transition } from './context.ts'
import { addToUndoList } from './ending/undo-list.ts'
import { continuesOnError, isFailure, isFirmer, renderFailure } from './outcomes.ts'
import { keptOutcome, stillKept } from './rerun/kept.ts'
import { scopeAt } from './scope.ts'
import { isLive } from './state/frame-index.ts'
import type { Ended } from './state/journal.ts'
import { archiveIteration, codeOf, frameOf, iterates } from './state/lookup.ts'
import type { RunRecords } from './state/run-records.ts'
import type { Stop } from './state/types/run.ts'
import type { Frame, Outcome } from './state/types/steps.ts'

/** What a render that fails is taken to have cost: it may have read megabytes before it gave up. */
const FAILED_RENDER_BYTES = 64_000

export function updateFrame(run: RunRecords, step: Pick<Step, 'key'>, changes: Partial<Frame>): Frame {
  const frame = { ...frameOf(run, step), ...changes }
  run.frames.set(step.key, frame)
  return frame
}

/** With `skip`, the step is passed over whatever its guard says. */
export function openStep(tx: Transition, step: Step, skip = false): void {
  const { run } = tx
  const node = step.node as WorkflowNode
  const kept = stillKept(run, step)
  invariant(!run.frames.get(step.key), 'a step is opened once')
  const stateBefore = step.position.parent === run.plan.root ? run.head.state : undefined
  const streamedBefore = run.head.streamed
  run.frames.set(step.key, {
    status: 'running',
    startedAt: kept?.startedAt ?? tx.now,
    reopenedAt: kept?.startedAt === undefined ? undefined : tx.now,
    stateBefore,
    streamedBefore,
    code: codeOf(step),
  })
  try {
    if (skip || (node.when && !holds(node.when, scopeAt(run, step)))) endStep(tx, step, { status: 'skipped' })
    else if (kept?.outcome && kept.opened === undefined) endStep(tx, step, keptOutcome(kept), { kept: true })
    else behaviourOf(run, step).open(tx, step)
  } catch (error) {
    tx.renderedBytes += FAILED_RENDER_BYTES
    endStep(tx, step, renderFailure(run, error))
  }
}

/** Does nothing to a step that has ended, or that was told as firmly before. */
export function stopStep(tx: Transition, step: Step, stop: Stop): void {
  const before = tx.run.frames.get(step.key)
  if (!isLive(before) || !isFirmer(stop, before.stop)) return
  const frame = updateFrame(tx.run, step, { stop })
  if (frame.undoing) revisit(tx, step)
  else behaviourOf(tx.run, step).stop?.(tx, step, frame)
}

export function recordEnd(tx: Transition, step: Step, outcome: Outcome, details: Partial<Ended> = {}): void {
  const { key } = step
  const { status, output, error, event, settled } = outcome
  const span = details.span ?? newSpanId(tx)
  tx.journal.push({
    ended: {
      key,
      attempt: 0,
      createdAt: tx.now,
      status,
      output,
      error,
      event,
      settled,
      code: codeOf(step),
      ...details,
      span,
    },
  })
}

/** Ends a step that has no attempts and no members, and puts that in the journal. */
export function endStep(tx: Transition, step: Step, outcome: Outcome, details?: Partial<Ended>): void {
  recordEnd(tx, step, outcome, details)
  concludeStep(tx, step, outcome)
}

/** Gives a step its outcome. It is closed at once, unless it has left half-done work that must be undone first. */
export function concludeStep(tx: Transition, step: Step, outcome: Outcome): void {
  const { run } = tx
  addToUndoList(run, step, outcome)
  const before = frameOf(run, step)
  invariant(before.status === 'running', 'a step ends once')
  const stopped = outcome.stopped || (before.stop && (before.stop !== 'drain' || outcome.status !== 'succeeded'))
  const halts = outcome.halts ?? (isFailure(step.position, outcome) && !continuesOnError(step.position))
  const frame = {
    ...before,
    ...outcome,
    stopped: stopped || undefined,
    halts: halts || undefined,
    dueAt: undefined,
    wait: undefined,
  }
  if (leavesHalfDoneWork(run, step, frame)) {
    run.frames.set(step.key, { ...frame, undoing: true })
    revisit(tx, step)
  } else closeStep(tx, step, frame)
}

/**
 * Whether the steps inside this one must be compensated now, because it did not finish and the run will go on past it.
 * A run that is ending compensates everything anyway, and a stopped container does so for all of its members.
 */
function leavesHalfDoneWork(run: RunRecords, step: Step, frame: Frame): boolean {
  if (frame.lastUndo === undefined || frame.stop === 'abandon' || (run.head.ending && !step.position.onFailure))
    return false
  const parent = parentOf(step)
  if (!parent) return false
  if (frame.stop === 'cancel') return frameOf(run, parent).stop !== 'cancel'
  const tolerated = 'tolerate' in parent.node && isFailure(step.position, frame) && !frame.stopped
  const failedMidway =
    frame.progress?.halted || (step.node.kind === 'sequence' && frame.status === 'failed' && !frame.stop)
  return tolerated || (failedMidway && !frame.halts)
}

/** Hands a step that has its outcome to the container around it. */
export function closeStep(tx: Transition, step: Step, concluded: Frame): void {
  const { run } = tx
  run.frames.set(step.key, { ...concluded, undoing: undefined, endedAt: tx.now })
  const parent = parentOf(step)
  if (!parent) return
  if (endsRun(tx, step, parent)) updateFrame(run, step, { endsRun: true })
  const state = frameOf(run, step)
  if (iterates(parent.position)) archiveIteration(run, parent, step)
  expected(behaviourOf(run, parent).memberEnded, `what ${parent.key} does with a member`)(tx, parent, step, state)
}

function endsRun(tx: Transition, step: Step, parent: Step): boolean {
  const { run } = tx
  const { end_when, id } = step.node as WorkflowNode
  if (!end_when || run.head.ending) return false
  const { halts, stopped } = frameOf(run, step)
  if (halts || stopped || frameOf(run, parent).progress?.winner !== undefined) return false
  try {
    return holds(end_when, scopeAt(run, step, 'after'))
  } catch (error) {
    if (!(error instanceof RenderError)) throw error
    requestEnd(tx, {
      status: 'failed',
      code: 'invalid_input',
      error: `${id}.end_when: ${error.message}`,
      failedStep: step.key,
    })
    return false
  }
}
