/** The names that generated definitions and their clients agree on. */
import type { JsonObject } from '../../../src/common/json-types.ts'
import type { Dice } from '../dice.ts'

export const EVENT_NAMES = ['paid', 'declined'] as const
export const CANCEL_EVENT = 'withdrawn'
export const POOLS = ['heavy', 'light'] as const
export const PRIORITIES = [-100, -1, 0, 5, 100] as const
export const RATE = { key: 'api', max: 2, per_ms: 3_000 }
/** By concurrency key, its `max`. */
export const STEP_SLOTS = { db: 1, gpu: 2 }
/** The definition that starts no child, so that any other may start it. */
export const LEAF = 'leaf'

/** What every run's input holds. Only a top-level foreach reads `long`, so that a long array is not squared. */
export function drawInput(dice: Dice, own: { tag: string; key: string; at: number }, longest = 4): JsonObject {
  const digits = (most: number): number[] => dice.list(0, most, () => dice.between(0, 9))
  const settings = {
    ms: dice.duration(2_000),
    pool: dice.pick(POOLS),
    priority: 7,
    rate: RATE.max,
    slots: dice.between(1, 2),
    ...STEP_SLOTS,
    usd: dice.between(1, 8),
    child: LEAF,
  }
  return { ...own, n: dice.between(0, 9), items: digits(3), long: digits(longest), settings }
}

/** The same fields for a child, apart from `n`. */
export const CHILD_INPUT = {
  tag: '${input.tag}',
  key: '${input.key}',
  at: '${input.at}',
  items: '${input.items}',
  long: '${input.items}',
  settings: '${input.settings}',
}
