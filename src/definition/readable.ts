/** Which steps and roots a field of a node can read, and why it cannot read the rest. */
import type { FieldPath } from '../common/field-path.ts'
import { isWithin, type Plan, type Position, ROOT } from './plan.ts'
import type { ResultShapes } from './result-shapes.ts'
import { ANY, cannotRead, FAILED_RUN, type Members, type Reads, RUN, readsOf, SCALAR } from './shapes.ts'

/** A node, and when its field is read: at its `start`, for a sequence's `output`, for a loop's `until`, or at its `end`. */
export interface Reader {
  position: Position
  moment: 'start' | 'output' | 'until' | 'end'
}

const HOME_OF_ROOT = new Map([
  ['item', 'the body of a foreach'],
  ['index', 'the body of a foreach'],
  ['items', 'the body of a foreach'],
  ['iter', 'the body and the until of a loop'],
])

export function readsFrom(reader: Reader, plan: Plan, results: ResultShapes): Reads {
  const roots = rootsOf(reader)
  const readSteps = (path: FieldPath, targets: Position[]) =>
    readsOf({ steps: Object.fromEntries(targets.map(({ node }) => [node.id, results.of(node)])) })(path)
  return (path) => {
    const [root, name] = [String(path[0]), String(path[1] ?? ROOT)]
    const home = HOME_OF_ROOT.get(root)
    if (home && !Object.hasOwn(roots, root)) throw cannotRead(path, `${root} exists only in ${home}.`)
    if (root === 'run' && !reader.position.onFailure && Object.hasOwn(FAILED_RUN, name) && !Object.hasOwn(RUN, name)) {
      throw cannotRead(path, `run.${name} exists only in on_failure.`)
    }
    if (root !== 'steps' || path.length === 1) return readsOf(roots)(path)
    const target = name === ROOT ? undefined : plan.find(name)
    if (target && !canRead(reader, target)) throw cannotRead(path, whyUnreadable(reader, target))
    // An unknown id is refused with the nearest of all that can be read. That list is made only for the refusal.
    return readSteps(path, target ? [target] : plan.positions().filter((other) => canRead(reader, other)))
  }
}

function rootsOf({ position, moment }: Reader): Members {
  const around = moment === 'until' ? [...position.iterations, position] : position.iterations
  const items = around.filter(({ node }) => node.kind === 'foreach').map(({ node }) => [node.id, ANY] as const)
  return {
    input: ANY,
    steps: {},
    run: position.onFailure ? FAILED_RUN : RUN,
    ...(items.length > 0 && { item: ANY, index: SCALAR, items: Object.fromEntries(items) }),
    ...(around.length > items.length && { iter: { index: SCALAR } }),
  }
}

/** Whether `target` is another step of a sequence that holds `position` at any depth. */
function sharesSequence(position: Position, target: Position): boolean {
  const { parent } = target
  return parent?.node.kind === 'sequence' && parent !== position && isWithin(position, parent)
}

/** Whether `target` is an earlier step of a sequence, or of the top level, that holds `position`. */
export function isEarlierStep(position: Position, target: Position): boolean {
  return sharesSequence(position, target) && target.lastSerial < position.serial
}

function canRead({ position, moment }: Reader, target: Position): boolean {
  const { parent } = target
  if (target.isCompensation) return false
  if (isEarlierStep(position, target)) return true
  if (position.onFailure && parent?.node.id === ROOT) return true
  if (moment === 'end' && target === position) return true
  if ((moment === 'output' || moment === 'until') && parent === position) return true
  if (moment === 'until' && parent?.node.kind === 'sequence' && parent.parent === position) return true
  const hasRoundBefore = target.iterations.at(-1)?.node.kind === 'loop'
  return hasRoundBefore && (isWithin(position, target) || sharesSequence(position, target))
}

function whyUnreadable(reader: Reader, target: Position): string {
  const { position, moment } = reader
  const { id } = target.node
  if (target.isCompensation) return `${id} is a compensation, whose result cannot be read.`
  if (target.onFailure && !position.onFailure) return `${id} belongs to on_failure, which runs after all else.`
  if (isWithin(position, target)) return `${id} has not ended at this point.`
  let route = ''
  for (let inner = target; inner.parent; inner = inner.parent) {
    const container = inner.parent
    const { kind, id: containerId } = container.node
    if (kind === 'parallel') route = `.${inner.node.id}${route}`
    else route = kind === 'foreach' || kind === 'loop' ? '.outputs' : '.output'
    const hasEnded = !isWithin(position, container) || (container === position && moment === 'end')
    if (hasEnded && canRead(reader, container)) {
      return `${id} is inside the ${kind} ${containerId}. From outside, read steps.${containerId}${route}.`
    }
    if (container === position) return `${id} is inside the ${kind} ${containerId}, and has not run at this point.`
    if (hasEnded) continue
    if (kind === 'sequence') break
    return `${id} is inside the ${kind} ${containerId}, in another branch. Branches cannot read each other.`
  }
  return `${id} is declared later, and has not run yet.`
}
