import { type Place, refusalAt } from '../common/field-path.ts'
import { describeValue } from '../common/json.ts'
import { checkAt, checkGuard, checkPath, checkTemplate } from './check-expressions.ts'
import { checkZone } from './instant.ts'
import { membersOf, type Outline, outlineOf, whyUnreadable } from './outline.ts'
import {
  ANY,
  cannotRead,
  FOREACH_ROOTS,
  LOOP_ROOTS,
  type Members,
  mayBeArray,
  type Reads,
  RUN,
  readsOf,
  shapeOfStep,
} from './shapes.ts'
import type { ContainerNode, DefinitionBody, WaitEventNode, Work, WorkflowNode } from './types.ts'

/** What can be read from one spot in a definition. */
interface Sight {
  outline: Outline
  patterns: Set<string>
  /** The top-level steps that have ended. */
  ended: Members
  /** The top-level node that the spot is in. */
  current?: WorkflowNode
  /** A node that may read its own result here. */
  own?: WorkflowNode
  roots?: Members
}

const RESERVED_BRANCH_IDS = ['status', 'output', 'error']
const HOME_OF_ROOT = new Map([
  ['item', 'the body of a foreach'],
  ['index', 'the body of a foreach'],
  ['iter', 'the body and the until of a loop'],
])

/** Checks what the schema cannot: ids, and that each path reads something that exists by then. */
export function checkSteps({ steps, output }: DefinitionBody, patterns: Set<string>): void {
  const outline = outlineOf(steps)
  const ended: Members = {}
  for (const [index, node] of steps.entries()) {
    checkNode(node, ['steps', index], { outline, patterns, ended, current: node })
    ended[node.id] = shapeOfStep(node)
  }
  checkTemplate(output, ['output'], readsFrom({ outline, patterns, ended }))
}

export function checkEventName(name: string, place: Place): void {
  if (name.includes('${')) throw refusalAt(place, 'is a name, not a template. Put what varies in key')
}

function readsFrom({ outline, ended, current, own, roots }: Sight): Reads {
  const all: Members = { input: ANY, steps: ended, run: RUN, ...roots }
  const reads = readsOf(all)
  const readsOwn = own && readsOf({ steps: { [own.id]: shapeOfStep(own) } })
  return (path) => {
    const [root, id] = [String(path[0]), String(path[1] ?? '')]
    const home = HOME_OF_ROOT.get(root)
    if (home && !(root in all)) throw cannotRead(path, `${root} exists only in ${home}.`)
    if (root !== 'steps' || Object.hasOwn(ended, id)) return reads(path)
    if (readsOwn && id === own.id) return readsOwn(path)
    const declaration = outline.get(id)
    if (declaration) throw cannotRead(path, whyUnreadable(id, declaration, current))
    return reads(path)
  }
}

function checkNode(node: WorkflowNode, place: Place, sight: Sight): void {
  const reads = readsFrom(sight)
  const readsAfter = readsFrom({ ...sight, own: node })
  checkGuard(node.when, [...place, 'when'], reads, sight.patterns)
  switch (node.kind) {
    case 'task':
    case 'agent':
    case 'subworkflow':
      checkWork(node, place, reads)
      if (node.compensate) checkWork(node.compensate, [...place, 'compensate'], readsAfter)
      break
    case 'sleep':
      break
    case 'sleep_until':
      checkTemplate(node.at, [...place, 'at'], reads)
      checkTimeZone(node.time_zone, place)
      break
    case 'wait_event':
      checkWait(node, place, sight)
      break
    default:
      checkContainer(node, place, sight)
  }
  checkGuard(node.end_when, [...place, 'end_when'], readsAfter, sight.patterns)
}

function checkWork({ input, rate }: Work, place: Place, reads: Reads): void {
  checkTemplate(input, [...place, 'input'], reads)
  checkTemplate(rate?.key, [...place, 'rate', 'key'], reads)
}

function checkTimeZone(timeZone: string | undefined, place: Place): void {
  if (timeZone !== undefined) checkAt([...place, 'time_zone'], () => checkZone(timeZone))
}

function checkWait(node: WaitEventNode, place: Place, sight: Sight): void {
  const reads = readsFrom(sight)
  for (const name of [node.event].flat()) checkEventName(name, [...place, 'event'])
  checkTemplate(node.key, [...place, 'key'], reads)
  checkTemplate(node.timeout_at, [...place, 'timeout_at'], reads)
  checkTimeZone(node.time_zone, place)
  if (node.accept_since !== undefined && !Object.hasOwn(sight.ended, node.accept_since)) {
    const complaint = `must be the id of an earlier top-level step, but is ${describeValue(node.accept_since)}`
    throw refusalAt([...place, 'accept_since'], complaint)
  }
}

function checkContainer(node: ContainerNode, place: Place, sight: Sight): void {
  let inside = sight
  if (node.kind === 'foreach') {
    const shape = checkPath(node.over, [...place, 'over'], readsFrom(sight))
    if (!mayBeArray(shape)) {
      throw refusalAt([...place, 'over'], `must lead to an array, and ${describeValue(node.over)} never does`)
    }
    inside = { ...sight, roots: FOREACH_ROOTS }
  } else if (node.kind === 'loop') {
    inside = { ...sight, roots: LOOP_ROOTS, own: node.body }
    checkGuard(node.until, [...place, 'until'], readsFrom(inside), sight.patterns)
    if (node.on_max === 'fail' && !node.until) {
      throw refusalAt([...place, 'on_max'], 'is "fail", but the loop has no until and so would always fail')
    }
  }
  for (const [member, memberPlace] of membersOf(node, place)) {
    if (node.kind === 'parallel' && RESERVED_BRANCH_IDS.includes(member.id)) {
      const complaint = `must not be "${member.id}": steps.${node.id}.${member.id} belongs to the parallel itself`
      throw refusalAt([...memberPlace, 'id'], complaint)
    }
    checkNode(member, memberPlace, inside)
  }
}
