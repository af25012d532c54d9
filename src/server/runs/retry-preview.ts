/** The answer to a dry run, put together from the reviews that also judge the real retry. */
import { hasMatch } from '../../engine/index.ts'
import type { RetryList, RetryPreview } from '../../wire/runs.ts'
import { planOf } from '../definitions/plans.ts'
import type { Reviewed } from './retry-reviews.ts'

export class Preview {
  readonly answer: RetryPreview = { keeps: [], repeats: [], undone: [], in_doubt: [] }
  /** How many keys each list names. */
  readonly room: number

  constructor(room: number) {
    this.room = room
  }

  add({ prefix, review, target }: Reviewed): void {
    const plan = target && planOf(target.body)
    // They are taken out of the review, so that a large tree's are never all in memory.
    for (const { list, node, keys, count } of review.listing?.splice(0) ?? []) {
      const hasPlace = !plan || plan.findStep(node.key) !== undefined
      if (!hasPlace && (list === 'keeps' || list === 'repeats')) continue
      const isLost = list === 'keeps' && !(plan && hasMatch(plan, node))
      this.#push(isLost ? 'repeats' : list, prefix, keys, count)
    }
  }

  #push(list: RetryList, prefix: string, keys: string[], count: number): void {
    const { answer } = this
    const named = keys.slice(0, this.room - answer[list].length)
    for (const key of named) answer[list].push(prefix + key)
    if (count > named.length)
      answer.omitted = { ...answer.omitted, [list]: (answer.omitted?.[list] ?? 0) + count - named.length }
  }
}
