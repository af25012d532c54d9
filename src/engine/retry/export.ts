/** The ended run's side of a retry: what would be unsafe to run again, and the results that it hands over. */

import { Refusal } from '../../common/errors.ts'
import { jsonBytes } from '../../common/json.ts'
import type { JsonObject } from '../../common/json-types.ts'
import { MAX_VALUE_BYTES } from '../../common/limits.ts'
import type { ContainerNode } from '../../definition/types.ts'
import { costSoFar } from '../ceilings.ts'
import { treeHasEnded } from '../erasure.ts'
import { itemsOf } from '../scope.ts'
import { readState } from '../shared-state.ts'
import { isGivenBack } from '../signals.ts'
import type { RunState } from '../state/run-state.ts'
import type { RetryOptions, RetrySource } from '../state/types.ts'
import { load } from '../views/run.ts'
import { type Fate, fates, isSettled, type Past } from './fates.ts'
import { type Handed, type HandoverPage, itemsFingerprint, keptFor, natureOf, type Parcel } from './import.ts'

const PARCELS_PER_PAGE = 5_000

export interface RetryReview {
  /** `at_most_once` steps that would run again although they succeeded, or may have. */
  unsafe: { key: string; succeeded: boolean }[]
  /** Keys of `outputs` that name no step that began. */
  strays: string[]
  firstCreatedAt: number
  children: (RetrySource & { key: string })[]
  /** Succeeded steps whose results would be kept: one for each node. */
  kept: { key: string; nature: string }[]
  /** Some of the waits whose events would be kept, and of the compensations that ran. */
  keptEvents: string[]
  compensated: string[]
  /** Succeeded children that may have taken events. */
  keptChildren: { key: string; runId: string }[]
  spentUsd: number
  /** A ceiling that an earlier retry named. */
  maxCostUsd?: number
}

export const KEYS_LISTED = 20

export function reviewRetry(run: RunState, options: RetryOptions): RetryReview {
  const { id } = run.spec
  if (!treeHasEnded(run))
    throw new Refusal('conflict', `Run ${id}, or a run under it, has not ended; wait for it or cancel it.`)
  if (run.head.copyFailed) throw new Refusal('conflict', `Run ${id} retried a run that was erased; start a new one.`)
  const review: RetryReview = {
    ...{ unsafe: [], strays: [], children: [], kept: [], keptEvents: [], compensated: [], keptChildren: [] },
    firstCreatedAt: run.spec.root.createdAt,
    spentUsd: costSoFar(run),
    maxCostUsd: run.head.maxCost,
  }
  const keptNodes = new Set<string>()
  const runsAgain = new Set<string | undefined>()
  const unused = new Set(Object.keys(options.outputs ?? {}))
  for (const [{ key, position, outcome, unknown, child }, fate] of fates(run, options)) {
    unused.delete(key)
    const { node } = position
    const succeeded = outcome.status === 'succeeded'
    if (fate === 'settle' || (fate === 'keep' && succeeded)) {
      if (!keptNodes.has(node.id)) review.kept.push({ key, nature: natureOf(node) })
      keptNodes.add(node.id)
    }
    if (fate === 'keep' && succeeded) {
      if (node.kind === 'wait_event' && !runsAgain.has(node.accept_since) && review.keptEvents.length < KEYS_LISTED)
        review.keptEvents.push(key)
      const pin = child === undefined ? undefined : run.spec.pins[node.id]
      if (child && (pin?.events.length || pin?.floats)) review.keptChildren.push({ key, runId: child })
    }
    if (fate === 'keep' || fate === 'settle') continue
    runsAgain.add((position.container ?? node).id)
    const once = 'effect' in node && node.effect === 'at_most_once'
    if (once && (unknown || succeeded)) review.unsafe.push({ key, succeeded })
    if (!child) continue
    const outputs = fate === 'resume' ? outputsUnder(options, key) : undefined
    for (const inner of Object.keys(outputs ?? {})) unused.delete(`${key}/${inner}`)
    review.children.push({ key, runId: child, options: { outputs, redo: fate === 'redo' } })
  }
  for (const { by, unknown, inDoubt } of run.undone) {
    if (!inDoubt && review.compensated.length < KEYS_LISTED) review.compensated.push(by)
    unused.delete(by)
    if (unknown && !isSettled(options, by)) review.unsafe.push({ key: by, succeeded: false })
  }
  review.strays = [...unused]
  return review
}

export function handOver(run: RunState, options: RetryOptions, cursor: number): HandoverPage {
  const page: Parcel[] = []
  const recounts = options.recount || options.max_cost_usd !== undefined
  const cost = recounts ? undefined : { spentUsd: costSoFar(run), maxUsd: run.head.maxCost }
  let position = 0
  let bytes = 0
  for (const pack of parcels(run, options)) {
    if (position++ < cursor) continue
    const parcel = pack()
    page.push(parcel)
    bytes += jsonBytes(parcel)
    if (bytes >= MAX_VALUE_BYTES || page.length >= PARCELS_PER_PAGE) return { parcels: page, next: position }
  }
  return { parcels: page, cost }
}

/** Everything to hand over, in a fixed order. A parcel's values are loaded only when it is packed. */
function* parcels(run: RunState, options: RetryOptions): Generator<() => Parcel> {
  const restart = options.from_step === undefined ? undefined : run.steps.get(options.from_step)
  const state = restart ? restart.stateBefore : run.head.state
  if (state) yield () => ({ state: readState(run.values, state) })
  for (const signal of run.signals.values()) {
    if (!isGivenBack(run, signal)) yield () => ({ signal: { ...signal, payload: run.values.get(signal.payload) } })
  }
  const containers = new Set<ContainerNode>()
  for (const [past, fate] of fates(run, options)) {
    if (fate === 'redo') continue
    const { container } = past.position
    if (container && !containers.has(container) && fate !== 'resume') {
      containers.add(container)
      yield () => ({ step: handContainer(run, container) })
    }
    yield () => ({ step: handStep(run, past, fate, options) })
  }
}

function handStep(run: RunState, past: Past, fate: Fate, options: RetryOptions): Handed {
  const { key, origin = run.spec.id, child, unknown, inDoubt, checkpoint, startedAt } = past
  const { status, event, output, error } = past.outcome
  const step = { key, nature: natureOf(past.position.node), origin }
  if (fate === 'settle') return { ...step, outcome: { status: 'succeeded', output: options.outputs?.[key] } }
  if (fate === 'resume')
    return { ...step, child, unknown, inDoubt, checkpoint: load(run, checkpoint), outputs: outputsUnder(options, key) }
  const outcome = { status, event, output: load(run, output), error: load(run, error) }
  return { ...step, child, unknown, inDoubt, startedAt, outcome }
}

function handContainer(run: RunState, node: ContainerNode): Handed {
  const container = { key: node.id, nature: natureOf(node) }
  const step = run.steps.get(node.id)
  const inherited = keptFor(run, node.id)
  if (!step?.members) return { ...container, startedAt: inherited?.startedAt, items: inherited?.items }
  const items = node.kind === 'foreach' ? itemsOf(run, node) : undefined
  return { ...container, startedAt: step.startedAt, items: Array.isArray(items) ? itemsFingerprint(items) : undefined }
}

function outputsUnder({ outputs = {} }: RetryOptions, key: string): JsonObject | undefined {
  const under = Object.entries(outputs).filter(([name]) => name.startsWith(`${key}/`))
  return under.length > 0
    ? Object.fromEntries(under.map(([name, value]) => [name.slice(key.length + 1), value]))
    : undefined
}
