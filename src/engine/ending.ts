/** From the reason to end to the end itself: dropping live work, then compensations, newest first. */

import { expected } from '../common/invariant.ts'
import type { MemberNode } from '../definition/types.ts'
import { tellCancelListeners } from './cancel-on.ts'
import { closeContainer } from './constructs/container.ts'
import { finishChild, steerChild } from './constructs/subworkflow.ts'
import { dropAttempt, isCompensation, openTask } from './constructs/task.ts'
import { tellMailboxes } from './constructs/wait.ts'
import { endStep, failOnRenderError, failure, finishStep, INTERRUPTED } from './outcomes.ts'
import { isContainer } from './plan.ts'
import type { RunState } from './state/run-state.ts'
import type { Ending, LiveAttempt, Place } from './state/types.ts'
import { post, record, type Transition } from './transition.ts'

export function driveEnding(tx: Transition): void {
  const { run } = tx
  const ending = expected(run.head.ending, 'the reason to end')
  const undoing = ending.status !== 'succeeded' && !ending.abandon
  if (run.head.phase !== 'compensating' || !undoing) stopLiveWork(tx, ending)
  if (undoing) for (const attempt of run.attempts.values()) if (!isWorthAwaiting(run, attempt)) dropAttempt(tx, attempt)
  if (undoing && compensate(tx)) return
  finish(tx, ending)
}

function stopLiveWork(tx: Transition, ending: Ending): void {
  const { run } = tx
  const step = run.current
  const node = run.plan.body.steps[run.head.index]
  tellMailboxes(tx, 'close')
  tellCancelListeners(tx, 'close')
  if (node && !isContainer(node) && step?.dueAt !== undefined) {
    finishStep(tx, { key: node.id, node: node.id }, failure(run, INTERRUPTED), {
      span: step.span,
      createdAt: step.startedAt,
    })
  }
  for (const child of run.children.values()) steerChild(tx, child, ending.abandon ? 'abandon' : 'cancel')
  run.head.paused = undefined
}

/** A step that may be about to succeed, and could then be undone, is allowed to say so. */
function isWorthAwaiting(run: RunState, { place, status, ran }: LiveAttempt): boolean {
  if (isCompensation(run, place)) return true
  const unstarted = status === 'leased' && !ran && run.plan.work(place.node).effect === 'at_most_once'
  return status !== 'pending' && !unstarted && canBeUndone(run, place)
}

function canBeUndone(run: RunState, place: Place): boolean {
  return (run.plan.position(place.node).node as MemberNode).compensate !== undefined
}

/** True while there is more to wait for. Children go first: their steps are the newest. */
function compensate(tx: Transition): boolean {
  const { run } = tx
  if (run.head.phase !== 'compensating') {
    const childMayNeedIt = [...run.children.values()].some(
      ({ place }) => canBeUndone(run, place) || run.spec.pins[place.node]?.compensates,
    )
    if (run.undo.length === 0 && run.attempts.size === 0 && !childMayNeedIt) return false
    run.head.phase = 'compensating'
    record(tx, 'run_compensating', { ending_as: run.head.ending?.status ?? null })
  }
  while (run.attempts.size + run.children.size === 0) {
    const undone = run.head.undone ?? 0
    if (undone === run.undo.length) return false
    const step = expected(run.undo.at(run.undo.length - 1 - undone), 'the next step to undo')
    const { node, container } = run.plan.position(step.node)
    const { id, when_unknown } = expected((node as MemberNode).compensate, `the compensation of ${node.id}`)
    const place = { key: container ? `${step.key}/${id}` : id, node: id, index: step.index, own: step.own }
    run.head.undone = undone + 1
    if (step.own.inDoubt && !when_unknown) {
      run.undone.push({ key: step.key, node: id, by: place.key, inDoubt: true })
      continue
    }
    // Undoing the same success has the same idempotency key in every retry that keeps it.
    failOnRenderError(tx, place, () => openTask(tx, place, { origin: step.own.origin }))
  }
  return true
}

function finish(tx: Transition, ending: Ending): void {
  const { run } = tx
  const node = run.plan.body.steps[run.head.index]
  for (const attempt of run.attempts.values()) dropAttempt(tx, attempt)
  // Their records stay until they have ended too: that is how the run knows that its whole tree has.
  for (const child of run.children.values()) finishChild(tx, child, failure(run, INTERRUPTED))
  if (node && run.current?.status === 'running') {
    if (isContainer(node)) closeContainer(tx, node, failure(run, INTERRUPTED))
    else endStep(tx, node.id, { status: 'skipped' }, false)
  }
  run.head.phase = 'ended'
  run.head.endedAt = tx.now
  run.outbox.delete('tally')
  if (run.spec.gate) post(tx, 'slot', { type: 'slot', release: true })
  if (run.spec.parent) post(tx, 'ended', { type: 'ended' })
  const { status, error, code } = ending
  record(tx, 'run_ended', { status, ...(error !== undefined && { error }), ...(code && { error_code: code }) })
}
