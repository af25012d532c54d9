/** Whether what is still to run would find what it reads. A read that the old version made too is not judged. */
import { RenderError } from '../../common/errors.ts'
import { type FieldPath, formatPlace } from '../../common/field-path.ts'
import type { Json } from '../../common/json-types.ts'
import { holds } from '../../definition/guard.ts'
import { follow, parsePath } from '../../definition/path.ts'
import { isWork, memberOf, type Position, type Step, stepAt } from '../../definition/plan.ts'
import { comparisonsOf, referencesIn } from '../../definition/references.ts'
import type { Guard } from '../../definition/types.ts'
import type { RunState } from '../context.ts'
import { isDealtWith } from '../ending/undo-list.ts'
import { scopeAt, viewStep } from '../scope.ts'
import { hasMore } from '../state/frame-index.ts'
import { iterates, stateOf } from '../state/lookup.ts'
import type { Move } from './move.ts'

/** The paths of one `${a ?? b}`, or of one guard. */
interface Read {
  field: string
  paths: FieldPath[]
  isGuard?: boolean
  /** Of a guard: the paths that it only tests for being there. */
  tested?: FieldPath[]
}

/** A node as far as its place is known: `indices` lacks the items and rounds of containers that have not begun. */
interface Reader {
  position: Position
  indices: number[]
}

/** `lacking` is missing where the step or the input is there; `undefined` cannot be told yet, or is nothing unusual. */
type Finding = 'there' | 'lacking' | 'passed_over' | undefined

const GUARDS = ['when', 'end_when', 'until']
const NOT_READS = ['description', 'steps', 'branches', 'body', 'compensate']
const READ_AT_THE_END = ['end_when', 'until', 'output']

export function checkReads(move: Move): void {
  const { to } = move
  const { root, onFailure } = to.plan
  checkFrom(move, stepAt(root))
  if (onFailure) checkAhead(move, { position: onFailure, indices: [] })
  for (const { key } of to.undo) {
    const { position, indices } = to.plan.step(key)
    if (position.compensation && !isDealtWith(to, key)) checkNode(move, { position: position.compensation, indices })
  }
}

function checkFrom(move: Move, step: Step): void {
  const { frames, frameIndex, plan } = move.to
  const { position, indices, node } = step
  const frame = frames.get(step.key)
  if (!frame) checkAhead(move, step)
  if (frame?.status !== 'running') return
  checkNode(move, step, (field) => (isWork(position) ? field !== 'when' : READ_AT_THE_END.includes(field)))
  if (position.compensation) checkNode(move, { position: position.compensation, indices })
  if (iterates(position)) {
    for (const key of frameIndex.liveMembers.get(step.key)) checkFrom(move, plan.step(key))
    if (hasMore(frame)) checkAhead(move, memberOf(step, frame.progress?.opened ?? 0))
    return
  }
  const goesOn = node.kind === 'parallel' || (node.kind === 'sequence' && hasMore(frame))
  for (const member of position.members.map((inner) => stepAt(inner, indices)))
    if (goesOn || frames.get(member.key)) checkFrom(move, member)
}

function checkAhead(move: Move, reader: Reader): void {
  const { node, members, compensation } = reader.position
  if ('when' in node && node.when && neverHolds(move.to, reader, node.when)) {
    checkNode(move, reader, (field) => field === 'when')
    return
  }
  checkNode(move, reader)
  for (const position of compensation ? [...members, compensation] : members)
    checkAhead(move, { position, indices: reader.indices })
}

function checkNode(move: Move, reader: Reader, isRead = (_field: string) => true): void {
  const former = move.formerOf(reader.position)
  const isNew = (path: FieldPath): boolean =>
    !former || !readsOf(former).some(({ paths }) => paths.some((before) => move.isSamePath(before, path)))
  const isPassedOver = (path: FieldPath): boolean => find(move.to, reader, path) === 'passed_over'
  const isMissing = (path: FieldPath): boolean =>
    isPassedOver(path) || (isNew(path) && find(move.to, reader, path) === 'lacking')
  for (const { field, paths, isGuard, tested = [] } of readsOf(reader.position)) {
    if (!isRead(field)) continue
    // A comparison with a missing path is false, which is a guard's usual way to ask. But it must know of a skip.
    const knowsOf = (path: FieldPath): boolean =>
      [...tested, ...paths.filter((other) => other.at(-1) === 'status')].some((other) => other[1] === path[1])
    const missing = isGuard
      ? paths.find((path) => isPassedOver(path) && !knowsOf(path))
      : paths.every(isMissing) && paths[0]
    if (!missing) continue
    const why = isPassedOver(missing) ? 'the run is past that step, which it never ran' : 'this run has no such value'
    move.refuseStep(stepOf(reader), `would read ${formatPlace(missing)}, but ${why}`)
  }
}

