/** Finds a place in the new version for every step that the run has reached, and counts its containers' members anew. */
import { canonicalJson } from '../../common/json.ts'
import { parsePath } from '../../definition/path.ts'
import { memberOf, type Position, type Step, stepAt } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { ContainerNode } from '../../definition/types.ts'
import { mayYetBegin } from '../events/reach.ts'
import { progressOf, toleranceOf } from '../nodes/decide.ts'
import { natureOf } from '../rerun/kept.ts'
import { iterates, iterationsOf } from '../state/lookup.ts'
import { itemsIn, PAGE_ITEMS } from '../state/paged-list.ts'
import type { Frame, Iteration, Progress, StepState } from '../state/types/steps.ts'
import { load } from '../state/values.ts'
import type { Move } from './move.ts'

const PASSED_OVER: StepState = { status: 'skipped', passedOver: true }

/** Where the states of a container's members lie: among the frames, or inside an item or a round that has ended. */
interface States {
  get(old: Step): StepState | undefined
  /** With no `old`, the step is new. */
  set(next: Step, state: StepState, old?: Step): void
}

export interface MovedSteps {
  /** By their old keys, and the new ones. */
  frames: Map<string, [string, Frame]>
  added: [string, Frame][]
  /** By the new key of a `foreach` or `loop` under way, its ended items or rounds, if they have changed. */
  iterations: Map<string, Iteration[]>
}

export function moveSteps(move: Move): MovedSteps {
  const { frames, plan } = move.from
  const moved: MovedSteps = { frames: new Map(), added: [], iterations: new Map() }
  const states: States = {
    get: ({ key }) => frames.get(key),
    set: ({ key }, state, old) => void (old ? moved.frames.set(old.key, [key, state]) : moved.added.push([key, state])),
  }
  new Walk(move, moved).place(stepAt(plan.root), states)
  return moved
}

/** Its guard passed over it, so nothing is lost with it. */
const didNothing = ({ status, stopped, progress, endsRun, inDoubt, made, origin }: StepState): boolean =>
  status === 'skipped' && !(stopped || progress || endsRun || inDoubt || made || origin)

export const hasSameMembers = (move: Move, old: Position, next: Position): boolean =>
  old.members.length === next.members.length &&
  old.members.every(({ node }, index) => move.id(node.id) === next.members[index]?.node.id)

class Walk {
  readonly #move: Move
  readonly #moved: MovedSteps

  constructor(move: Move, moved: MovedSteps) {
    this.#move = move
    this.#moved = moved
  }

  place(old: Step, states: States): void {
    const state = states.get(old)
    const next = state && this.#placeOf(old, state)
    if (next) states.set(next, this.#stateAt(old, next, state, states), old)
  }

  #placeOf(old: Step, state: StepState): Step | undefined {
    const next = this.#move.counterpart(old)
    if (next) return next
    const isRemoved = !this.#move.to.plan.find(this.#move.id(old.node.id))
    const why = isRemoved ? 'is gone (if it has a new id, give that in rename)' : 'has another kind or container'
    this.#move.refuseStep(old, `${state.status === 'running' ? 'is under way' : 'has ended'}, but ${why}`)
    return undefined
  }

  #stateAt<State extends StepState>(old: Step, next: Step, state: State, states: States): State {
    const move = this.#move
    checkStep(move, old, next, state)
    const cause = state.cause && { ...state.cause, key: move.key(state.cause.key) }
    if (!state.progress) return { ...state, cause }
    const moved = iterates(old.position)
      ? this.#iterations(old, next, state, states)
      : { progress: this.#members(old, next, state, states) }
    const { failure } = moved.progress
    const progress = { ...moved.progress, failure: failure && { ...failure, key: move.key(failure.key) } }
    return { ...state, ...moved, cause, progress }
  }

