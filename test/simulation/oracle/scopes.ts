import type { Json, JsonObject } from '../../../src/common/json-types.ts'
import { readPath } from '../../../src/definition/path.ts'
import { isWithin, type Plan, type Position, parentOf, type Step, stepAt } from '../../../src/definition/plan.ts'
import { render } from '../../../src/definition/template.ts'
import type { ForeachNode, Scope } from '../../../src/definition/types.ts'
import type { Run } from '../../../src/wire/runs.ts'

/** What `steps.<id>` holds. */
export type Result = JsonObject & { status: string }

export const SKIPPED: Result = { status: 'skipped' }

/** When a template is read: before its step, after the steps inside it, or after the step itself. */
type Moment = 'before' | 'inside' | 'after'

/** What the templates of one run read. */
export class Scopes {
  /** By step key. */
  readonly results = new Map<string, Result>()
  /** The keys of stopped branches and items. They read as skipped, except to their own compensation. */
  readonly stopped = new Set<string>()
  readonly #plan: Plan
  readonly #run: Run
  readonly #items = new Map<string, Json | undefined>()

  constructor(plan: Plan, run: Run) {
    this.#plan = plan
    this.#run = run
  }

  at(step: Step, moment: Moment = 'before'): Scope {
    const { position, indices } = step
    if (position.isCompensation && position.parent) return this.at(stepAt(position.parent, indices), 'after')
    const { input = null, error = null, error_code = null, failed_step = null } = this.#run
    const steps: JsonObject = {}
    const items: JsonObject = {}
    const scope: JsonObject = { input, steps, items, run: { error, error_code, failed_step } }
    for (const other of this.#plan.positions()) {
      const result = this.#resultOf(other, step, moment)
      if (result) steps[other.node.id] = result
    }
    for (const [level, around] of position.iterations.entries()) {
      const index = indices[level] ?? 0
      if (around.node.kind === 'loop') scope.iter = { index }
      else {
        const item = (this.itemsOf(stepAt(around, indices)) as Json[])[index] ?? null
        Object.assign(scope, { item, index })
        items[around.node.id] = item
      }
    }
    return scope
  }

  /** Whatever a foreach's `over` names. */
  itemsOf(step: Step): Json | undefined {
    if (!this.#items.has(step.key)) this.#items.set(step.key, readPath(this.at(step), (step.node as ForeachNode).over))
    return this.#items.get(step.key)
  }

  inputOf(step: Step): Json {
    const scope = this.at(step)
    if ('input' in step.node && step.node.input !== undefined) return render(step.node.input, scope)
    return ('item' in scope ? scope.item : scope.input) ?? null
  }

  /** The generator writes only reads that are allowed, so this need not refuse the others. */
  #resultOf(other: Position, { position, indices }: Step, moment: Moment): Result | undefined {
    const rounds = indices.slice(0, other.iterations.length)
    if (other.isCompensation || rounds.length < other.iterations.length) return undefined
    const isOwn = isWithin(other, position) && (moment === 'after' || (moment === 'inside' && other !== position))
    if (isOwn || other.lastSerial < position.serial) return this.results.get(stepAt(other, rounds).key) ?? SKIPPED
    const round = rounds.pop()
    if (!round) return undefined
    const earlier = stepAt(other, [...rounds, round - 1])
    return this.#wasStopped(earlier) ? SKIPPED : this.results.get(earlier.key)
  }

  /** Whether it is, or is inside, a stopped branch of its own round. */
  #wasStopped(step: Step): boolean {
    const parent = parentOf(step)
    return parent?.indices.length === step.indices.length && (this.stopped.has(step.key) || this.#wasStopped(parent))
  }
}