const stepOf = ({ position, indices }: Reader): Step =>
  stepAt(position, [...indices, ...position.iterations.map(() => 0)])

const readsOfNode = new WeakMap<Position, Read[]>()

function readsOf(position: Position): Read[] {
  const reads =
    readsOfNode.get(position) ??
    Object.entries(position.node).flatMap(([field, value]): Read[] => {
      if (NOT_READS.includes(field) || value === undefined) return []
      if (field === 'over') return [{ field, paths: [parsePath(value)] }]
      if (GUARDS.includes(field)) return [readOfGuard(field, value)]
      // One that falls back on a literal always has a value.
      return referencesIn(value).flatMap(({ operands }) =>
        operands.every((operand) => 'path' in operand) ? [{ field, paths: operands.map(({ path }) => path) }] : [],
      )
    })
  readsOfNode.set(position, reads)
  return reads
}

function readOfGuard(field: string, guard: Guard): Read {
  const comparisons = comparisonsOf(guard)
  const operands = referencesIn(comparisons.map(({ value }) => value)).flatMap((reference) => reference.operands)
  const paths = [
    ...comparisons.map(({ path }) => parsePath(path)),
    ...operands.flatMap((operand) => ('path' in operand ? [operand.path] : [])),
  ]
  const tested = comparisons.flatMap(({ op, path }) => (op === 'exists' ? [parsePath(path)] : []))
  return { field, paths, isGuard: true, tested }
}

function neverHolds(run: RunState, reader: Reader, guard: Guard): boolean {
  if (!readOfGuard('when', guard).paths.every((path) => isSettled(run, reader, path))) return false
  try {
    return !holds(guard, scopeAt(run, stepOf(reader)))
  } catch (error) {
    if (error instanceof RenderError) return false
    throw error
  }
}

/** Whether the path will read then what it reads now. */
function isSettled(run: RunState, { position, indices }: Reader, [root, name]: FieldPath): boolean {
  const levelOf = (isIt: (around: Position) => boolean): number => position.iterations.findLastIndex(isIt)
  if (root === 'item') return levelOf(({ node }) => node.kind === 'foreach') < indices.length
  if (root === 'items') return name !== undefined && levelOf(({ node }) => node.id === name) < indices.length
  if (root !== 'steps') return root === 'input'
  const target = name === undefined ? undefined : run.plan.find(String(name))
  if (!target || target.iterations.length > indices.length) return false
  return (stateOf(run, stepAt(target, indices))?.status ?? 'running') !== 'running'
}

function find(run: RunState, reader: Reader, path: FieldPath): Finding {
  if (!isSettled(run, reader, path)) return undefined
  const [root, name, ...rest] = path
  if (root !== 'steps') return findingOf(follow(scopeAt(run, stepOf(reader)), path))
  return findIn(run, stepAt(run.plan.position(String(name)), reader.indices), rest)
}

function findIn(run: RunState, step: Step, path: FieldPath): Finding {
  const state = stateOf(run, step)
  const [field, ...rest] = path
  if (!state || field === undefined || field === 'status' || field === 'error') return 'there'
  if (state.passedOver) return 'passed_over'
  const branchNamed = (id: unknown): Step | undefined => {
    const branch = step.node.kind === 'parallel' && step.position.members.find(({ node }) => node.id === id)
    return branch && state.progress ? stepAt(branch, step.indices) : undefined
  }
  const branch = branchNamed(field === 'output' ? rest[0] : field)
  if (branch) return findIn(run, branch, field === 'output' ? ['output', ...rest.slice(1)] : rest)
  return state.status === 'succeeded' ? findingOf(follow(viewStep(run, step, state), path)) : undefined
}

const findingOf = (value: Json | undefined): Finding => (value === undefined ? 'lacking' : 'there')
