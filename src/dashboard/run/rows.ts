/** A run's attempts and spans, arranged as a tree under the containers, items and rounds that they belong to. */
import { type Plan, parentOf, ROOT, type Step } from '../../definition/plan.ts'
import { isContainer } from '../../definition/tree.ts'
import type { Run } from '../../wire/runs.ts'
import type { Span } from '../../wire/steps.ts'
import type { State } from '../parts/status.tsx'
import { childrenOf, stateInTree } from './children.ts'
import type { Snapshot } from './history.ts'
import {
  attemptRow,
  containerRow,
  isFailure,
  isFromCode,
  type Progress,
  progressOfSpan,
  type Row,
  spanRow,
  stepOfAttempt,
} from './row.ts'

export interface Rows {
  roots: Row[]
  /** In the order of the tree, as is `ofNode`. */
  byId: Map<string, Row>
  /** By step key: a container, or a step's latest attempt. */
  ofStep: Map<string, Row>
  /** By node id: the same rows, one for each item or round that has reached the node. A step from code is no node. */
  ofNode: Map<string, Row[]>
}

/** Members come as they were written or counted, then compensations, and `on_failure` last. */
function rankOf({ step: { position, indices }, span, createdAt }: Row): number {
  if (span || position.isCompensation || position.fromCode) return createdAt
  if (!position.parent) return Number.MAX_SAFE_INTEGER
  return position.iterations.at(-1) === position.parent ? (indices.at(-1) ?? 0) : position.order
}

/** Hangs the spans that workers reported under their attempts, and gives back the engine's own. */
function addSpans(attempts: Row[], spans: Span[]): Span[] {
  // The span of a step from code can be read before its attempt is.
  const isOfAttempt = ({ name, attributes }: Span): boolean => attributes?.step_key === name && 'attempt' in attributes
  const under = Map.groupBy(
    spans.filter((span) => !isOfAttempt(span)),
    (span) => span.parent_span_id,
  )
  const parents = [...attempts]
  // The loop also visits what is added on the way, so it reaches spans at any depth.
  for (const parent of parents) {
    for (const span of under.get(parent.id) ?? []) {
      const row = spanRow(span, parent)
      parent.children.push(row)
      parents.push(row)
    }
    under.delete(parent.id)
  }
  return [...under.values()].flat()
}

class TreeBuilder {
  readonly roots: Row[] = []
  readonly #containers = new Map<string, Row>()
  readonly #progress: ReadonlyMap<string, Progress>

  constructor(progress: ReadonlyMap<string, Progress>) {
    this.#progress = progress
  }

  /** Made when first asked for. One whose own report has not been read yet is taken to be running. */
  container(step: Step | undefined): Row | undefined {
    if (!step || step.key === ROOT) return undefined
    let row = this.#containers.get(step.key)
    if (!row) {
      row = containerRow(step, this.#progress.get(step.key) ?? { status: 'running' })
      this.#containers.set(step.key, row)
      this.#put(row, this.container(parentOf(step)))
    }
    return row
  }

  addAttempt(row: Row): void {
    const { step, state, createdAt, endedAt, attempt } = row
    if (isContainer(step.node)) {
      // A container has an attempt only if it was skipped, or if one of its own fields could not be rendered.
      const own = this.container(step) as Row
      const startedAt = Math.min(own.createdAt, createdAt)
      const progress = { ...own.progress, error: attempt?.error }
      Object.assign(own, { state, createdAt: startedAt, startedAt, endedAt, progress })
    } else this.#put(row, step.position.isCompensation ? this.#holderOfUndo(row) : this.container(parentOf(step)))
  }

  /** Each goes under the attempt of its body that was under way when it began. */
  addFromCode(rows: Row[], others: Row[]): void {
    const attemptsOf = Map.groupBy(rows.length > 0 ? others : [], ({ step }) => step.key)
    for (const row of rows) {
      const body = parentOf(row.step) as Step
      const attempts = attemptsOf.get(body.key)
      const maker = attempts?.findLast(({ createdAt }) => createdAt <= row.createdAt) ?? attempts?.[0]
      const holder = maker ?? (this.container(body) as Row)
      holder.made = (holder.made ?? 0) + Number(row.attempt?.attempt === 0)
      this.#put(row, holder)
    }
  }

  /**
   * The branch or item that a compensation cleaned up: the innermost one whose own container had not ended by then.
   * What the whole run undoes goes to the top level.
   */
  #holderOfUndo({ step, endedAt = Infinity }: Row): Row | undefined {
    const waitsForIt = (row: Row | undefined): boolean => row !== undefined && (row.endedAt ?? Infinity) >= endedAt
    let holder = this.container(parentOf(parentOf(step) as Step))
    while (holder && !waitsForIt(holder) && !waitsForIt(holder.parent)) holder = holder.parent
    return holder
  }

  #put(row: Row, parent: Row | undefined): void {
    row.parent = parent
    ;(parent?.children ?? this.roots).push(row)
  }
}

/** What was cut short inside a stopped branch, or by the winner of a race, was neither cancelled nor passed over. */
function wasStopped({ state, parent, step: { node }, span, attempt }: Row): boolean {
  const isStopping = parent?.state === 'stopped' || (parent?.step.node.kind === 'parallel' && parent.progress?.branch)
  // A child is a run, and shows the state that its own page does.
  if (span || attempt?.child_run_id || !isStopping) return false
  return state === 'cancelled' || (state === 'skipped' && !('when' in node) && node.kind !== 'switch')
}

