import type { Usage } from '../../wire/steps.ts'
import type { SetUsageOptions } from '../context.ts'

const COUNTS = ['input_tokens', 'output_tokens', 'cost_usd'] as const

const sumOf = (calls: Usage[], field: (typeof COUNTS)[number]): number =>
  calls.reduce((sum, call) => sum + (call[field] ?? 0), 0)

/** What `setUsage` was last given. People also call it once for each model call, and those must not replace each other. */
export class RunningCount {
  calls: Usage[] = []
  #hasGrown = false
  /** Once it has begun anew, it is no total over several calls. */
  #isPerCall = false

  /** Returns the calls that have ended: the earlier ones, if `next` cannot be a later count of them. */
  set(next: Usage[], options?: SetUsageOptions): Usage[] {
    const last = this.calls
    this.calls = next
    if (options?.replace || COUNTS.every((field) => sumOf(last, field) === 0)) return []
    const growth = (field: (typeof COUNTS)[number]): number => sumOf(next, field) - sumOf(last, field)
    const models = new Set(next.map(({ model }) => model))
    const grew = COUNTS.some((field) => growth(field) > 0)
    // A stream repeats its count before its first output, and after its last.
    const mayRepeat = this.#hasGrown || sumOf(last, 'output_tokens') + sumOf(last, 'cost_usd') === 0
    const continues =
      last.every(({ model }) => model === undefined || models.has(model)) &&
      COUNTS.every((field) => growth(field) >= 0) &&
      !(this.#isPerCall && growth('input_tokens') > 0) &&
      (grew || mayRepeat)
    this.#hasGrown = continues && (grew || this.#hasGrown)
    this.#isPerCall ||= !continues
    return continues ? [] : last
  }
}
