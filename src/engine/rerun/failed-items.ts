/** What `failed_items` adds to a retry: the items, rounds and branches that failed, and the steps that read them. */
import { parsePath } from '../../definition/path.ts'
import { memberOf, parentOf, ROOT, type Step, stepAt } from '../../definition/plan.ts'
import type { WorkflowNode } from '../../definition/types.ts'
import type { RunState } from '../context.ts'
import { continuesOnError, isFailure, runsMembersApart } from '../outcomes.ts'
import { reachedMembers, stateOf } from '../state/lookup.ts'
import { stepsIn } from '../state/made-steps.ts'
import type { ChildItems, RetryOptions } from '../state/types/run.ts'
import type { StepState } from '../state/types/steps.ts'
import { load } from '../state/values.ts'
import { Changes } from './changes.ts'
import { keptFor, keptOutcome } from './kept.ts'
import { causeOfFailure } from './made-steps.ts'
import { pathsOfGuard, pathsOfTemplate, pathsOfWork } from './reads.ts'

/** `restart`: it is in a failed item. `stale`: it reads what may change, or is in a `foreach` whose array may. */
type Reason = 'restart' | 'stale'

const MAX_STEPS_SEARCHED_AT_END = 250

export class FailedItems {
  readonly changes: Changes
  /** The child runs in which more may have failed. */
  readonly children: { key: string; runId: string }[] = []
  /** How many failed in this run itself. */
  count = 0
  readonly #reasons = new Map<string, Reason>()
  /** The containers that failed or were cut short, and that now get another chance. */
  readonly #reopened = new Set<string>()
  readonly #withChild = new Set<string>()
  readonly #run: RunState
  readonly #options: RetryOptions

  constructor(run: RunState, options: RetryOptions) {
    this.changes = new Changes(run)
    this.#run = run
    this.#options = options
    if (options.restart) this.#reasons.set(ROOT, 'restart')
    if (!options.failed_items) return
    const unborn = new Set(run.unborn)
    for (const [step, state] of everyStep(run)) this.#findFailure(step, state, unborn)
    if (this.count === 0 && this.#withChild.size === 0) return
    const unfinished: Step[] = []
    for (const [step, state] of everyStep(run)) {
      this.#findReader(step, state)
      if (step.key !== ROOT && step.position.members.length > 0 && state.status !== 'succeeded') unfinished.push(step)
    }
    for (const step of unfinished) if (this.changes.has(step)) this.#reopened.add(step.key)
  }

  /** Why nothing of the step is kept. */
  reasonFor(step: Step): Reason | undefined {
    return this.#reasons.size === 0 ? undefined : outwardFrom(step, ({ key }) => this.#reasons.get(key))
  }

  reopens({ key }: Step): boolean {
    return this.#reopened.has(key)
  }

  isInReopened(step: Step): boolean {
    return this.#reopened.size > 0 && outwardFrom(step, (at) => this.reopens(at) || undefined) === true
  }

  /** Whether it is, or its body started, a child run that has failed items. */
  hasItemsInChild({ key }: Step): boolean {
    return this.#withChild.has(key)
  }

  inChild(key: string): ChildItems | undefined {
    const { children = {} } = this.#options
    return Object.hasOwn(children, key) ? children[key] : undefined
  }

  #findFailure(step: Step, state: StepState, unborn: Set<string>): void {
    const run = this.#run
    const made = Array.from(stepsIn(run, state.made), ({ name, lineage }) => ({ key: `${step.key}/${name}`, lineage }))
    for (const { key, lineage } of [{ key: step.key, lineage: state.lineage }, ...made]) {
      const runId = lineage?.find((id) => !unborn.has(id))
      if (runId === undefined || state.noFailedItems || didNotWin(run, step)) continue
      this.children.push({ key, runId })
      if (!this.inChild(key)) continue
      this.#withChild.add(step.key)
      this.changes.add(step, 'wholly')
    }
    if (!failedByItself(run, step, state) || didNotWin(run, step)) return
    const cause = causeOfFailure(run, state)
    if (this.inChild(cause === undefined ? step.key : `${step.key}/${cause}`)?.failedByItems) return
    const item = itemFailedBy(step)
    if (!item || this.#reasons.has(item.key)) return
    this.count++
    this.#reasons.set(item.key, 'restart')
    this.changes.add(item, 'wholly')
  }

  #findReader(step: Step, state: StepState): void {
    const { changes } = this
    const node = step.node as WorkflowNode
    // Within a failed item all runs again anyway, under the keys that it had.
    if (this.reasonFor(step)) return
    const guards = [node, ...(node.kind === 'switch' ? node.branches : [])]
    if (
      changes.areRead(
        step,
        guards.flatMap(({ when }) => pathsOfGuard(when)),
      )
    )
      changes.add(step, 'wholly')
    if (state.status === 'skipped' && !state.progress && !state.stopped) return
    if (this.#isStale(step, node)) {
      this.#reasons.set(step.key, 'stale')
      changes.add(step, 'wholly')
    }
    const atEnd = [
      ...pathsOfGuard(node.end_when),
      ...pathsOfGuard(node.kind === 'loop' ? node.until : undefined),
      ...pathsOfTemplate(node.kind === 'sequence' ? node.output : undefined),
    ]
    // Of these only what lies before the step can be new here: what changes inside it is added in its turn.
    if (changes.areRead(step, atEnd)) changes.add(step, 'partly')
  }

