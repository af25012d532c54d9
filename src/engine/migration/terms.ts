/** What a version says of the whole run: its input, limits, `cancel_on` and the versions of its children. */
import { isRefusal } from '../../common/errors.ts'
import { jsonEqual } from '../../common/json.ts'
import { checkInput } from '../../definition/input-schema.ts'
import { costCeiling, costSoFar, governs } from '../ceilings.ts'
import { cancelOnKeys } from '../events/cancel-on.ts'
import { emptyRun, renderLimits } from '../start.ts'
import { load } from '../state/values.ts'
import { runDeadline } from '../time.ts'
import { changedFields, type Move } from './move.ts'

/** Any other field may be held for the run elsewhere. A run keeps the `concurrency` slot that it has or waits for. */
const BODY_MAY_CHANGE = ['steps', 'output', 'on_failure', 'input_schema', 'limits', 'cancel_on']
const LIMITS_MAY_CHANGE = ['max_steps', 'run_timeout_ms', 'max_cost_usd', 'debounce', 'concurrency']

export function moveTerms(move: Move, now: number): void {
  const [before, after] = [move.from.plan.body, move.to.plan.body]
  for (const field of changedFields(before, after, BODY_MAY_CHANGE)) move.refuse(`${field} cannot change in a live run`)
  for (const field of changedFields(before.limits ?? {}, after.limits ?? {}, LIMITS_MAY_CHANGE))
    move.refuse(`limits.${field} cannot change in a live run`)
  try {
    moveInput(move)
  } catch (error) {
    if (!isRefusal(error, 'bad_request', 'payload_too_large')) throw error
    move.refuse(error.message.replace(/\.$/, ''))
    return
  }
  checkLimits(move, now)
  checkCancelOn(move)
  keepPinsOfChildren(move)
}

/** The input gets the new schema's defaults. */
function moveInput({ from, to }: Move): void {
  const { spec, head, plan, values } = to
  const before = load(from.values, from.spec.input) ?? null
  const input = checkInput(plan.body.input_schema, before)
  if (!jsonEqual(input, before)) spec.input = values.put(input)
  const fresh = emptyRun({ ...spec, maxCost: undefined }, head, plan, values)
  renderLimits(fresh)
  spec.maxCost = fresh.spec.maxCost
}

function checkLimits(move: Move, now: number): void {
  const { from, to } = move
  const { max_steps = Infinity, run_timeout_ms } = to.plan.body.limits ?? {}
  const maxCost = costCeiling(to)
  if (to.head.steps > max_steps) move.refuse(`it has used ${to.head.steps} steps, more than max_steps (${max_steps})`)
  if (runDeadline(to) <= now) move.refuse(`it is older than run_timeout_ms (${run_timeout_ms})`)
  if (maxCost !== undefined && (costSoFar(to) > maxCost || to.head.unpriced !== undefined))
    move.refuse(`it has spent, or may have, more than max_cost_usd (${maxCost})`)
  const gainsCeiling = maxCost !== undefined || max_steps !== Infinity
  for (const child of gainsCeiling ? from.children.values() : []) {
    if (!governs(from, child) && !child.stop)
      move.refuseStep(from.step(child.key), 'has a child run that began with no ceiling, and would not keep to one')
  }
}

/** A listener is known to its mailbox by its index, so only the end of the list can grow. */
function checkCancelOn(move: Move): void {
  const after = cancelOnKeys(move.to)
  for (const [index, { event, key }] of cancelOnKeys(move.from).entries()) {
    if (after[index]?.event !== event || after[index]?.key !== key)
      move.refuse(`cancel_on[${index}] is listening for ${event}, and must keep its place, event and key`)
  }
}

/** A live child stays on its version, so signals must still find it, and its compensations be waited for. */
function keepPinsOfChildren(move: Move): void {
  const { from, to } = move
  for (const node of new Set(Array.from(from.children.values(), (child) => child.node))) {
    const [before, after] = [from.spec.pins[node], to.spec.pins[move.id(node)]]
    if (!before || !after) continue
    to.spec.pins[move.id(node)] = {
      version: after.version,
      events: [...new Set([...before.events, ...after.events])],
      floats: before.floats || after.floats,
      compensates: before.compensates || after.compensates,
    }
  }
}
