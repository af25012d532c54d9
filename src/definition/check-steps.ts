import { type FieldPath, refusalAt } from '../common/field-path.ts'
import { describeValue } from '../common/json.ts'
import { suggest } from '../common/nearest.ts'
import { checkAt, checkGuard, checkPath, checkTemplate } from './check-expressions.ts'
import { checkRenderedName, checkRenderedNumber } from './check-rendered.ts'
import { checkZone } from './instant.ts'
import { checkOutline, placeOfMember } from './outline.ts'
import { Plan, type Position } from './plan.ts'
import { isEarlierStep, type Reader, readsFrom } from './readable.ts'
import { ResultShapes } from './result-shapes.ts'
import { mayBeArray, type Reads } from './shapes.ts'
import { compensationOf, eventsOf, membersOf } from './tree.ts'
import type { DefinitionBody, ParallelNode, SwitchNode, WaitEventNode, Work, WorkflowNode } from './types.ts'

/** What the checks of one definition share. */
interface Context {
  plan: Plan
  results: ResultShapes
  patterns: Set<string>
}

const RESERVED_BRANCH_IDS = ['status', 'output', 'error']

/** Checks what the schema cannot: ids, depth, and that each path reads something that exists by then. */
export function checkSteps(body: DefinitionBody, patterns: Set<string>): void {
  checkOutline(body)
  const context = { plan: new Plan(body), results: new ResultShapes(), patterns }
  checkNode(context.plan.root.node as WorkflowNode, [], context)
  if (body.on_failure) checkNode(body.on_failure, ['on_failure'], context)
}

export function checkEventName(name: string, place: FieldPath): void {
  if (name.includes('${')) throw refusalAt(place, 'is a name, not a template. Put what varies in key')
}

function checkNode(node: WorkflowNode, place: FieldPath, context: Context): void {
  const { plan, results, patterns } = context
  const position = plan.position(node.id)
  const readsAt = (moment: Reader['moment']): Reads => readsFrom({ position, moment }, plan, results)
  const reads = readsAt('start')
  checkGuard(node.when, [...place, 'when'], reads, patterns)
  checkStartFields(node, place, reads)
  if (node.kind === 'wait_event') checkAcceptSince(node, place, position, plan)
  for (const [index, member] of membersOf(node).entries()) {
    checkNode(member, placeOfMember(node, place, index), context)
  }
  if (node.kind === 'sequence') checkTemplate(node.output, [...place, 'output'], readsAt('output'))
  if (node.kind === 'loop') checkGuard(node.until, [...place, 'until'], readsAt('until'), patterns)
  const compensation = compensationOf(node)
  if (compensation) checkWork(compensation, [...place, 'compensate'], readsAt('end'))
  if (node.end_when && position.onFailure) {
    throw refusalAt([...place, 'end_when'], "is not allowed in on_failure, which cannot change the run's status")
  }
  checkGuard(node.end_when, [...place, 'end_when'], readsAt('end'), patterns)
}

/** The fields of each kind that are read as the node starts. */
function checkStartFields(node: WorkflowNode, place: FieldPath, reads: Reads): void {
  switch (node.kind) {
    case 'task':
    case 'agent':
      checkWork(node, place, reads)
      break
    case 'subworkflow':
      checkRenderedName('definition', node.definition, place, reads)
      checkRenderedNumber('priority', node.priority, place, reads)
      checkTemplate(node.input, [...place, 'input'], reads)
      break
    case 'sleep':
      checkRenderedNumber('ms', node.ms, place, reads)
      break
    case 'sleep_until':
      checkTemplate(node.at, [...place, 'at'], reads)
      checkTimeZone(node.time_zone, place)
      break
    case 'wait_event':
      checkWait(node, place, reads)
      break
    case 'fail':
      checkTemplate(node.message, [...place, 'message'], reads)
      break
    case 'sequence':
      break
    case 'switch':
      checkSwitch(node, place)
      break
    case 'parallel':
      checkParallel(node, place)
      break
    case 'foreach':
      if (!mayBeArray(checkPath(node.over, [...place, 'over'], reads))) {
        throw refusalAt([...place, 'over'], `must lead to an array, and ${describeValue(node.over)} never does`)
      }
      break
    case 'loop':
      if (node.on_max === 'fail' && !node.until) {
        throw refusalAt([...place, 'on_max'], 'is "fail", but the loop has no until and so would always fail')
      }
      break
    default:
      node satisfies never
  }
}

function checkWork({ input, pool, priority, rate, concurrency }: Work, place: FieldPath, reads: Reads): void {
  checkTemplate(input, [...place, 'input'], reads)
  checkRenderedName('pool', pool, place, reads)
  checkRenderedNumber('priority', priority, place, reads)
  checkTemplate(rate?.key, [...place, 'rate', 'key'], reads)
  checkRenderedNumber('rate.max', rate?.max, place, reads)
  checkTemplate(concurrency?.key, [...place, 'concurrency', 'key'], reads)
  checkRenderedNumber('concurrency.max', concurrency?.max, place, reads)
}

function checkTimeZone(timeZone: string | undefined, place: FieldPath): void {
  if (timeZone !== undefined) checkAt([...place, 'time_zone'], () => checkZone(timeZone))
}

function checkWait(node: WaitEventNode, place: FieldPath, reads: Reads): void {
  for (const name of eventsOf(node)) checkEventName(name, [...place, 'event'])
  checkTemplate(node.key, [...place, 'key'], reads)
  checkRenderedNumber('timeout_ms', node.timeout_ms, place, reads)
  checkTemplate(node.timeout_at, [...place, 'timeout_at'], reads)
  checkTimeZone(node.time_zone, place)
}

function checkAcceptSince({ accept_since }: WaitEventNode, place: FieldPath, position: Position, plan: Plan): void {
  if (accept_since === undefined) return
  const target = plan.find(accept_since)
  if (target && isEarlierStep(position, target)) return
  const steps = position.onFailure ? 'an earlier step of' : 'an earlier top-level step, or an earlier step of'
  const complaint = `must be the id of ${steps} a sequence around the wait, but is ${describeValue(accept_since)}`
  throw refusalAt([...place, 'accept_since'], complaint)
}

function checkSwitch({ branches }: SwitchNode, place: FieldPath): void {
  const index = branches.slice(0, -1).findIndex((branch) => !branch.when)
  if (index === -1) return
  const complaint = 'is required: only the last branch of a switch may have none, since no branch after it could run'
  throw refusalAt([...place, 'branches', index, 'when'], complaint)
}

function checkParallel({ id, branches, ends_with = [] }: ParallelNode, place: FieldPath): void {
  for (const [index, branch] of branches.entries()) {
    if (!RESERVED_BRANCH_IDS.includes(branch.id)) continue
    const complaint = `must not be "${branch.id}": steps.${id}.${branch.id} belongs to the parallel itself`
    throw refusalAt([...place, 'branches', index, 'id'], complaint)
  }
  const ids = new Set(branches.map((branch) => branch.id))
  for (const [index, name] of ends_with.entries()) {
    if (ids.has(name)) continue
    const complaint = `must be the id of a branch of ${id}, but is ${describeValue(name)}. ${suggest(name, [...ids])}`
    throw refusalAt([...place, 'ends_with', index], complaint)
  }
}
