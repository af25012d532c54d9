/** Which events a run waits for, now or later, itself or through its children. */
import { RenderError } from '../../common/errors.ts'
import type { Json } from '../../common/json-types.ts'
import { type Position, type Step, stepAt } from '../../definition/plan.ts'
import { renderKey } from '../../definition/template.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { WaitEventNode } from '../../definition/types.ts'
import type { RunState } from '../context.ts'
import { isCancelled } from '../outcomes.ts'
import { scopeAt } from '../scope.ts'
import { hasMore, isLive } from '../state/frame-index.ts'
import { iterates } from '../state/lookup.ts'
import { hasMadeSteps } from '../state/made-steps.ts'
import type { Signal } from '../state/types/run.ts'
import type { Ref } from '../state/values.ts'
import { cancelOnKeys } from './cancel-on.ts'

export const WAITS_LISTED = 100

/** What one run of a tree could do with a signal. */
export interface SignalReach {
  /** The step key of its oldest open wait for that name, and of some others. */
  open?: string
  alsoOpen?: string[]
  later: boolean
  /** Live children whose trees may wait for it. */
  children: string[]
}

export function openWaitsFor(run: RunState, event: string): string[] {
  const keys: string[] = []
  for (const key of run.frameIndex.waits.get(event)) if (keys.push(key) === WAITS_LISTED) break
  return keys
}

export function reachOf(run: RunState, event: string): SignalReach {
  const [open, ...alsoOpen] = openWaitsFor(run, event)
  const children: string[] = []
  for (const { node, runId, stop, version } of run.children.values()) {
    const isFromCode = version !== undefined
    if (!isCancelled(stop) && (isFromCode || childWaitsFor(run, node, event) || childMayWaitForAny(run, node)))
      children.push(runId)
  }
  const later = upcoming(run, event).length > 0 || codeMayWaitFor(run, event)
  return { open, alsoOpen, later, children }
}

export function mayTakeParked(run: RunState, event: string): boolean {
  const takesParked = ({ node }: Position): boolean => node.kind !== 'wait_event' || node.accept_parked !== false
  return upcoming(run, event).some(takesParked) || codeMayWaitFor(run, event)
}

/**
 * What a body will wait for cannot be known. So an agent, and a task that has made a step, may wait for any name that
 * no node of the definition does. Other tasks do not count, or no mistyped name would ever be refused.
 */
function codeMayWaitFor(run: RunState, event: string): boolean {
  const positions = run.plan.positions()
  if (run.head.ending || positions.some(({ node }) => node.kind === 'wait_event' && eventsOf(node).includes(event)))
    return false
  if (positions.some((position) => position.node.kind === 'agent' && mayYetBegin(run, position))) return true
  return [...run.attempts.values()].some(
    ({ key, node }) => run.plan.work(node).kind === 'agent' || hasMadeSteps(run, key),
  )
}

/** Whether this run, or a child that it has yet to start, may still wait for that name and key. */
export function mayWaitFor(run: RunState, event: string, key: string): boolean {
  for (const open of run.frameIndex.waits.get(event)) if (run.frames.get(open)?.wait?.key === key) return true
  return upcoming(run, event).some((position) => {
    const { node } = position
    return (
      node.kind !== 'wait_event' ||
      /(?<![.\w])(steps|items?|index|iter)\b/.test(node.key) ||
      fixedKeyOf(run, position) === key
    )
  })
}

/** The names and keys of the waits outside items and rounds, reached or not, and of `cancel_on`. */
export function fixedAddresses(run: RunState): { event: string; key: string }[] {
  const waits = run.plan.positions().flatMap((position) => {
    const key = position.node.kind === 'wait_event' ? fixedKeyOf(run, position) : undefined
    return key === undefined ? [] : eventsOf(position.node as WaitEventNode).map((event) => ({ event, key }))
  })
  return [...waits, ...cancelOnKeys(run)]
}

/** The key that a wait has or would have, unless it differs from one item or round to the next. */
function fixedKeyOf(run: RunState, position: Position): string | undefined {
  const { key } = position.node as WaitEventNode
  const outermost = position.iterations[0] ?? position
  try {
    return renderKey(key, scopeAt(run, stepAt(outermost)))
  } catch (error) {
    if (error instanceof RenderError) return undefined
    throw error
  }
}

/** A new child gets the oldest parked signal of each name that it may wait for. */
export function takeSignalsFor(run: RunState, nodeId: string): Signal<Ref<Json>>[] | undefined {
  const taken: Signal<Ref<Json>>[] = []
  for (const [id, signal] of run.signals.entries()) {
    const { event } = signal
    if (taken.some((other) => other.event === event)) continue
    if (!childWaitsFor(run, nodeId, event) && !(childMayWaitForAny(run, nodeId) && !isWantedByName(run, event)))
      continue
    run.signals.delete(id)
    taken.push(signal)
  }
  return taken.length > 0 ? taken : undefined
}

function childWaitsFor({ spec }: RunState, nodeId: string, event: string): boolean {
  return Object.hasOwn(spec.pins, nodeId) && spec.pins[nodeId]?.events.includes(event) === true
}

/** It, or a run under it, is named by a `${path}`, so its waits are not known ahead. */
function childMayWaitForAny({ spec }: RunState, nodeId: string): boolean {
  return Object.hasOwn(spec.pins, nodeId) && spec.pins[nodeId]?.floats === true
}

function isWantedByName(run: RunState, event: string): boolean {
  return upcoming(run, event).some(({ node }) => node.kind === 'wait_event' || childWaitsFor(run, node.id, event))
}

/** The waits for that name, and the children that may wait for it, that may yet begin. */
function upcoming(run: RunState, event: string): Position[] {
  const { ending } = run.head
  const mayFail = !run.ended && (!ending || (ending.status !== 'cancelled' && !ending.abandon))
  return run.plan.positions().filter((position) => {
    const { node, onFailure } = position
    const waits =
      node.kind === 'wait_event'
        ? eventsOf(node).includes(event)
        : childWaitsFor(run, node.id, event) || childMayWaitForAny(run, node.id)
    return waits && (onFailure ? mayFail : !ending) && mayYetBegin(run, position)
  })
}

export function mayYetBegin(run: RunState, position: Position): boolean {
  const line: Position[] = []
  for (let above: Position | undefined = position; above; above = above.parent) line.unshift(above)
  for (const [level, above] of line.entries()) {
    const step: Step = stepAt(above)
    const frame = run.frames.get(step.key)
    const below = line[level + 1]
    if (!frame) return true
    if (!isLive(frame) || frame.stop || !below) return false
    if (iterates(above)) return hasMore(frame) || below !== position
    if (above.node.kind === 'switch' && frame.progress?.last !== below.order) return false
  }
  return false
}
