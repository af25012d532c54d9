/** The ended run's side of a retry: which results are kept, and what would be unsafe to run again. */
import { Refusal } from '../../definition/errors.ts'
import { jsonBytes } from '../../definition/json.ts'
import { MAX_VALUE_BYTES } from '../../definition/limits.ts'
import type { Json, JsonObject } from '../../definition/types.ts'
import { treeHasEnded } from '../erasure.ts'
import { isContainer, memberAt, type Position } from '../plan.ts'
import { itemsOf } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import type { Kept, Outcome, RetryOptions, RetrySource } from '../state/types.ts'
import type { Ref } from '../state/values.ts'
import { type Handed, type HandoverPage, itemsFingerprint } from './import.ts'

const STEPS_PER_PAGE = 5_000

export interface RetryReview {
  /** `at_most_once` steps that would run again although they succeeded, or may have. */
  unsafe: { key: string; succeeded: boolean }[]
  /** Keys of `outputs` that name no step that began. */
  strays: string[]
  children: (RetrySource & { key: string })[]
}

/** One step that began, in this run or in one that it retried. */
interface Past extends Omit<Kept, 'outcome'> {
  position: Position
  outcome: Pick<Outcome, 'status' | 'output' | 'error' | 'event'>
  /** It failed, and the run went on all the same. */
  tolerated: boolean
}

type Fate = 'keep' | 'settle' | 'resume' | 'redo'

export function reviewRetry(run: RunState, options: RetryOptions): RetryReview {
  const { id } = run.spec
  if (!treeHasEnded(run)) throw new Refusal('conflict', `run ${id}, or a run under it, has not ended`)
  if (run.head.copyFailed) throw new Refusal('conflict', `run ${id} retried a run that was erased; start a new one`)
  const review: RetryReview = { unsafe: [], strays: [], children: [] }
  const unused = new Set(Object.keys(options.outputs ?? {}))
  for (const [{ key, position, outcome, unknown, lineage }, fate] of fates(run, options)) {
    unused.delete(key)
    if (fate === 'keep' || fate === 'settle') continue
    const succeeded = outcome.status === 'succeeded'
    const once = 'effect' in position.node && position.node.effect === 'at_most_once'
    if (once && (unknown || succeeded)) review.unsafe.push({ key, succeeded })
    if (!lineage) continue
    const outputs = fate === 'resume' ? outputsUnder(options, key) : undefined
    for (const inner of Object.keys(outputs ?? {})) unused.delete(`${key}/${inner}`)
    review.children.push({ key, runIds: lineage, options: { outputs, redo: fate === 'redo' } })
  }
  review.strays = [...unused]
  return review
}

export function handOver(run: RunState, options: RetryOptions, cursor: number): HandoverPage {
  const page: HandoverPage = { steps: [] }
  let position = 0
  let bytes = 0
  for (const add of parcels(run, options)) {
    if (position++ < cursor) continue
    bytes += jsonBytes(add(page) as Json)
    if (bytes >= MAX_VALUE_BYTES || page.steps.length >= STEPS_PER_PAGE) return { ...page, next: position }
  }
  return page
}

/** Everything to hand over, in a fixed order. Each parcel loads its values only when it is added to a page. */
function* parcels(run: RunState, options: RetryOptions): Generator<(page: HandoverPage) => unknown> {
  const load = <Value>(ref: Ref<Value> | undefined): Value | undefined => ref && run.values.get(ref)
  const step = (handed: () => Handed) => (page: HandoverPage) => page.steps[page.steps.push(handed()) - 1]
  const restart = options.from_step === undefined ? undefined : run.steps.get(options.from_step)
  yield (page) => Object.assign(page, { state: load(restart ? restart.stateBefore : run.head.state) }).state ?? null
  for (const signal of run.signals.values()) {
    yield (page) =>
      Object.assign(page, { signals: [...(page.signals ?? []), { ...signal, payload: load(signal.payload) ?? null }] })
        .signals
  }
  const containers = new Set<string>()
  for (const [past, fate] of fates(run, options)) {
    if (fate === 'redo') continue
    const { container } = past.position
    if (container && !containers.has(container.id) && fate !== 'resume') {
      containers.add(container.id)
      yield step(() => handContainer(run, container.id))
    }
    const { key, origin = run.spec.id, lineage, unknown, startedAt, outcome } = past
    yield step(() => {
      if (fate === 'resume') return { key, origin, lineage, unknown, outputs: lineage && outputsUnder(options, key) }
      if (fate === 'settle') return { key, origin, outcome: { status: 'succeeded', output: options.outputs?.[key] } }
      const { status, event } = outcome
      return {
        key,
        origin,
        lineage,
        unknown,
        startedAt,
        outcome: { status, event, output: load(outcome.output), error: load(outcome.error) },
      }
    })
  }
}

