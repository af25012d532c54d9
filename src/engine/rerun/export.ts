/** The ended run's side of a retry: the results that it hands over. */
import { jsonBytes } from '../../common/json.ts'
import { MAX_VALUE_BYTES } from '../../common/limits.ts'
import type { Step } from '../../definition/plan.ts'
import type { ForeachNode } from '../../definition/types.ts'
import { costSoFar } from '../ceilings.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import { isGivenBack } from '../events/signals.ts'
import { itemsOf } from '../scope.ts'
import { readState } from '../shared-state.ts'
import { stateOf } from '../state/lookup.ts'
import { stepsIn } from '../state/made-steps.ts'
import type { LeftByOther, RetryOptions } from '../state/types.ts'
import { load } from '../state/values.ts'
import { notUndone } from '../views/run.ts'
import { type RetryAction, retryActions } from './actions.ts'
import { isGiven, outputsUnder } from './given.ts'
import type { PastStep } from './history.ts'
import type { CopiedStep, Copy, HandoverPage } from './import.ts'
import { itemsFingerprint, keptFor, natureOf } from './kept.ts'
import { causeOfFailure } from './made-steps.ts'

const COPIES_PER_PAGE = 5_000
/** Cursors count from here. A lower one was given by 0.1.0, which listed the steps in another order. */
const FIRST_CURSOR = 2 ** 32

export function handOver(run: RunState, options: RetryOptions, cursor: number): HandoverPage {
  const parcels: Copy[] = []
  const first = [...stateAndSignals(run, options)]
  // Both orders begin alike. A step that is copied twice is kept once, but a signal would count twice.
  const from = cursor >= FIRST_CURSOR ? cursor - FIRST_CURSOR : Math.min(cursor, first.length)
  let position = 0
  let bytes = 0
  for (const copies of [first, steps(run, options)]) {
    for (const makeCopy of copies) {
      if (position++ < from || !makeCopy) continue
      const copy = makeCopy()
      parcels.push(copy)
      bytes += jsonBytes(copy)
      if (bytes >= MAX_VALUE_BYTES || parcels.length >= COPIES_PER_PAGE)
        return { parcels, next: FIRST_CURSOR + position }
    }
  }
  const last = { parcels, left: leftBehind(run, options) }
  if (options.recount || options.max_cost_usd !== undefined) return last
  return { ...last, cost: { spentUsd: costSoFar(run), maxUsd: run.head.maxCost, unpriced: run.head.unpriced } }
}

/** A copy's values are loaded only when it is made. A signal that is left out still has its position. */
function* stateAndSignals(run: RunState, options: RetryOptions): Generator<(() => Copy) | undefined> {
  const restart = options.from_step === undefined ? undefined : run.frames.get(options.from_step)
  const state = restart ? restart.stateBefore : run.head.state
  if (state) yield () => ({ state: readState(run.values, state) })
  if (run.signals.size === 0) return
  // A wait that is to wait again must not be ended by a second click of the signal that it took before.
  const answeredBefore = new Set<string | undefined>()
  for (const [past, action] of retryActions(run, options)) if (action === 'redo') answeredBefore.add(past.state.event)
  for (const signal of run.signals.values()) {
    if (isGivenBack(run, signal)) continue
    yield answeredBefore.has(signal.event)
      ? undefined
      : () => ({ signal: { ...signal, payload: run.values.get(signal.payload) } })
  }
}

function* steps(run: RunState, options: RetryOptions): Generator<() => Copy> {
  const listed = new Set<string>()
  for (const [past, action] of retryActions(run, options)) {
    if (action === 'redo') continue
    for (const container of action === 'resume' || past.lost === 'inside' ? [] : containersAround(past.step)) {
      if (listed.has(container.key)) continue
      listed.add(container.key)
      yield () => ({ step: copyContainer(run, container) })
    }
    if (action !== 'given') yield* stepsFromCode(run, past, action, options)
    if (past.step.position.members.length === 0)
      yield () => ({ step: { ...copyStep(run, past, action, options), winner: winnerOf(run, past) } })
    else {
      listed.add(past.step.key)
      yield () => ({ step: copyKeptContainer(run, past, options) })
    }
  }
}

