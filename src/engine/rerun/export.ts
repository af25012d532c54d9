/** The ended run's side of a retry: the results that it hands over. */

import { jsonBytes } from '../../common/json.ts'
import { MAX_VALUE_BYTES } from '../../common/limits.ts'
import { parsePath } from '../../definition/path.ts'
import type { Step } from '../../definition/plan.ts'
import type { ForeachNode } from '../../definition/types.ts'
import { costSoFar } from '../ceilings.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import { isGivenBack } from '../events/signals.ts'
import { itemsOf } from '../scope.ts'
import { readState } from '../shared-state.ts'
import { stateOf } from '../state/lookup.ts'
import { originIdsOf } from '../state/renames.ts'
import type { RetryOptions } from '../state/types/run.ts'
import type { LeftByOther } from '../state/types/steps.ts'
import { load } from '../state/values.ts'
import { tagsOf } from '../tags.ts'
import { notUndone } from '../views/run.ts'
import { type PlannedStep, planMade, planRetry } from './actions.ts'
import { AnsweredSteps } from './answered-steps.ts'
import { FailedItems } from './failed-items.ts'
import { outputsUnder } from './given.ts'
import type { PastStep } from './history.ts'
import type { CopiedStep, Copy, HandoverPage } from './import.ts'
import { itemsFingerprint, keptFor, natureOf } from './kept.ts'

const COPIES_PER_PAGE = 5_000
/** Cursors count from here. A lower one was given by 0.1.0, which listed the steps in another order. */
const FIRST_CURSOR = 2 ** 32

interface Handover {
  run: RunState
  options: RetryOptions
  failedItems: FailedItems
  /** What was not undone, until the walk shows that the retry will run its step again or may compensate it. */
  left: LeftByOther[]
  /** The steps that a kept wait answered and that run again. A container among them begins anew, whatever it keeps. */
  begunAnew: Set<string | undefined>
}

export function handOver(run: RunState, options: RetryOptions, cursor: number): HandoverPage {
  const failedItems = new FailedItems(run, options)
  const handover: Handover = { run, options, failedItems, left: notUndone(run), begunAnew: new Set() }
  if (new AnsweredSteps(run.plan).areAny)
    for (const { waitsAgainFor } of planRetry(run, options, failedItems)) handover.begunAnew.add(waitsAgainFor)
  const parcels: Copy[] = []
  const first = [...stateAndSignals(handover)]
  // Both orders begin alike. A step that is copied twice is kept once, but a signal would count twice.
  const from = cursor >= FIRST_CURSOR ? cursor - FIRST_CURSOR : Math.min(cursor, first.length)
  let position = 0
  let bytes = 0
  for (const copies of [first, steps(handover)]) {
    for (const makeCopy of copies) {
      if (position++ < from || !makeCopy) continue
      const copy = makeCopy()
      parcels.push(copy)
      bytes += jsonBytes(copy)
      if (bytes >= MAX_VALUE_BYTES || parcels.length >= COPIES_PER_PAGE)
        return { parcels, next: FIRST_CURSOR + position }
    }
  }
  const last = { parcels, originIds: originIdsOf(run), left: handover.left, tags: tagsOf(run) ?? {} }
  if (options.recount || options.max_cost_usd !== undefined) return last
  return { ...last, cost: { spentUsd: costSoFar(run), maxUsd: run.head.maxCost, unpriced: run.head.unpriced } }
}

/** A copy's values are loaded only when it is made. A signal that is left out still has its position. */
function* stateAndSignals({ run, options, failedItems }: Handover): Generator<(() => Copy) | undefined> {
  const restart = options.from_step === undefined ? undefined : run.frames.get(options.from_step)
  const state = restart ? restart.stateBefore : run.head.state
  if (state && !options.restart) yield () => ({ state: readState(run.values, state) })
  if (run.signals.size === 0) return
  // A wait that is to wait again must not be ended by a second click of the signal that it took before.
  const answeredBefore = new Set<string | undefined>()
  for (const { state, action } of planRetry(run, options, failedItems))
    if (action === 'redo') answeredBefore.add(state.event)
  for (const signal of run.signals.values()) {
    if (isGivenBack(run, signal)) continue
    yield answeredBefore.has(signal.event)
      ? undefined
      : () => ({ signal: { ...signal, payload: run.values.get(signal.payload) } })
  }
}

function* steps(handover: Handover): Generator<() => Copy> {
  const { run, options, failedItems } = handover
  const listed = new Set<string>()
  // The key of a child's step begins with that of its subworkflow.
  const holdsLeft = new Set(handover.left.flatMap(({ step_key }) => keysAround(step_key)))
  const takenUp = new Set<string>()
  for (const past of planRetry(run, options, failedItems)) {
    const { step, state, action, lost } = past
    const mayUndo = step.position.compensation && !lost && !state.undone && state.status !== 'skipped'
    if ((action !== 'keep' || mayUndo) && holdsLeft.has(step.key)) takenUp.add(step.key)
    if (action === 'redo' || past.waitsAgainFor) continue
    for (const container of action === 'resume' || lost === 'inside' ? [] : containersAround(step)) {
      if (listed.has(container.key)) continue
      listed.add(container.key)
      yield () => ({ step: copyContainer(handover, container) })
    }
    if (action !== 'given') yield* stepsFromCode(handover, past)
    if (step.position.members.length === 0)
      yield () => ({ step: { ...copyStep(handover, past), winner: winnerOf(run, past) } })
    else {
      listed.add(step.key)
      yield () => ({ step: copyKeptContainer(handover, past) })
    }
  }
  handover.left = handover.left.filter(({ step_key }) => !keysAround(step_key).some((key) => takenUp.has(key)))
}