  /** Of a sequence, a switch or a parallel. */
  #members(old: Step, next: Step, state: StepState, states: States): Progress {
    const move = this.#move
    const progress = progressOf(state)
    const { kind } = old.node
    const members = old.position.members.map((position) => stepAt(position, old.indices))
    const orderOf = (index: number | undefined): number | undefined =>
      index === undefined ? undefined : move.counterpart(memberOf(old, index))?.position.order
    const reached = members.flatMap((member, index) => {
      const found = states.get(member)
      const isIdle = found && didNothing(found) && index !== progress.winner && index !== progress.last
      return found ? [{ member, isIdle, isOpen: isOpen(found), order: orderOf(index) }] : []
    })
    const indices = { last: orderOf(progress.last), winner: orderOf(progress.winner) }
    if (kind === 'switch' || hasSameMembers(move, old.position, next.position)) {
      const idleStays = reached.every(({ isIdle, order }) => !isIdle || order !== undefined)
      if (kind === 'switch' || idleStays) {
        for (const { member } of reached) this.place(member, states)
        return { ...progress, ...indices }
      }
    }
    let furthest = -1
    for (const { member, isIdle, order } of reached) {
      if (isIdle || order === undefined) continue
      if (kind === 'sequence' && order < furthest)
        move.refuseStep(member, 'would come before a step that it has followed')
      furthest = Math.max(furthest, order)
    }
    const total = next.position.members.length
    const isRunning = state.status === 'running'
    const isWhole = isRunning ? kind === 'parallel' : progress.opened === progress.total
    const opened = isWhole ? total : furthest + 1
    const staying = reached.filter(({ isIdle, order = Infinity }) => !isIdle || order < opened)
    for (const { member } of staying) this.place(member, states)
    const taken = new Set(staying.map(({ order }) => order))
    let open = staying.filter((member) => member.isOpen).length
    for (const position of next.position.members.slice(0, opened).filter(({ order }) => !taken.has(order))) {
      const added = stepAt(position, next.indices)
      if (isRunning && kind === 'parallel') {
        move.branches.push(added)
        open++
      } else this.#passOver(added, states)
    }
    return { ...progress, ...indices, total, opened, ended: opened - open }
  }

  #passOver(step: Step, states: States): void {
    const move = this.#move
    const checkNotOwed = (position: Position): void => {
      const former = move.formerOf(position)
      if (former && mayYetBegin(move.from, former))
        move.refuseStep(stepAt(position, [...step.indices, ...position.iterations.map(() => 0)]), OWED)
      else position.members.forEach(checkNotOwed)
    }
    checkNotOwed(step.position)
    move.skipped.add(step.node.id)
    states.set(step, PASSED_OVER)
  }

  #iterations(
    old: Step,
    next: Step,
    state: StepState,
    states: States,
  ): Pick<StepState, 'pages'> & { progress: Progress } {
    const { from, to } = this.#move
    const progress = progressOf(state)
    const isRunning = state.status === 'running'
    for (const key of isRunning ? from.frameIndex.liveMembers.get(old.key) : []) this.place(from.plan.step(key), states)
    const { node } = next
    const takesNewMax = isRunning && node.kind === 'loop' && progress.rejoins === undefined
    const moved = { progress: takesNewMax ? { ...progress, total: node.max_iterations } : progress }
    if (outlineOf(memberOf(old, 0).position) === outlineOf(memberOf(next, 0).position)) return moved
    let hasChanged = false
    const items = Array.from(itemsIn(iterationsOf(from, old, state)), (item) => {
      const after = this.#iteration(memberOf(old, item.index), item)
      hasChanged ||= canonicalJson(after) !== canonicalJson(item)
      return after
    })
    if (!hasChanged) return moved
    if (!state.pages) {
      this.#moved.iterations.set(next.key, items)
      return moved
    }
    const pageAt = (_: unknown, page: number) => to.values.put(items.slice(page * PAGE_ITEMS, (page + 1) * PAGE_ITEMS))
    return { ...moved, pages: state.pages.map(pageAt) }
  }

  #iteration(body: Step, item: Iteration): Iteration {
    const next = this.#placeOf(body, item)
    if (!next) return item
    const before = load(this.#move.from.values, item.inner) ?? {}
    const after: Record<string, StepState> = {}
    const moved = this.#stateAt(body, next, item, {
      get: ({ node }) => (Object.hasOwn(before, node.id) ? before[node.id] : undefined),
      set: ({ node }, state) => Object.assign(after, { [node.id]: state }),
    })
    return canonicalJson(after) === canonicalJson(before) ? moved : { ...moved, inner: this.#move.to.values.put(after) }
  }
}