function handContainer(run: RunState, id: string): Handed {
  const { node } = run.plan.position(id)
  const step = run.steps.get(id)
  const inherited = [...run.kept].find(({ key }) => key === id)
  if (inherited && !step?.members) return { key: id, startedAt: inherited.startedAt, items: inherited.items }
  const items = node.kind === 'foreach' ? itemsOf(run, node) : undefined
  return { key: id, startedAt: step?.startedAt, items: Array.isArray(items) ? itemsFingerprint(items) : undefined }
}

function* fates(run: RunState, options: RetryOptions): Generator<[Past, Fate]> {
  const from = options.redo ? 0 : restartIndex(run, options.from_step)
  const undone = new Set([...run.undone].filter(({ error }) => !error).map(({ key }) => key))
  for (const past of history(run)) {
    const succeeded = past.outcome.status === 'succeeded'
    const stands = past.position.top < from && !undone.has(past.key)
    if (options.outputs && Object.hasOwn(options.outputs, past.key)) yield [past, 'settle']
    else if (stands && (succeeded || past.tolerated)) yield [past, 'keep']
    // A step that did not succeed keeps its key, so that a provider that did act on it can tell.
    else yield [past, succeeded || (options.redo && past.lineage) ? 'redo' : 'resume']
  }
}

function restartIndex({ plan }: RunState, fromStep: string | undefined): number {
  if (fromStep === undefined) return Infinity
  const index = plan.body.steps.findIndex(({ id }) => id === fromStep)
  if (index >= 0) return index
  throw new Refusal('bad_request', `from_step: the definition has no top-level step ${fromStep}`, {
    field: 'from_step',
  })
}

function* history(run: RunState): Generator<Past> {
  const inherited = new Map([...run.kept].map((kept) => [kept.key, kept]))
  function* own(
    key: string,
    nodeId: string,
    outcome: Outcome,
    tolerated: boolean,
    startedAt?: number,
  ): Generator<Past> {
    const { origin, unknown, lineage, status } = outcome
    // Skipped, or failed before it could take up what it inherited: the earlier history still stands.
    if (status !== 'succeeded' && !origin && !lineage && inherited.has(key)) return
    if (status === 'skipped' && tolerated) return
    inherited.delete(key)
    yield { key, position: run.plan.position(nodeId), outcome, origin, unknown, lineage, tolerated, startedAt }
  }
  for (const [top, node] of run.plan.body.steps.entries()) {
    const step = run.steps.get(node.id)
    const passed = top < run.head.index
    if (!step || step.status === 'running') continue
    if (!isContainer(node)) {
      yield* own(node.id, node.id, { ...step, status: step.status }, passed, step.startedAt)
      continue
    }
    for (const member of run.members(node.id)) {
      const { key, node: body } = memberAt(node, member.index)
      const laterRoundsRan = node.kind === 'loop' && member.index < (step.members?.opened ?? 0) - 1
      yield* own(key, body.id, member, passed || laterRoundsRan)
    }
  }
  for (const { outcome, ...kept } of inherited.values()) {
    const position = positionOfKey(run, kept.key)
    if (position && !isContainer(position.node)) {
      yield { ...kept, position, outcome: outcome ?? { status: 'failed' }, tolerated: outcome !== undefined }
    }
  }
}

function positionOfKey({ plan }: RunState, key: string): Position | undefined {
  const position = plan.find(key.slice(key.lastIndexOf('/') + 1).replace(/\[\d+\]$/, ''))
  return position?.node.kind === 'foreach' && key.endsWith(']') ? plan.find(position.node.body.id) : position
}

function outputsUnder({ outputs = {} }: RetryOptions, key: string): JsonObject | undefined {
  const under = Object.entries(outputs).filter(([name]) => name.startsWith(`${key}/`))
  return under.length > 0
    ? Object.fromEntries(under.map(([name, value]) => [name.slice(key.length + 1), value]))
    : undefined
}
