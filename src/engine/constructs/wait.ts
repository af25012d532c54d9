import { RenderError } from '../../common/errors.ts'
import type { Json } from '../../common/json-types.ts'
import { DAY_MS } from '../../common/limits.ts'
import { timestamp } from '../../common/time.ts'
import { readInstant } from '../../definition/instant.ts'
import { renderKey, renderStrict } from '../../definition/template.ts'
import type { WaitEventNode } from '../../definition/types.ts'
import { failure, updateStep } from '../outcomes.ts'
import { eventsOf } from '../plan.ts'
import { scopeAt } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import type { OpenWait, Place, Step, WaitMessage } from '../state/types.ts'
import type { Ref } from '../state/values.ts'
import { newSpanId, post, record, type Transition } from '../transition.ts'
import { resume } from './sleep.ts'

export interface CurrentWait {
  node: WaitEventNode
  step: Step
  wait: OpenWait
}

export function currentWait(run: RunState): CurrentWait | undefined {
  const node = run.plan.body.steps[run.head.index]
  const step = run.current
  return node?.kind === 'wait_event' && step?.wait ? { node, step, wait: step.wait } : undefined
}

/** The key that a wait has or would have, as far as the run has come. */
export function keyOfWait(run: RunState, node: WaitEventNode): string | undefined {
  try {
    return renderKey(node.key, scopeAt(run, { key: node.id, node: node.id }))
  } catch (error) {
    if (error instanceof RenderError) return undefined
    throw error
  }
}

export function openWait(tx: Transition, node: WaitEventNode, place: Place): void {
  const { run, now } = tx
  const scope = scopeAt(run, place)
  const key = renderKey(node.key, scope)
  const named =
    node.timeout_at === undefined ? Infinity : readInstant(renderStrict(node.timeout_at, scope), node.time_zone)
  const dueAt = Math.min(now + node.timeout_ms, named)
  const since = node.accept_since === undefined ? 0 : (run.steps.get(node.accept_since)?.startedAt ?? 0)
  const from = Math.max(since, node.accept_parked === false ? now + 1 : run.spec.root.createdAt - DAY_MS)
  const events = eventsOf(node)
  updateStep(run, node.id, { dueAt, span: newSpanId(tx), wait: { key, from, events } })
  record(tx, 'run_waiting', {
    step_key: node.id,
    attempt: 0,
    reason: 'event',
    event: node.event,
    key,
    until: timestamp(dueAt),
  })
  for (const [id, signal] of run.signals.entries()) {
    if (!events.includes(signal.event) || signal.at < from || signal.at >= dueAt) continue
    run.signals.delete(id)
    endWait(tx, signal.event, signal.payload)
    return
  }
  tellMailboxes(tx, 'open')
}

/** At the deadline. Only the mailboxes know whether an event was acknowledged in time. */
export function expireWait(tx: Transition, { node, wait }: CurrentWait): void {
  updateStep(tx.run, node.id, { wait: { ...wait, expiring: true } })
  tellMailboxes(tx, 'expire')
}

/** One mailbox says that nothing came. The wait times out when they all have. */
export function mailboxClosed(tx: Transition, waitId: string, event: string): void {
  const open = currentWait(tx.run)
  if (open?.node.id !== waitId) return
  const { node, step, wait } = open
  const events = wait.events.filter((name) => name !== event)
  updateStep(tx.run, node.id, { wait: { ...wait, events } })
  if (events.length > 0) return
  const message = `${node.id} timed out waiting for ${eventsOf(node).join(' or ')}`
  resume(tx, node.id, step, { ...failure(tx.run, { class: 'fatal', message }), status: 'timed_out' })
}

/** Ends the open wait with an event or a signal. */
export function endWait(tx: Transition, event: string, payload: Ref<Json>, eventUid?: string): void {
  const open = currentWait(tx.run)
  if (!open) return
  updateStep(tx.run, open.node.id, { tookEvent: eventUid })
  resume(tx, open.node.id, open.step, { status: 'succeeded', output: payload, event })
}

/** `close` with no `took` is the refusal that frees an event reserved for this wait. */
export function tellMailboxes(tx: Transition, action: WaitMessage['action'], took?: string): void {
  const open = currentWait(tx.run)
  if (!open) return
  const { node, step, wait } = open
  for (const event of wait.events) {
    const until = step.dueAt ?? 0
    postWait(tx, { type: 'wait', action, waitId: node.id, event, key: wait.key, from: wait.from, until, took })
  }
}

export function postWait(tx: Transition, message: WaitMessage): void {
  post(tx, `wait:${message.waitId}:${message.event}`, message)
}