/** They come before their body's own copy. A body that succeeded never resumes, so only what a review needs is kept of it. */
function* stepsFromCode(
  run: RunState,
  { step, state }: PastStep,
  action: RetryAction,
  options: RetryOptions,
): Generator<() => Copy> {
  const resumes = state.status !== 'succeeded' && !state.made?.discarded
  const unborn = new Set(state.made && run.unborn)
  const cause = causeOfFailure(run, state)
  for (const made of stepsIn(run, state.made)) {
    if (!resumes && !made.once && !made.lineage) continue
    const key = `${step.key}/${made.name}`
    const lineage = made.lineage?.filter((runId) => !unborn.has(runId))
    const given = action === 'resume' && made.status !== 'succeeded' && isGiven(options, key)
    yield () => {
      const output = resumes ? load(run.values, made.output) : undefined
      const rethrown = made.name === cause || undefined
      const copy = { ...made, rethrown, lineage, output, error: load(run.values, made.error) }
      const settled = {
        status: 'succeeded',
        output: options.outputs?.[key],
        error: undefined,
        stopped: undefined,
        unknown: undefined,
      } as const
      return { body: step.key, made: given ? { ...copy, ...settled } : copy }
    }
  }
}

/** What was not undone, in steps that the retry will neither run again nor compensate. */
function leftBehind(run: RunState, options: RetryOptions): LeftByOther[] | undefined {
  const left = notUndone(run)
  if (left.length === 0) return undefined
  const takenUp = new Set<string>()
  for (const [{ step, state, lost }, action] of retryActions(run, options)) {
    const mayUndo = step.position.compensation && !lost && !state.undone && state.status !== 'skipped'
    if (action !== 'keep' || mayUndo) takenUp.add(step.key)
  }
  // The key of a child's step begins with that of its subworkflow.
  return left.filter(({ step_key }) =>
    step_key.split('/').every((_, end, parts) => !takenUp.has(parts.slice(0, end + 1).join('/'))),
  )
}

function winnerOf(run: RunState, { step, state, winner }: PastStep): CopiedStep['winner'] {
  if (winner) return { key: winner.key, nature: natureOf(winner.node) }
  return state.stopped ? keptFor(run, step.key)?.winner : undefined
}

function copyStep(
  { spec, values }: RunState,
  { step, state, child, lost }: PastStep,
  action: RetryAction,
  options: RetryOptions,
): CopiedStep {
  const {
    origin = lost ? undefined : spec.id,
    unknown,
    inDoubt,
    startedAt,
    status,
    event,
    halts,
    stopped,
    undone,
  } = state
  const { key, node } = step
  const named = { key, nature: natureOf(node), origin }
  if (action === 'given') return { ...named, outcome: { status: 'succeeded', output: options.outputs?.[key] } }
  const past = { ...named, child, unknown, inDoubt, discardsMade: state.made?.discarded }
  if (action === 'resume' || status === 'running')
    return { ...past, checkpoint: load(values, state.checkpoint), outputs: outputsUnder(options, key) }
  const outcome = { status, event, undone, output: load(values, state.output), error: load(values, state.error) }
  // Whether a single step's failure is passed over is for the retry's own version to say.
  const whole = {
    halts: (step.position.members.length > 0 && halts) || undefined,
    stopped: ((status === 'skipped' || step.position.members.length > 0) && stopped) || undefined,
  }
  return { ...past, startedAt, outcome: { ...outcome, ...whole } }
}

/** A race will be won again by its own rules, so only how far it got is kept. */
function copyKeptContainer(run: RunState, past: PastStep, options: RetryOptions): CopiedStep {
  const { status, progress } = past.state
  const container = copyContainer(run, past.step)
  const withOutcome =
    progress && (status === 'succeeded' || !past.settled) ? undefined : copyStep(run, past, 'keep', options)
  return { ...container, ...withOutcome, opened: progress?.opened ?? container.opened, winner: winnerOf(run, past) }
}

function copyContainer(run: RunState, step: Step): CopiedStep {
  const container = { key: step.key, nature: natureOf(step.node) }
  const state = stateOf(run, step)
  const inherited = keptFor(run, step.key)
  if (!state?.progress)
    return {
      ...container,
      startedAt: inherited?.startedAt,
      items: inherited?.items,
      opened: inherited?.opened,
      winner: inherited?.winner,
    }
  const items = step.node.kind === 'foreach' ? itemsOf(run, step as Step<ForeachNode>) : undefined
  return { ...container, startedAt: state.startedAt, items: Array.isArray(items) ? itemsFingerprint(items) : undefined }
}
