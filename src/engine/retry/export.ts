/** The ended run's side of a retry: what would be unsafe to run again, and the results that it hands over. */

import { Refusal } from '../../definition/errors.ts'
import { jsonBytes } from '../../definition/json.ts'
import { MAX_VALUE_BYTES } from '../../definition/limits.ts'
import type { ContainerNode, JsonObject } from '../../definition/types.ts'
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
}

export function reviewRetry(run: RunState, options: RetryOptions): RetryReview {
  const { id } = run.spec
  if (!treeHasEnded(run))
    throw new Refusal('conflict', `Run ${id}, or a run under it, has not ended; wait for it or cancel it.`)
  if (run.head.copyFailed) throw new Refusal('conflict', `Run ${id} retried a run that was erased; start a new one.`)
  const review: RetryReview = { unsafe: [], strays: [], children: [], firstCreatedAt: run.spec.root.createdAt }
  const unused = new Set(Object.keys(options.outputs ?? {}))
  for (const [{ key, position, outcome, unknown, child }, fate] of fates(run, options)) {
    unused.delete(key)
    if (fate === 'keep' || fate === 'settle') continue
    const succeeded = outcome.status === 'succeeded'
    const once = 'effect' in position.node && position.node.effect === 'at_most_once'
    if (once && (unknown || succeeded)) review.unsafe.push({ key, succeeded })
    if (!child) continue
    const outputs = fate === 'resume' ? outputsUnder(options, key) : undefined
    for (const inner of Object.keys(outputs ?? {})) unused.delete(`${key}/${inner}`)
    review.children.push({ key, runId: child, options: { outputs, redo: fate === 'redo' } })
  }
  for (const { by, unknown } of run.undone) {
    unused.delete(by)
    if (unknown && !isSettled(options, by)) review.unsafe.push({ key: by, succeeded: false })
  }
  review.strays = [...unused]
  return review
}

export function handOver(run: RunState, options: RetryOptions, cursor: number): HandoverPage {
  const page: Parcel[] = []
  let position = 0
  let bytes = 0
  for (const pack of parcels(run, options)) {
    if (position++ < cursor) continue
    const parcel = pack()
    page.push(parcel)
    bytes += jsonBytes(parcel)
    if (bytes >= MAX_VALUE_BYTES || page.length >= PARCELS_PER_PAGE) return { parcels: page, next: position }
  }
  return { parcels: page }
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
  const { key, origin = run.spec.id, child, unknown, startedAt } = past
  const { status, event, output, error } = past.outcome
  const step = { key, nature: natureOf(past.position.node), origin }
  if (fate === 'settle') return { ...step, outcome: { status: 'succeeded', output: options.outputs?.[key] } }
  if (fate === 'resume') return { ...step, child, unknown, outputs: outputsUnder(options, key) }
  const outcome = { status, event, output: load(run, output), error: load(run, error) }
  return { ...step, child, unknown, startedAt, outcome }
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
