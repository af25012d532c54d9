/** What the kinds that hold other nodes share: opening members, taking in their ends, and joining. */
import { expected } from '../../common/invariant.ts'
import type { JsonObject } from '../../common/json-types.ts'
import { memberOf, ROOT, type Step } from '../../definition/plan.ts'
import type { ContainerNode } from '../../definition/types.ts'
import { type NodeBehaviour, newSpanId, type RunState, revisit, type Transition } from '../context.ts'
import { concludeStep, openStep, stopStep, updateFrame } from '../frames.ts'
import { failure, isFailure, runsMembersApart, stoppedOutcome } from '../outcomes.ts'
import { keptFor, keptOutcome } from '../rerun/kept.ts'
import { frameOf, indexOf, iterates } from '../state/lookup.ts'
import type { Frame, Outcome, Progress, StepState, Stop } from '../state/types.ts'
import { bytesOf } from '../state/values.ts'

type Container = Step<ContainerNode>

export function progressOf({ progress }: StepState): Progress {
  return expected(progress, 'the progress of a container')
}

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

function stopMembers(tx: Transition, { key }: Container, stop: Stop): void {
  for (const member of [...tx.run.frameIndex.liveMembers.get(key)]) stopStep(tx, tx.run.plan.step(member), stop)
}

/** How many members may fail with the container still succeeding. */
function toleranceOf(node: ContainerNode, { total }: Progress): number {
  const tolerate = ('tolerate' in node && node.tolerate) || { count: 0 }
  // Rounded first, or 0.7% of 1,000 would come to 6.
  return 'count' in tolerate ? tolerate.count : Math.floor(Number(((total * tolerate.percent) / 100).toFixed(6)))
}

function memberEnded(tx: Transition, step: Container, member: Step, state: StepState): void {
  const { node } = step
  const before = frameOf(tx.run, step)
  const progress = { ...progressOf(before) }
  const undecided = !progress.halted && progress.winner === undefined && (before.stop ?? 'drain') === 'drain'
  progress.ended++
  progress.bytes += bytesOf(state.output) + bytesOf(state.error) + (state.progress?.bytes ?? 0)
  if (state.stopped) progress.cutShort = true
  if (node.kind === 'sequence' && state.status !== 'skipped') progress.last = indexOf(member)
  if (state.error && isFailure(member.position, state) && progress.winner === undefined) {
    progress.failed++
    const halts = undecided && state.halts === true && progress.failed > toleranceOf(node, progress)
    const cause = state.cause ?? { key: member.key, timedOut: state.status === 'timed_out' || undefined }
    if (halts || !progress.failure) progress.failure = { ...cause, error: state.error }
    if (halts) progress.halted = true
  }
  const named = node.kind === 'parallel' && state.status === 'succeeded' && node.ends_with?.includes(member.node.id)
  const wins = undecided && !progress.halted && (state.endsRun || named)
  if (wins) progress.winner = indexOf(member)
  updateFrame(tx.run, step, { progress, ...(wins && { endsRun: state.endsRun, dueAt: undefined }) })
  revisit(tx, step)
  if (progress.rejoins !== undefined) return
  if (wins) stopMembers(tx, step, 'cancel')
  else if (undecided && progress.halted) stopMembers(tx, step, 'drain')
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
export function joinedOutcome(run: RunState, { node, position }: Container, frame: Frame): Outcome {
  const progress = progressOf(frame)
  const { failure: first, halted, winner, failed, opened, ended, total, cutShort } = progress
  const apart = runsMembersApart(position)
  if (first && halted) {
    const { error, ...cause } = first
    // Under `continue`, only a member that says `fail_run` can have halted it.
    return { status: 'failed', error, cause, halts: (apart && node.on_error === 'continue') || undefined }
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
  if (step.key !== ROOT) tx.journal.push({ kind: 'container_ended', payload, startedAt: frame.startedAt })
  concludeStep(tx, step, ended)
}

/** What the journal and the trace say of a container. */
export function summaryOf(step: Step, state: StepState): JsonObject {
  const { status, stopped, exhausted } = state
  const { ended: members, failed } = progressOf(state)
  const branch = branchOf(step, state)
  return {
    step_key: step.key,
    status,
    members,
    failed,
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
