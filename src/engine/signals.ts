/** Signals: events that name a run. One that the run cannot use itself may be for a run under it. */
import { Refusal } from '../common/errors.ts'
import type { Json } from '../common/json-types.ts'
import { DAY_MS, MAX_BATCH_BYTES } from '../common/limits.ts'
import type { SubworkflowNode } from '../definition/types.ts'
import type { EventReceipt } from '../wire/runs.ts'
import { cancelByEvent } from './cancel-on.ts'
import { currentWait, endWait, keyOfWait, tellMailboxes } from './constructs/wait.ts'
import { eventsOf, type Position } from './plan.ts'
import type { RunState } from './state/run-state.ts'
import type { Signal } from './state/types.ts'
import { bytesOf, type Ref } from './state/values.ts'
import { post, record, type Transition } from './transition.ts'

const MAX_PARKED_SIGNALS = 1_000

export interface SignalCommand {
  id: string
  event: string
  payload: Json
  lent?: boolean
  /** Of its content, if the sender gave no id. */
  digest?: string
  /** What a search of the tree found: the run to pass it to, or nobody. */
  route?: { runId: string; outcome: 'delivered' | 'parked' } | 'nobody'
}

/** What one run of a tree could do with a signal. */
export interface SignalReach {
  /** The step key of its open wait for that name. */
  open?: string
  later: boolean
  /** Live children whose trees may wait for it. */
  children: string[]
}

/** `id` is that of the unanswered signal which this one repeats. */
export type SignalAnswer = { outcome: EventReceipt['outcome']; id?: string } | { search: string[] }

export function reachOf(run: RunState, event: string): SignalReach {
  if (run.head.ending) return { later: false, children: [] }
  const waiting = currentWait(run)
  const children: string[] = []
  for (const { place, runId } of run.children.values())
    if (childWaitsFor(run, place.node, event) || run.spec.pins[place.node]?.floats) children.push(runId)
  const later = waitsLater(run, event) || upcoming(run).some(({ node }) => childWaitsFor(run, node.id, event))
  return { open: waiting && eventsOf(waiting.node).includes(event) ? waiting.node.id : undefined, later, children }
}

export function receiveSignal(
  tx: Transition,
  { id, event, payload, route, lent, digest }: SignalCommand,
): SignalAnswer | Refusal {
  const { run } = tx
  if (run.signalIds.get(id)) return { outcome: 'duplicate' }
  const first = digest === undefined ? undefined : run.unanswered.get(digest)
  if (first && tx.now - first.at < DAY_MS) return { outcome: 'duplicate', id: first.id }
  if (run.head.ending) {
    const state = run.ended ? `has ended (${run.status})` : 'is ending'
    return new Refusal('conflict', `Run ${run.spec.id} ${state} and takes no new signal.`, { run_status: run.status })
  }
  const { open, later, children } = reachOf(run, event)
  const rule = run.plan.body.cancel_on?.find((candidate) => candidate.event === event)
  const target = open || rule || route === 'nobody' ? undefined : route
  if (!open && !rule && !route && children.length > 0) return { search: children }
  if (!open && !rule && !target) {
    if (!later)
      return new Refusal('not_found', `Run ${run.spec.id} will never wait for the event ${event}.`, { field: 'event' })
    if (run.signals.size >= MAX_PARKED_SIGNALS) {
      return new Refusal(
        'conflict',
        `Run ${run.spec.id} already keeps ${MAX_PARKED_SIGNALS} unused signals, the limit.`,
      )
    }
  }
  run.signalIds.set(id, true)
  if (digest !== undefined) run.unanswered.set(digest, { id, at: tx.now })
  if (rule) {
    cancelByEvent(tx, rule)
    return { outcome: 'delivered' }
  }
  const signal = { event, payload: run.values.put(payload), at: tx.now, lent }
  if (!target) return { outcome: useOrPark(tx, id, signal) }
  post(tx, `signal:${id}`, { type: 'signal', runId: target.runId, id, signal })
  return { outcome: target.outcome }
}

export function useOrPark(tx: Transition, id: string, signal: Signal<Ref<Json>>): 'delivered' | 'parked' {
  if (reachOf(tx.run, signal.event).open) {
    tellMailboxes(tx, 'close')
    endWait(tx, signal.event, signal.payload)
    return 'delivered'
  }
  tx.run.signals.set(id, signal)
  record(tx, 'signal_parked', { event: signal.event })
  return 'parked'
}

/** Whether this run, or a child that it has yet to start, may still wait for that name and key. */
export function mayWaitFor(run: RunState, event: string, key: string): boolean {
  if (run.head.ending) return false
  const waiting = currentWait(run)
  if (waiting?.wait.key === key && eventsOf(waiting.node).includes(event)) return true
  return upcoming(run).some(({ node }) => {
    if (node.kind !== 'wait_event') return childWaitsFor(run, node.id, event)
    return eventsOf(node).includes(event) && (node.key.includes('steps') || keyOfWait(run, node) === key)
  })
}

/** A new child gets the oldest parked signal of each name that it may wait for. */
export function takeSignalsFor({ run }: Transition, node: SubworkflowNode): Signal<Ref<Json>>[] | undefined {
  const taken: Signal<Ref<Json>>[] = []
  for (const [id, signal] of run.signals.entries()) {
    const { event } = signal
    if (!childWaitsFor(run, node.id, event) || taken.some((other) => other.event === event)) continue
    run.signals.delete(id)
    taken.push(signal)
  }
  return taken.length > 0 ? taken : undefined
}

/** A cancelled run keeps them for its retry: its parent is most likely past using them. */
export function isGivenBack(run: RunState, signal: Signal<unknown>): boolean {
  return signal.lent === true && run.status !== 'cancelled'
}

/** As many as fit beside an output in one message. */
export function unusedSignals(run: RunState): Signal[] {
  let bytes = 0
  return [...run.signals.values()].flatMap((signal) => {
    if (!isGivenBack(run, signal)) return []
    bytes += bytesOf(signal.payload)
    return bytes > MAX_BATCH_BYTES ? [] : [{ ...signal, payload: run.values.get(signal.payload) }]
  })
}

function childWaitsFor({ spec }: RunState, nodeId: string, event: string): boolean {
  return Object.hasOwn(spec.pins, nodeId) && spec.pins[nodeId]?.events.includes(event) === true
}

function waitsLater(run: RunState, event: string): boolean {
  return upcoming(run).some(({ node }) => node.kind === 'wait_event' && eventsOf(node).includes(event))
}

/** The nodes that may yet begin. */
function upcoming(run: RunState): Position[] {
  const { members } = run.current ?? {}
  const first = run.head.index + (!run.current || (members && members.opened < members.total) ? 0 : 1)
  return [...run.plan.positions()].filter(({ top }) => top >= first)
}