const OWED = 'has yet to run, but would lie behind the run and be skipped'

const isOpen = (state: Frame): boolean => state.status === 'running' || state.undoing === true

const outlines = new WeakMap<Position, string>()

/** All of a node that the state of an ended step depends on. Items of the same outline need not be read. */
function outlineOf(position: Position): string {
  const { node, members, compensation } = position
  const own = [
    node.id,
    natureOf(node),
    Boolean(compensation),
    'output' in node && node.output !== undefined,
    'over' in node && node.over,
  ]
  const outline = outlines.get(position) ?? `${JSON.stringify(own)}(${members.map(outlineOf)})`
  outlines.set(position, outline)
  return outline
}

function checkStep(move: Move, old: Step, next: Step, state: StepState): void {
  const [before, after] = [old.node, next.node]
  const refuse = (complaint: string): void => move.refuseStep(old, complaint)
  if (state.status === 'running') {
    if (before.kind === 'wait_event' && after.kind === 'wait_event') {
      const [waits, wouldWait] = [before, after].map((node) => eventsOf(node).toSorted().join(' or '))
      if (waits !== wouldWait) refuse(`is waiting for ${waits}, and cannot change to ${wouldWait}`)
    }
    if (state.progress) checkOpenContainer(move, old as Step<ContainerNode>, after as ContainerNode, state)
    return
  }
  if (!state.undone && (state.status === 'succeeded' || state.inDoubt)) {
    if (old.position.compensation && !next.position.compensation) refuse('has ended, and would lose its compensation')
    if (!old.position.compensation && next.position.compensation) move.undoable.push(next)
  }
  if (!state.progress) return
  if (before.kind === 'sequence' && after.kind === 'sequence' && state.status === 'succeeded') {
    if ((before.output === undefined) !== (after.output === undefined))
      refuse('has ended, and cannot gain or lose an output')
  }
  if (before.kind === 'foreach' && after.kind === 'foreach') {
    if (!move.isSamePath(parsePath(before.over), parsePath(after.over)))
      refuse(`has ended, and went over ${before.over}`)
  }
}

function checkOpenContainer(move: Move, old: Step<ContainerNode>, after: ContainerNode, state: StepState): void {
  const progress = progressOf(state)
  const { opened, ended, failed, halted, winner } = progress
  const refuse = (complaint: string): void => move.refuseStep(old, complaint)
  if (after.kind === 'loop' && after.max_iterations < (opened === ended ? opened + 1 : opened))
    refuse(`is past the new max_iterations (${after.max_iterations})`)
  if (halted || winner !== undefined) return
  const tolerated = toleranceOf(after, progress)
  if (failed > tolerated && tolerated < toleranceOf(old.node, progress))
    refuse(`has had ${failed} failures, more than the new version tolerates`)
  if (after.kind !== 'parallel') return
  const before = old.node.kind === 'parallel' ? old.node.ends_with : undefined
  for (const { node, order } of old.position.members) {
    const isNamed = after.ends_with?.includes(move.id(node.id)) && !before?.includes(node.id)
    if (isNamed && move.from.frames.get(memberOf(old, order).key)?.status === 'succeeded')
      refuse(`would already have ended with ${node.id}`)
  }
}
