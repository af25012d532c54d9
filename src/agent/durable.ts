import { fingerprint } from '../common/hash.ts'
import { canonicalJson } from '../common/json.ts'
import type { ModelUsage, StepContext } from '../sdk/context.ts'
import type { Cancellation } from './cancellation.ts'
import { copyJson, isPlainObject } from './copies.ts'
import { AgentError, kindOf, type ModelErrorCode, quote } from './errors.ts'
import { NOTHING_SPENT, type Spending } from './models/budget.ts'

/** Where a run stands between two nodes. */
export interface Position {
  nodeId: string
  visit: number
  round: number
  state: object
  /** The node has run, and one of its routes ends the run. */
  finished?: true
}

export interface SavedAnswer {
  key: string
  text: string
  usage?: ModelUsage
  /** Set if the text is no whole answer. */
  error?: { code: ModelErrorCode; message: string }
  /** The attempt that could not use this answer. A crash resumes the same attempt; a retry asks again. */
  refusedInAttempt?: number
  /** The retry of a whole run keeps the checkpoint, and counts attempts from 0 again. */
  refusedInRun?: string
}

interface SavedRun {
  /** Absent in checkpoints that tell runs apart by their order alone. */
  id?: string
  position: Position
  spending: Spending
  /** What the models have answered in the node at `position`. */
  answers: SavedAnswer[]
}

/** A step has one checkpoint, which all the graph runs of its body share. */
interface Ledger {
  saved: Map<string, SavedRun>
  /** How often each graph run and tool call has begun, in this attempt. */
  begun: Map<string, number>
  underWay: string[]
}

const CHECKPOINT_FIELD = 'agent_graph_runs'
const ledgers = new WeakMap<StepContext, Ledger>()

function ledgerOf(step: StepContext): Ledger {
  let ledger = ledgers.get(step)
  if (!ledger) {
    const runs: unknown = isPlainObject(step.checkpoint) ? step.checkpoint[CHECKPOINT_FIELD] : undefined
    ledger = {
      saved: new Map(Object.entries((runs ?? {}) as Record<string, SavedRun>)),
      begun: new Map(),
      underWay: [],
    }
    ledgers.set(step, ledger)
  }
  return ledger
}

/** Names something by what it is, and by how many like it came before it in this attempt. */
function identify({ begun }: Ledger, description: unknown[]): string {
  const kind = fingerprint(JSON.stringify(description))
  const ordinal = begun.get(kind) ?? 0
  begun.set(kind, ordinal + 1)
  return `${kind}:${ordinal}`
}

/** The slot that holds this run, or else the first that no other run has taken. */
function keyOf({ saved }: Ledger, name: string, id: string): string {
  for (const [slot, run] of saved) if (run.id === id) return slot
  let ordinal = 0
  while (saved.get(`${name}${ordinal}`)?.id !== undefined) ordinal++
  return `${name}${ordinal}`
}

/** What the step's own code has saved, which the graph's saves keep. */
function ownFields({ checkpoint }: StepContext): object {
  const saved = checkpoint ?? {}
  if (isPlainObject(saved)) return saved
  const message = `The step's checkpoint is ${kindOf(saved)}, so a graph cannot add its progress. Save an object.`
  throw new AgentError('CHECKPOINT_MISMATCH', message)
}

/**
 * One graph run's progress, saved in its step's checkpoint after each node and after each model call.
 *
 * A save carries the usage reported so far, so an answer is never stored without its charge. The next attempt replays
 * stored answers and reports no usage for them, so none is charged twice.
 */
export class StepProgress {
  readonly #step: StepContext
  readonly #cancellation: Cancellation
  readonly #ledger: Ledger
  readonly #name: string
  readonly #id: string
  readonly #slot: string
  readonly #replayable = new Map<string, SavedAnswer[]>()
  #run: SavedRun

  constructor(
    step: StepContext,
    cancellation: Cancellation,
    names: { workflowId: string; resumeKey?: string },
    start: Position,
  ) {
    const ledger = ledgerOf(step)
    const name = JSON.stringify([names.workflowId, names.resumeKey])
    // Runs with one input are told apart by the order they begin in, which only runs that follow each other are sure to repeat.
    if (names.resumeKey === undefined ? ledger.underWay.length > 0 : ledger.underWay.includes(name)) {
      const message = `Another graph is running in this step. Give this run of ${quote(names.workflowId)} a resumeKey of its own.`
      throw new AgentError('OVERLAPPING_RUN', message)
    }
    // Refused now, before anything is paid for.
    ownFields(step)
    const position = copyPosition(start)
    this.#step = step
    this.#cancellation = cancellation
    this.#ledger = ledger
    this.#name = name
    // Without the input, an attempt that takes its items in another order would get the wrong item's result.
    this.#id = identify(ledger, [name, names.resumeKey ?? comparable(position.state)])
    this.#slot = keyOf(ledger, name, this.#id)
    const saved = ledger.saved.get(this.#slot) ?? { position, spending: NOTHING_SPENT, answers: [] }
    const answers = saved.answers.filter(
      ({ refusedInAttempt = step.attempt, refusedInRun = step.runId }) =>
        refusedInAttempt === step.attempt && refusedInRun === step.runId,
    )
    this.#run = { ...saved, id: this.#id, answers }
    for (const answer of answers)
      this.#replayable.set(answer.key, [...(this.#replayable.get(answer.key) ?? []), answer])
    ledger.saved.set(this.#slot, this.#run)
    ledger.underWay.push(name)
  }

  /** A copy, so that a node that changes its state in place cannot change what a save in mid-node stores. */
  get position(): Position {
    return copyPosition(this.#run.position)
  }

  get spending(): Spending {
    return this.#run.spending
  }

  keyOf(call: unknown): string {
    return fingerprint(JSON.stringify(call))
  }

  /** The same for the same call in every attempt, and for no other call. */
  toolKey(visit: number, toolId: string, input: unknown): string {
    return fingerprint(this.#step.idempotencyKey, identify(this.#ledger, [this.#id, visit, toolId, comparable(input)]))
  }

  /** An earlier attempt's answer to the same call. Each is handed out once. */
  takeAnswer(key: string): SavedAnswer | undefined {
    return this.#replayable.get(key)?.shift()
  }

  saveCall(spending: Spending, answer: SavedAnswer | undefined, accepted: boolean): Promise<void> {
    const { attempt, runId } = this.#step
    const added = answer ? [accepted ? answer : { ...answer, refusedInAttempt: attempt, refusedInRun: runId }] : []
    return this.#save({ ...this.#run, spending, answers: [...this.#run.answers, ...added] })
  }

  savePosition(position: Position): Promise<void> {
    return this.#save({ ...this.#run, position: copyPosition(position), answers: [] })
  }

  close(): void {
    this.#ledger.underWay.splice(this.#ledger.underWay.indexOf(this.#name), 1)
  }

  #save(run: SavedRun): Promise<void> {
    this.#run = run
    const runs = this.#ledger.saved.set(this.#slot, run)
    return this.#cancellation.race(() =>
      this.#step.saveCheckpoint({ ...ownFields(this.#step), [CHECKPOINT_FIELD]: Object.fromEntries(runs) }),
    )
  }
}

/** Text that is equal for equal data, whatever the order of its keys. What JSON cannot hold is all alike. */
function comparable(value: unknown): string {
  try {
    return canonicalJson(JSON.parse(JSON.stringify(value)))
  } catch {
    return ''
  }
}

function copyPosition(position: Position): Position {
  return { ...position, state: copyJson(position.state, 'state') }
}
