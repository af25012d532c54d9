/** One run's part of the answer to a dry run. */
import type { Step } from '../../definition/plan.ts'
import type { RetryList } from '../../wire/runs.ts'
import type { RunState } from '../context.ts'
import type { Undone } from '../state/types/steps.ts'
import type { PlannedMade, PlannedStep } from './actions.ts'
import { keptFor, natureOf } from './kept.ts'

/** The steps of one node on one list. `node` lets the caller ask whether the retry's version still has it. */
export interface ListedSteps {
  list: RetryList
  node: { key: string; nature: string }
  keys: string[]
  count: number
}

export class Listing {
  readonly #groups = new Map<string, ListedSteps>()
  readonly #room: Record<RetryList, number>

  /** `most` is how many keys of each list are named. The rest are only counted. */
  constructor(most: number) {
    this.#room = { keeps: most, repeats: most, undone: most, in_doubt: most }
  }

  groups(): ListedSteps[] {
    return [...this.#groups.values()]
  }

  addStep(run: RunState, { step, state, action, lost, waitsAgainFor }: PlannedStep): void {
    const { position } = step
    const isKept = (action === 'keep' || action === 'given') && !waitsAgainFor
    // A container has a result of its own only if it failed before any member began.
    if (position.members.length > 0 && (state.progress || keptFor(run, step.key)?.opened !== undefined || !state.error))
      return
    if ((state.unknown || state.inDoubt) && action !== 'given' && !lost) this.#add('in_doubt', step)
    if (keptFor(run, step.key)?.outcome?.undone) this.#add('undone', step)
    if (!isKept) this.#add('repeats', step)
    else if (action === 'given' || (!lost && state.status !== 'skipped')) this.#add('keeps', step)
  }

  addMade(body: Step, { key, made, action }: PlannedMade): void {
    if ((made.unknown || made.inDoubt) && action !== 'given') this.#add('in_doubt', body, key)
    this.#add(action === 'keep' || action === 'given' ? 'keeps' : 'repeats', body, key)
  }

  addUndone(step: Step, { by, error, unknown, inDoubt }: Undone, isSettled: boolean): void {
    if (isSettled || !(error || inDoubt)) this.#add('undone', step)
    else if (unknown) this.#add('in_doubt', step, by)
  }

  #add(list: RetryList, step: Step, key = step.key): void {
    const name = `${list} ${step.node.id}`
    const group = this.#groups.get(name) ?? {
      list,
      node: { key: step.key, nature: natureOf(step.node) },
      keys: [],
      count: 0,
    }
    this.#groups.set(name, group)
    group.count++
    if (this.#room[list]-- > 0) group.keys.push(key)
  }
}