  #isStale(step: Step, node: WorkflowNode): boolean {
    if (node.kind === 'foreach') return this.changes.areRead(step, [[...parsePath(node.over), 'length']])
    const since = node.kind === 'wait_event' && node.accept_since ? [['steps', node.accept_since]] : []
    return step.position.members.length === 0 && this.changes.areRead(step, [...pathsOfWork(step.position), ...since])
  }
}

/** A small child says so as it ends, and then a retry need not ask it. A run may have more children than one request can ask. */
export function hasNoFailedItems(run: RunState): boolean {
  if (run.head.steps + run.kept.length > MAX_STEPS_SEARCHED_AT_END) return false
  const { count, children } = new FailedItems(run, { failed_items: true })
  return count === 0 && children.length === 0
}

/** Each step after those that it can read, and a container before its members. Last come those inherited but never reached. */
function* everyStep(run: RunState): Generator<[Step, StepState]> {
  function* from(step: Step, state: StepState): Generator<[Step, StepState]> {
    yield [step, state]
    if (state.progress) for (const member of reachedMembers(run, step, state)) yield* from(...member)
  }
  const root = stepAt(run.plan.root)
  const state = stateOf(run, root)
  if (state) yield* from(root, state)
  for (const kept of run.kept) {
    const step = run.plan.step(kept.key)
    // A container with no outcome is only on the way to what is kept inside it.
    const status = kept.outcome?.status ?? (step.position.members.length > 0 ? 'succeeded' : 'running')
    if (!stateOf(run, step)) yield [step, { ...keptOutcome(kept), status }]
  }
}

function outwardFrom<Found>(step: Step, look: (step: Step) => Found | undefined): Found | undefined {
  const parent = parentOf(step)
  return look(step) ?? (parent && outwardFrom(parent, look))
}

/** Not because one of its members did, and not because it was cut short. */
function failedByItself(run: RunState, step: Step, state: StepState): boolean {
  const { progress, stopped, error } = state
  if (!isFailure(step.position, state)) return false
  // An inherited container has no progress, only a count of the members that began.
  const byMembers = progress
    ? progress.halted || (progress.failed > 0 && runsMembersApart(step.position))
    : keptFor(run, step.key)?.opened !== undefined
  if (byMembers) return false
  return !stopped || load(run.values, error)?.class !== 'cancelled'
}

/** The nearest item, round or branch that the step's failure failed. */
function itemFailedBy(step: Step): Step | undefined {
  const parent = parentOf(step)
  if (!parent) return undefined
  if (runsMembersApart(parent.position)) return step
  return continuesOnError(step.position) ? undefined : itemFailedBy(parent)
}

/** A race needs only its winner: another branch, run again, would do the winner's work a second time. */
function didNotWin(run: RunState, step: Step): boolean {
  const lost = (member: Step): true | undefined => {
    const race = parentOf(member)
    if (race?.node.kind !== 'parallel') return undefined
    const index = stateOf(run, race)?.progress?.winner
    const winner = index === undefined ? keptFor(run, race.key)?.winner : memberOf(race, index)
    return (winner !== undefined && winner.key !== member.key) || undefined
  }
  return outwardFrom(step, lost) === true
}
