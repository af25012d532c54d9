/** Approval links: what a body needs to make one, and the choices that come through them. */
import { expected } from '../../common/invariant.ts'
import { isObject } from '../../common/json.ts'
import { type Plan, type Position, parentOf, type Step, stepAt } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { WaitEventNode } from '../../definition/types.ts'
import { APPROVAL_ROOT } from '../../wire/approvals.ts'
import { DEFAULT_POOL, type Lease } from '../../wire/steps.ts'
import { type RunState, record, type Transition } from '../context.ts'
import { takeEvent } from '../nodes/wait.ts'
import { approvalKeyOf, ensureSecret } from '../secret.ts'
import { poolOf } from '../state/attempt-rules.ts'
import { isLive } from '../state/frame-index.ts'
import { stateOf } from '../state/lookup.ts'
import type { LiveAttempt } from '../state/types.ts'
import { load } from '../state/values.ts'

/** `choice` is missing if the wait was ended by an event that holds none. `stopped` is also a wait that will never open. */
export type Approval = { status: 'open' | 'timed_out' | 'stopped' } | { status: 'decided'; choice?: string }

const waitsOfPlan = new WeakMap<Plan, Position[]>()

export function approvalTermsOf(tx: Transition, step: Step, attempt: LiveAttempt): Lease['approvals'] {
  const { plan, spec } = tx.run
  if (!tx.publicUrl) return undefined
  const url = `${tx.publicUrl}${APPROVAL_ROOT}/${spec.id}`
  // A named pool may be a vendor's, and whoever can make a link can also press its buttons.
  if (!(plan.work(attempt.node).approval_links ?? poolOf(attempt) === DEFAULT_POOL)) return { url }
  const all = waitsOfPlan.get(plan) ?? plan.positions().filter(({ node }) => node.kind === 'wait_event')
  waitsOfPlan.set(plan, all)
  const waits = all
    .filter(({ iterations }) => iterations.every((around, level) => step.position.iterations[level] === around))
    .map((wait) => [wait.node.id, stepAt(wait, step.indices).key])
  return { url, key: approvalKeyOf(ensureSecret(tx)), waits: Object.fromEntries(waits) }
}

function waitAt(run: RunState, key: string): Step<WaitEventNode> | undefined {
  const step = run.plan.findStep(key)
  return step?.node.kind === 'wait_event' ? (step as Step<WaitEventNode>) : undefined
}

function mayYetOpen(run: RunState, wait: Step): boolean {
  for (let around = parentOf(wait); around; around = parentOf(around)) {
    const frame = run.frames.get(around.key)
    if (isLive(frame)) return !frame.stop
    if (stateOf(run, around)) return false
  }
  return !run.ended
}

export function approvalAt(run: RunState, key: string, now: number): Approval {
  const wait = waitAt(run, key)
  const state = wait && stateOf(run, wait)
  if (!state) {
    if (!wait || !mayYetOpen(run, wait)) return { status: 'stopped' }
    const early = run.choices.get(key)
    return early ? { status: 'decided', choice: early.choice } : { status: 'open' }
  }
  if (state.status === 'running') return { status: now < (run.frames.get(key)?.dueAt ?? 0) ? 'open' : 'timed_out' }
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
  const wait = expected(waitAt(run, key), `the wait ${key}`)
  const event = expected(eventsOf(wait.node)[0], 'the event of a wait')
  if (run.frames.get(key)) takeEvent(tx, wait, event, run.values.put({ choice }))
  else {
    run.choices.set(key, { choice, at: now })
    record(tx, 'signal_parked', { event, step_key: key })
  }
  return { status: 'decided', choice }
}