const keysAround = (key: string): string[] => key.split('/').map((_, end, parts) => parts.slice(0, end + 1).join('/'))

/** They come before their body's own copy. Of a body that stays succeeded, only what a review needs is kept. */
function* stepsFromCode({ run, options, failedItems }: Handover, body: PlannedStep): Generator<() => Copy> {
  const { step, state } = body
  if (!state.made) return
  const mayResume = (body.action === 'resume' || state.status !== 'succeeded') && !state.made.discarded
  const unborn = new Set(run.unborn)
  for (const { key, made, action } of planMade(run, body, options, failedItems)) {
    if (!mayResume && !made.once && !made.lineage) continue
    const lineage = made.lineage?.filter((runId) => !unborn.has(runId))
    yield () => {
      const output = mayResume ? load(run.values, made.output) : undefined
      const copy = { ...made, lineage, output, error: load(run.values, made.error) }
      const settled = { status: 'succeeded', output: options.outputs?.[key], settled: true } as const
      const cleared = { error: undefined, stopped: undefined, unknown: undefined }
      return { body: step.key, made: action === 'given' ? { ...copy, ...settled, ...cleared } : copy }
    }
  }
}

function winnerOf(run: RunState, { step, state, winner }: PastStep): CopiedStep['winner'] {
  if (winner) return { key: winner.key, nature: natureOf(winner.node) }
  return state.stopped ? keptFor(run, step.key)?.winner : undefined
}

function copyStep({ run, options }: Handover, planned: PlannedStep): CopiedStep {
  const { spec, values } = run
  const { step, state, child, lost, action, restarts, retryAs } = planned
  const { origin = lost ? undefined : spec.id, unknown, inDoubt, startedAt } = state
  const { status, event, halts, stopped, undone, settled, noFailedItems } = state
  const { key, node } = step
  const named = { key, nature: natureOf(node), origin }
  if (action === 'given')
    return { ...named, outcome: { status: 'succeeded', output: options.outputs?.[key], settled: true } }
  const past = { ...named, child, unknown, inDoubt, discardsMade: state.made?.discarded }
  if (action === 'resume' || status === 'running') {
    const checkpoint = restarts ? undefined : load(values, state.checkpoint)
    // Should it fail this time, what it did the first time has still not been undone.
    const stands = status === 'succeeded' && step.position.compensation && true
    return {
      ...past,
      inDoubt: inDoubt || stands || undefined,
      checkpoint,
      retryAs,
      outputs: outputsUnder(options, key),
    }
  }
  const outcome = {
    status,
    event,
    undone,
    settled,
    noFailedItems,
    output: load(values, state.output),
    error: load(values, state.error),
  }
  // Whether a single step's failure is passed over is for the retry's own version to say.
  const whole = {
    halts: (step.position.members.length > 0 && halts) || undefined,
    stopped: ((status === 'skipped' || step.position.members.length > 0) && stopped) || undefined,
  }
  return { ...past, startedAt, outcome: { ...outcome, ...whole } }
}

/** A race will be won again by its own rules, so only how far it got is kept. */
function copyKeptContainer(handover: Handover, past: PlannedStep): CopiedStep {
  const { status, progress } = past.state
  const container = copyContainer(handover, past.step)
  const withOutcome = progress && (status === 'succeeded' || !past.final) ? undefined : copyStep(handover, past)
  return {
    ...container,
    ...withOutcome,
    opened: progress?.opened ?? container.opened,
    winner: winnerOf(handover.run, past),
  }
}

function copyContainer({ run, failedItems, begunAnew }: Handover, step: Step): CopiedStep {
  const container = { key: step.key, nature: natureOf(step.node) }
  const state = stateOf(run, step)
  const inherited = keptFor(run, step.key)
  const startedAt = begunAnew.has(step.key) ? undefined : (state?.progress ? state : inherited)?.startedAt
  // Its array is meant to differ, and the items that read a difference are not kept.
  const differs = step.node.kind === 'foreach' && failedItems.changes.areRead(step, [parsePath(step.node.over)])
  if (!state?.progress)
    return {
      ...container,
      startedAt,
      items: differs ? undefined : inherited?.items,
      opened: inherited?.opened,
      winner: inherited?.winner,
    }
  const items = step.node.kind === 'foreach' && !differs ? itemsOf(run, step as Step<ForeachNode>) : undefined
  return { ...container, startedAt, items: Array.isArray(items) ? itemsFingerprint(items) : undefined }
}
