import { fingerprint } from '../common/hash.ts'
import type { AttemptContext } from '../sdk/context.ts'
import type { Cancellation } from './cancellation.ts'
import { comparable, copyJson } from './copies.ts'
import { AgentError, quote } from './errors.ts'
import { Ledger } from './ledger.ts'
import { NOTHING_SPENT, type Spending } from './models/budget.ts'
import type { StreamedText } from './models/text-stream.ts'
import type { Position, SavedAnswer, SavedRun } from './saved-run.ts'
import { SavedCalls, type SavedResult } from './tools/saved-calls.ts'

/**
 * One graph run's progress, saved in its step's checkpoint after each node and after each model or tool call.
 *
 * A save carries the usage reported so far, so an answer is never stored without its charge. The next attempt replays
 * stored answers and reports no usage for them, so none is charged twice.
 */
export class StepProgress {
  readonly toolCalls: SavedCalls
  readonly #step: AttemptContext
  readonly #cancellation: Cancellation
  readonly #ledger: Ledger
  readonly #name: string
  readonly #slot: string
  readonly #replayable = new Map<string, SavedAnswer[]>()
  #run: SavedRun

  constructor(
    step: AttemptContext,
    cancellation: Cancellation,
    names: { workflowId: string; resumeKey?: string },
    start: Position,
  ) {
    const ledger = Ledger.of(step)
    const name = JSON.stringify([names.workflowId, names.resumeKey])
    // Runs with one input are told apart by the order they begin in, which only runs that follow each other are sure to repeat.
    if (names.resumeKey === undefined ? ledger.underWay.length > 0 : ledger.underWay.includes(name)) {
      const message = `Another graph is running in this step. Give this run of ${quote(names.workflowId)} a resumeKey of its own.`
      throw new AgentError('OVERLAPPING_RUN', message)
    }
    // Refused now, before anything is paid for.
    ledger.ownFields()
    const position = copyPosition(start)
    this.#step = step
    this.#cancellation = cancellation
    this.#ledger = ledger
    this.#name = name
    // Without the input, an attempt that takes its items in another order would get the wrong item's result.
    const id = ledger.identify([name, names.resumeKey ?? comparable(position.state)])
    this.#slot = ledger.slotOf(name, id)
    const saved: SavedRun = ledger.saved.get(this.#slot) ?? { position, spending: NOTHING_SPENT, answers: [] }
    const answers = saved.answers.filter(
      ({ refusedInAttempt = step.attempt, refusedInRun = step.runId }) =>
        refusedInAttempt === step.attempt && refusedInRun === step.runId,
    )
    const results = [...(saved.results ?? [])]
    this.#run = { ...saved, id, answers, results }
    this.toolCalls = new SavedCalls(step, id, results)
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

  get streamed(): StreamedText[] {
    return this.#run.streamed ?? []
  }

  keyOf(call: unknown): string {
    return fingerprint(JSON.stringify(call))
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

  saveResult(result: SavedResult): Promise<void> {
    const { results = [] } = this.#run
    results.push(result)
    return this.#save({ ...this.#run, results })
  }

  savePosition(position: Position, written: StreamedText[] = []): Promise<void> {
    const streamed = written.length > 0 ? [...this.streamed, ...written] : this.#run.streamed
    return this.#save({ ...this.#run, position: copyPosition(position), answers: [], results: undefined, streamed })
  }

  close(): void {
    this.#ledger.underWay.splice(this.#ledger.underWay.indexOf(this.#name), 1)
  }

  #save(run: SavedRun): Promise<void> {
    this.#run = run
    this.#ledger.saved.set(this.#slot, run)
    return this.#cancellation.race(() => this.#ledger.save())
  }
}

function copyPosition(position: Position): Position {
  return { ...position, state: copyJson(position.state, 'state') }
}
