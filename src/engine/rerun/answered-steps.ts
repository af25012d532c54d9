import { type Plan, type Position, type Step, stepAt } from '../../definition/plan.ts'
import { containersAround } from '../ending/undo-list.ts'

const sinceOf = ({ node }: Position): string | undefined => ('accept_since' in node ? node.accept_since : undefined)

/** The steps that waits name in `accept_since`. When one runs again, even in part, the event that answered it is out of date. */
export class AnsweredSteps {
  readonly #plan: Plan
  readonly #ids: Set<string>
  readonly #repeated = new Set<string>()

  constructor(plan: Plan) {
    this.#plan = plan
    this.#ids = new Set(plan.positions().flatMap((position) => sinceOf(position) ?? []))
  }

  get areAny(): boolean {
    return this.#ids.size > 0
  }

  noteRepeat(step: Step): void {
    if (this.areAny) for (const one of [step, ...containersAround(step)]) this.noteNewResult(one)
  }

  noteNewResult({ key, node }: Step): void {
    if (this.#ids.has(node.id)) this.#repeated.add(key)
  }

  /** The key of the step that this wait answered, if that runs again. */
  repeatedFor({ position, indices }: Pick<Step, 'position' | 'indices'>): string | undefined {
    const since = sinceOf(position)
    const key = since && stepAt(this.#plan.position(since), indices).key
    return key && this.#repeated.has(key) ? key : undefined
  }

  /** Whether the step is, or holds, a wait that is to wait again. */
  waitsAgainIn({ position, indices }: Pick<Step, 'position' | 'indices'>): boolean {
    if (this.repeatedFor({ position, indices }) !== undefined) return true
    return position.members.some((member) => this.waitsAgainIn({ position: member, indices }))
  }
}