/** Sorts and indexes the tree. Spans may nest to any depth, so it does not recurse. */
function index(roots: Row[]): Rows {
  const byRank = (a: Row, b: Row): number => rankOf(a) - rankOf(b)
  const byId = new Map<string, Row>()
  const ofStep = new Map<string, Row>()
  const stack = roots.sort(byRank).toReversed()
  for (let row = stack.pop(); row; row = stack.pop()) {
    if (wasStopped(row)) row.state = 'stopped'
    byId.set(row.id, row)
    const earlier = row.span ? undefined : ofStep.get(row.step.key)
    if (earlier) earlier.isRetried = true
    if (row.state === 'retrying') row.previous = earlier
    if (!row.span) ofStep.set(row.step.key, row)
    for (const child of row.children.sort(byRank).toReversed()) stack.push(child)
  }
  const ofNodes = [...ofStep.values()].filter((row) => !isFromCode(row))
  return { roots, byId, ofStep, ofNode: Map.groupBy(ofNodes, ({ step }) => step.node.id) }
}

const AT_REST: State[] = ['waiting', 'queued', 'retrying', 'paused', 'set_aside']

/** A live container is running unless all that is live inside it is at rest. */
function stateOfHolder({ children }: Row): State {
  const live = children.filter(({ endedAt }) => endedAt === undefined).map(({ state }) => state)
  if (live.length === 0 || !live.every((state) => AT_REST.includes(state))) return 'running'
  return live.every((state) => state === 'paused') ? 'paused' : 'waiting'
}

/** Gives each container and each body the state and totals of what it holds. `rows` has every row before those inside it. */
function addUp(rows: Row[], hasUnpriced: boolean): void {
  for (const row of rows.toReversed()) {
    const { parent } = row
    if (row.progress && row.state === 'running') row.state = stateOfHolder(row)
    // Usage may have no token counts, and that of a child run is not seen here.
    const mayHaveUsage = row.attempt?.usage ?? row.span?.usage ?? row.attempt?.child_run_id
    row.costIsPartial ||= hasUnpriced && mayHaveUsage !== undefined && !row.attempt?.kept
    if (!parent || !(parent.progress || isFromCode(row))) continue
    parent.tokens += row.tokens
    parent.cost += row.cost
    parent.costIsPartial ||= row.costIsPartial
    parent.createdAt = Math.min(parent.createdAt, row.createdAt)
    // A body's own start is that of its latest pass.
    parent.startedAt = parent.progress ? parent.createdAt : Math.min(parent.startedAt ?? Infinity, row.createdAt)
  }
}

/** Gives each live child's row the state of that run. */
function addChildren(rows: Row[], snapshot: Snapshot): void {
  const byId = new Map(childrenOf(snapshot).map(({ run }) => [run.run_id, run]))
  for (const row of rows) {
    row.child = row.state === 'started' ? byId.get(row.attempt?.child_run_id ?? '') : undefined
    if (row.child) row.state = stateInTree(row.child, snapshot)
  }
}

/** The key of a step in a child run begins with that of the child's own step, whose row stands for it. */
function markNotUndone({ ofStep }: Rows, { compensations = [] }: Run): void {
  for (const { step_key, status, run_id } of compensations) {
    const keys = step_key.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'))
    const row = keys.map((key) => ofStep.get(key)).findLast(Boolean)
    if (status !== 'succeeded' && (row?.attempt?.child_run_id || (row && !run_id))) row.isNotUndone = true
  }
}

export function arrange(plan: Plan, snapshot: Snapshot): Rows {
  const { run, attempts, spans, steps } = snapshot
  const attemptRows = attempts.map((attempt) => attemptRow(stepOfAttempt(plan, attempt), attempt))
  addChildren(attemptRows, snapshot)
  const containerSpans = addSpans(attemptRows, spans).filter(({ attributes }) => attributes?.step_key)
  const progress = new Map(containerSpans.map(progressOfSpan).map((each) => [String(each.step_key), each]))
  for (const step of steps) progress.set(plan.position(step.id).pattern, step)

  const tree = new TreeBuilder(progress)
  for (const key of progress.keys()) {
    const step = plan.findStep(key)
    if (step && isContainer(step.node)) tree.container(step)
  }
  const ofNodes = attemptRows.filter((row) => !isFromCode(row))
  for (const row of ofNodes) tree.addAttempt(row)
  tree.addFromCode(attemptRows.filter(isFromCode), ofNodes)
  const rows = index(tree.roots)
  addUp([...rows.byId.values()], run.unpriced_model !== undefined)
  markNotUndone(rows, run)
  return rows
}

/** Of a node's steps, the one most worth a look: a live one, else one that failed, else the last to succeed. */
export function leadingRow(rows: Row[] = []): Row | undefined {
  const live = rows.filter(({ endedAt }) => endedAt === undefined)
  const ended = rows.find(isFailure) ?? rows.findLast(({ state }) => state === 'succeeded') ?? rows.at(-1)
  return live.find(({ state }) => state === 'running') ?? live[0] ?? ended
}

/** A body may have caught the failure of a step from code. If not, its own error repeats that step's. */
function canHaveFailed({ progress, attempt }: Row, inner: Row): boolean {
  const message = inner.attempt?.error?.message
  return (
    isFailure(inner) && !inner.isRetried && Boolean(progress ?? (message && attempt?.error?.message.includes(message)))
  )
}

/** The step inside a failed container or body that failed last, at any depth. */
export function causeOf(container: Row): Row | undefined {
  const failed = isFailure(container) ? container.children.filter((row) => canHaveFailed(container, row)) : []
  const last = failed
    .filter(({ step }) => !step.position.isCompensation)
    .sort((a, b) => (a.endedAt ?? 0) - (b.endedAt ?? 0))
    .at(-1)
  return last && (causeOf(last) ?? last)
}
