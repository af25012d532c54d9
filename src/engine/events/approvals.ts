/** Approval links: what a body needs to make one, and the choices that come through them. */

import { expected } from '../../common/invariant.ts'
import { isObject } from '../../common/json.ts'
import { isWork, type Plan, type Position, parentOf, type Step, stepAt } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import { APPROVAL_ROOT } from '../../wire/approvals.ts'
import { DEFAULT_POOL, type Lease } from '../../wire/steps.ts'
import { type RunState, record, type Transition } from '../context.ts'
import { openWaitAt, takeEvent } from '../nodes/wait.ts'
import { approvalKeyOf, ensureSecret } from '../secret.ts'
import { poolOf, workOf } from '../state/attempt-rules.ts'
import { isLive } from '../state/frame-index.ts'
import { stateOf } from '../state/lookup.ts'
import { bodyKeyOf, findMade } from '../state/made-steps.ts'
import { currentKey } from '../state/renames.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'
import { load } from '../state/values.ts'

/** `choice` is missing if the wait was ended by an event that holds none. `stopped` is also a wait that will never open. */
export type Approval = { status: 'open' | 'timed_out' | 'stopped' } | { status: 'decided'; choice?: string }

const waitsOfPlan = new WeakMap<Plan, Position[]>()

export function approvalTermsOf(tx: Transition, step: Step, attempt: LiveAttempt): Lease['approvals'] {
  const { plan, spec } = tx.run
  if (!tx.publicUrl) return undefined
  const url = `${tx.publicUrl}${APPROVAL_ROOT}/${spec.id}`
  // A named pool may be a vendor's, and whoever can make a link can also press its buttons.
  if (!(workOf(plan, attempt).approval_links ?? poolOf(attempt) === DEFAULT_POOL)) return { url }
  const all = waitsOfPlan.get(plan) ?? plan.positions().filter(({ node }) => node.kind === 'wait_event')
  waitsOfPlan.set(plan, all)
  const waits = all
    .filter(({ iterations }) => iterations.every((around, level) => step.position.iterations[level] === around))
    .map((wait) => [wait.node.id, stepAt(wait, step.indices).key])
  return { url, key: approvalKeyOf(ensureSecret(tx)), waits: Object.fromEntries(waits) }
}

/** The wait of that key, or else the body that has made it or may yet. */
function placeOf({ plan }: RunState, key: string): { wait?: Step; body?: Step } {
  const step = plan.findStep(key)
  if (step) return step.node.kind === 'wait_event' ? { wait: step } : {}
  const body = plan.findStep(bodyKeyOf(key))
  return body && isWork(body.position) ? { body } : {}
}

/** Whether more may yet begin inside this step. */
function goesOn(run: RunState, inner: Step | undefined): boolean {
  for (let step = inner; step; step = parentOf(step)) {
    const frame = run.frames.get(step.key)
    if (isLive(frame)) return !frame.stop
    if (stateOf(run, step)) return false
  }
  return !run.ended
}

export function approvalAt(run: RunState, linked: string, now: number): Approval {
  const key = currentKey(run, linked)
  if (openWaitAt(run, key)) return { status: now < (run.frames.get(key)?.dueAt ?? 0) ? 'open' : 'timed_out' }
  const { wait, body } = placeOf(run, key)
  const state = wait ? stateOf(run, wait) : (run.frames.get(key) ?? findMade(run, key))
  if (!state) {
    if (!(wait ?? body) || !goesOn(run, wait ?? body)) return { status: 'stopped' }
    const early = run.choices.get(key)
    return early ? { status: 'decided', choice: early.choice } : { status: 'open' }
  }
  if (!wait && !(body && 'kind' in state && state.kind === 'wait_event')) return { status: 'stopped' }
  if (state.status !== 'succeeded') return { status: state.status === 'timed_out' ? 'timed_out' : 'stopped' }
  const output = load(run.values, state.output)
  return {
    status: 'decided',
    choice: isObject(output) && typeof output.choice === 'string' ? output.choice : undefined,
  }
}

/** Only the first choice counts. */
export function choose(tx: Transition, key: string, choice: string): Approval {
  const { run, now } = tx
  const before = approvalAt(run, key, now)
  if (before.status !== 'open') return before
  const open = openWaitAt(run, key)
  if (open) takeEvent(tx, open, expected(eventsOf(open.node)[0], 'an event'), run.values.put({ choice }))
  else {
    run.choices.set(key, { choice, at: now })
    record(tx, 'signal_parked', { event: 'choice', step_key: key })
  }
  return { status: 'decided', choice }
}
