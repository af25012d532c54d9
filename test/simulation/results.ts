import type { JsonObject } from '../../src/common/json-types.ts'
import type { Tags } from '../../src/wire/runs.ts'
import type { Dice } from './dice.ts'
import type { Execution, Result } from './ledger.ts'

export const drawFailureRate = (dice: Dice): number => dice.pick([0, 0.1, 0.35])

/** Returns what it adds, in quarters of a dollar, which add up exactly. */
export function spend(dice: Dice, execution: Execution): number {
  const costUsd = dice.between(0, 4) / 4
  execution.costUsd += costUsd
  return costUsd
}

/** No two results are alike, so each can be traced to its execution. */
export function drawResult(dice: Dice, failureRate: number, tag: string | undefined): Result {
  const mark = dice.hex(4)
  if (dice.chance(failureRate)) {
    const wait = dice.maybe(0.3, () => ({ retry_after_ms: dice.duration(10_000) }))
    const error = { class: dice.pick(['retryable', 'retryable', 'fatal']), message: `failure ${mark}`, ...wait }
    return { type: 'fail', error }
  }
  const items = dice.list(0, 3, () => dice.between(0, 9))
  const bulk = dice.maybe(0.02, () => ({ bulk: mark.repeat(dice.between(200, 10_000)) }))
  const output = { tag: tag ?? null, n: dice.between(0, 9), items, mark, ...bulk }
  const state = (): { state: JsonObject; tags: Tags } => {
    const name = `member${dice.between(0, 5)}`
    return { state: { [name]: mark }, tags: { [name]: 'set' } }
  }
  return { type: 'complete', output, ...dice.maybe(0.3, state) }
}
