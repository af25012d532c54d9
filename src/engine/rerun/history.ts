import { expected } from '../../common/invariant.ts'
import { memberOf, type Step, stepAt } from '../../definition/plan.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import { runsMembersApart } from '../outcomes.ts'
import { indexOf, reachedMembers, stateOf } from '../state/lookup.ts'
import type { StepState } from '../state/types/steps.ts'
import type { AnsweredSteps } from './answered-steps.ts'
import type { FailedItems } from './failed-items.ts'
import { isOutdated, keptFor, keptKeys, keptOutcome } from './kept.ts'

export interface PastStep {
  step: Step
  state: StepState
  /** A subworkflow's run. */
  child?: string
  /** The run went on past it, so later steps may have acted on how it ended. */
  passed: boolean
  /** It is a container that ends as it did, whatever order its members end in this time. They follow it. */
  rejoined?: boolean
  /** It is, or is inside, a halted container that the run went past, so it cannot be given another result. */
  final?: boolean
  /** It is a branch that lost a race which stays decided, or a step inside one. */
  lost?: 'branch' | 'inside'
  /** For such a race, and the branches that lost it. */
  winner?: Step
  /** It is a wait with an inherited event, and the step that this answered has run again since. */
  outdated?: boolean
}

export interface Retry {
  run: RunState
  /** The index of the top-level node from which nothing is kept. */
  from: number
  failedItems: FailedItems
  /** The steps that were undone as the run ended, and the containers around them. */
  undoneAtEnd: Set<string>
  /** For each branch, item or container that had its half-done work undone: whether the run went on past it. */
  wentPast: Map<string | undefined, boolean>
  answered: AnsweredSteps
}

export function* history(retry: Retry): Generator<PastStep> {
  const { run, failedItems } = retry
  const inherited = new Set(keptKeys(run).keys())
  const unborn = new Set(run.unborn)
  const lostBranches = new Set<string>()
  const root = stepAt(run.plan.root)
  const rootState = stateOf(run, root)
  for (const past of rootState ? stepsIn(retry, { step: root, state: rootState, passed: false }) : []) {
    const { step, state, passed } = past
    if (past.lost) {
      lostBranches.add(step.key)
      inherited.delete(step.key)
      yield past
      continue
    }
    const child = state.lineage?.find((runId) => !unborn.has(runId))
    const earlier = inherited.has(step.key) ? keptFor(run, step.key) : undefined
    // It was skipped, or failed before it could take up what it inherited.
    const tookNothingUp =
      (state.status === 'skipped' || state.status === 'failed') && !state.origin && !child && !state.made
    if (earlier && tookNothingUp && !past.rejoined) {
      const decidesRace = state.stopped && (passed || earlier.outcome?.stopped)
      const wasActedOn = passed && state.status === 'failed' && !earlier.outcome
      // Otherwise the earlier history still stands.
      if (!decidesRace && !wasActedOn) continue
      const { origin, unknown, inDoubt, checkpoint, child, made } = earlier
      inherited.delete(step.key)
      yield { ...past, state: { ...state, origin, unknown, inDoubt, checkpoint, made }, child }
      continue
    }
    // Its guard is asked again.
    if (state.status === 'skipped' && passed && !state.stopped) continue
    inherited.delete(step.key)
    yield { ...past, child, passed: passed || state.undone === true }
  }
  for (const key of inherited) {
    const kept = expected(keptFor(run, key), `what ${key} inherited`)
    const { checkpoint, startedAt, child, outcome } = kept
    const step = run.plan.step(key)
    if (outcome?.stopped && kept.opened === undefined && step.position.top < retry.from) lostBranches.add(key)
    yield {
      step,
      lost: containersAround(step).some((container) => lostBranches.has(container.key)) ? 'inside' : undefined,
      state: { ...keptOutcome(kept), checkpoint, startedAt },
      child,
      outdated: isOutdated(run, step),
      passed: outcome !== undefined && (outcome.status === 'succeeded' || !failedItems.isInReopened(step)),
    }
  }
}

/**
 * The steps inside a container, which a retry's own walk joins again. Where the order of events decided the result,
 * that would not repeat it: a race that stays decided, and a halted container that the run went past, are rejoined.
 */
function* stepsIn(retry: Retry, past: PastStep): Generator<PastStep> {
  const { run, from, failedItems } = retry
  const { step, state } = past
  const passed = past.passed && !failedItems.reopens(step) && !failedItems.reasonFor(step)
  const { progress } = state
  if (passed && retry.wentPast.has(step.key)) retry.wentPast.set(step.key, true)
  if (!progress) return yield past
  const apart = runsMembersApart(step.position)
  const haltStands = passed && step.position.top < from && (state.stopped || (progress.halted && apart))
  const winner = progress.winner === undefined || !apart ? undefined : memberOf(step, progress.winner)
  const rejoined =
    haltStands || (winner !== undefined && hasWon(run, past, winner) && winnerStands(retry, state, winner))
  const final = past.final || haltStands
  if (rejoined) yield { ...past, passed: true, rejoined, final, winner }
  const { kind } = step.node
  const reached =
    step.position === run.plan.root ? run.head.index : kind === 'sequence' || kind === 'loop' ? progress.opened - 1 : 0
  for (const [member, memberState] of reachedMembers(run, step, state)) {
    const lost = winner !== undefined && memberState.stopped
    const stands = passed || (past.passed && memberState.status === 'succeeded')
    const wentPast = !lost && (stands || rejoined || indexOf(member) < reached)
    if (lost && rejoined) {
      yield { step: member, state: memberState, passed: true, final, lost: 'branch', winner }
      yield* leavesOfLost(run, member, memberState)
    } else yield* stepsIn(retry, { step: member, state: memberState, passed: wentPast, final })
  }
}

function* leavesOfLost(run: RunState, container: Step, containerState: StepState): Generator<PastStep> {
  for (const [step, state] of containerState.progress ? reachedMembers(run, container, containerState) : []) {
    if (step.position.members.length === 0) yield { step, state, passed: true, final: true, lost: 'inside' }
    else yield* leavesOfLost(run, step, state)
  }
}

/** An `end_when` makes a winner of a branch that is still under way, and may yet be cancelled or fail. */
function hasWon(run: RunState, { step, state }: PastStep, winner: Step): boolean {
  for (const [member, { stopped }] of reachedMembers(run, step, state))
    if (member.key === winner.key) return !stopped && !state.progress?.halted
  return false
}

function winnerStands({ from, undoneAtEnd, answered, failedItems }: Retry, race: StepState, winner: Step): boolean {
  if (winner.position.top >= from || undoneAtEnd.has(winner.key) || failedItems.reasonFor(winner)) return false
  // Its `end_when` may no longer hold.
  if (race.endsRun && failedItems.changes.has(winner)) return false
  return !answered.waitsAgainIn(winner)
}
