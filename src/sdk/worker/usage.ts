import type { Usage } from '../../protocol/steps.ts'
import { toWire } from '../casing.ts'
import type { ModelUsage } from '../context.ts'
import { checkWholeNumber } from '../errors.ts'

const COUNTS = ['input_tokens', 'output_tokens', 'total_tokens', 'cost_usd'] as const
const DETAILS = ['input_details', 'output_details'] as const

function tokenCounts(counts: Record<string, number | undefined>): Record<string, number> {
  const known = Object.entries(counts).flatMap(([name, count]) =>
    count === undefined || count === null ? [] : [[name, checkWholeNumber(`usage: ${name}`, count, 0)]],
  )
  return toWire(Object.fromEntries(known)) as Record<string, number>
}

/** Throws on a count that is no count: left out, it would pass as free under a cost ceiling. */
export function wireUsage(usage: ModelUsage): Usage {
  const { model, provider, inputTokens, outputTokens, totalTokens, inputDetails, outputDetails, costUsd } = usage
  if (costUsd !== undefined && !(Number.isFinite(costUsd) && costUsd >= 0)) {
    throw new RangeError(`usage: costUsd must be a number of at least 0; got ${costUsd}`)
  }
  return {
    model,
    provider,
    ...tokenCounts({ inputTokens, outputTokens, totalTokens }),
    input_details: inputDetails && tokenCounts(inputDetails),
    output_details: outputDetails && tokenCounts(outputDetails),
    cost_usd: costUsd,
  }
}

/** Usage summed for each model. What the worker has priced itself stays apart from what the engine must price. */
export class UsageTotals {
  readonly #totals = new Map<string, Usage>()

  add(usage: Usage): this {
    const { model, provider } = usage
    const key = JSON.stringify([model, provider, usage.cost_usd === undefined])
    const total = this.#totals.get(key) ?? { model, provider }
    this.#totals.set(key, total)
    for (const field of COUNTS) {
      const amount = usage[field]
      if (amount !== undefined) total[field] = (total[field] ?? 0) + amount
    }
    for (const field of DETAILS) {
      for (const [part, count] of Object.entries(usage[field] ?? {})) {
        total[field] = { ...total[field], [part]: (total[field]?.[part] ?? 0) + count }
      }
    }
    return this
  }

  list(): Usage[] {
    return [...this.#totals.values()]
  }
}
