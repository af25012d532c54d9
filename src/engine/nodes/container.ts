/** What the kinds that hold other nodes share: opening members, and joining them. */
import { expected } from '../../common/invariant.ts'
import type { JsonObject } from '../../common/json-types.ts'
import { memberOf, ROOT, type Step } from '../../definition/plan.ts'
import type { ContainerNode } from '../../definition/types.ts'
import type { MemberCounts } from '../../wire/runs.ts'
import { type NodeBehaviour, newSpanId, type RunState, revisit, type Transition } from '../context.ts'
import { concludeStep, openStep, updateFrame } from '../frames.ts'
import { failure, runsMembersApart, stoppedOutcome } from '../outcomes.ts'
import { keptFor, keptOutcome } from '../rerun/kept.ts'
import { frameOf, iterates } from '../state/lookup.ts'
import type { Frame, Outcome, Progress, StepState } from '../state/types/steps.ts'
import { type Container, memberEnded, passesFailureUp, progressOf, stopMembers, toleranceOf } from './decide.ts'

export function openContainer(tx: Transition, step: Container, members: number, more?: Partial<Progress>): void {
  // Inside items and rounds a container's span id follows from its key, since its frame does not stay.
  const span = step.key === ROOT || step.indices.length > 0 ? undefined : newSpanId(tx)
  const kept = keptFor(tx.run, step.key)
  const rejoins = kept?.opened
  const total = kept?.outcome ? Math.min(members, rejoins ?? members) : members
  updateFrame(tx.run, step, { span, progress: { total, opened: 0, ended: 0, failed: 0, bytes: 0, rejoins, ...more } })
  revisit(tx, step)
}

/** Opens one member. The container is looked at again once that one has gone as far as it can. */
export function openMember(
  tx: Transition,
  step: Container,
  { index, skip }: { index?: number; skip?: boolean } = {},
): void {
  const progress = progressOf(frameOf(tx.run, step))
  updateFrame(tx.run, step, { progress: { ...progress, opened: progress.opened + 1 } })
  revisit(tx, step)
  openStep(tx, memberOf(step, index ?? progress.opened), skip)
}

export function hasLiveMembers({ frameIndex }: RunState, { key }: Container): boolean {
  return frameIndex.liveMembers.get(key).size > 0
}

export const containerBehaviour: Pick<NodeBehaviour<ContainerNode>, 'stop' | 'memberEnded'> = {
  memberEnded,
  stop(tx, step, { stop }) {
    updateFrame(tx.run, step, { dueAt: undefined })
    revisit(tx, step)
    stopMembers(tx, step, expected(stop, 'a stop'))
  },
}

/** How a container ends whose members all have. */
export function joinedOutcome(run: RunState, step: Container, frame: Frame): Outcome {
  const { node, position } = step
  const progress = progressOf(frame)
  const { failure: first, halted, winner, failed, opened, ended, total, cutShort } = progress
  const apart = runsMembersApart(position)
  if (first && halted) {
    const { error, ...cause } = first
    return { status: 'failed', error, cause, halts: passesFailureUp(step) || undefined }
  }
  const finished = frame.stop === 'drain' && (winner !== undefined || (opened === total && !cutShort))
  if (frame.stop && !finished) return { ...stoppedOutcome(run, position), endsRun: undefined }
  if (!first || !apart || winner !== undefined || failed <= toleranceOf(node, progress)) return { status: 'succeeded' }
  const error = run.values.get(first.error)
  const message = `${failed} of ${ended} failed; ${first.key}: ${error.message}`
  return { ...failure(run, { class: error.class, message }), halts: false }
}

export function closeContainer(tx: Transition, step: Container, outcome?: Outcome): void {
  const { run } = tx
  const frame = iterates(step.position)
    ? updateFrame(run, step, { pages: run.iterations(step.key).detach() })
    : frameOf(run, step)
  const kept = keptFor(run, step.key)
  const ended = kept?.outcome && !frame.stop ? keptOutcome(kept) : (outcome ?? joinedOutcome(run, step, frame))
  const payload = summaryOf(step, {
    ...frame,
    status: ended.status,
    stopped: ended.stopped || (frame.stop && ended.status !== 'succeeded'),
  })
  if (step.key !== ROOT) tx.journal.push({ kind: 'container_ended', payload, startedAt: shownStartOf(frame) })
  concludeStep(tx, step, ended)
}

/** When it began in this run. */
export const shownStartOf = ({ reopenedAt, startedAt }: StepState): number | undefined => reopenedAt ?? startedAt

/** A member that was cancelled counts against its container as a failure does, but is not shown as one. */
export function countMembers({ total, ended, failed, cancelled, stopped }: Progress): MemberCounts {
  return { total, ended, failed: failed - (cancelled ?? 0), cancelled, stopped }
}

/** What the journal and the trace say of a container. */
export function summaryOf(step: Step, state: StepState): JsonObject {
  const { status, stopped, exhausted } = state
  const { ended: members, failed, cancelled } = countMembers(progressOf(state))
  const branch = branchOf(step, state)
  return {
    step_key: step.key,
    status,
    members,
    failed,
    ...(cancelled && { cancelled }),
    ...(branch && { branch }),
    ...(stopped && { stopped }),
    ...(exhausted && { exhausted }),
  }
}

/** The branch that a switch chose, or that ended a parallel early. */
export function branchOf({ node, position }: Step, { progress }: StepState): string | undefined {
  const index = node.kind === 'switch' ? progress?.last : node.kind === 'parallel' ? progress?.winner : undefined
  return index === undefined ? undefined : position.members[index]?.node.id
}
