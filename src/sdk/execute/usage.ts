import { Refusal } from '../../common/errors.ts'
import { isObject } from '../../common/json.ts'
import type { Usage } from '../../wire/steps.ts'
import { hasCounts, promptTokens, readUsages } from '../../wire/usage.ts'
import { StepFailure } from '../errors.ts'

const COUNTS = ['input_tokens', 'output_tokens', 'total_tokens', 'cost_usd'] as const
const DETAILS = ['input_details', 'output_details'] as const

/** Every report repeats the whole list, so past this many calls those that are alike share an entry. */
const MAX_LISTED_CALLS = 50

/** A prompt longer than one of these pays more with some model. A test holds the list to the engine's price table. */
export const PRICE_TIER_STARTS = [32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 1_000_000]

/** The calls in what a body hands over. A result of the AI SDK holds one for each of its `steps`. */
export function callsOf(usage: unknown): Usage[] {
  const steps = isObject(usage) ? usage.steps : undefined
  const hasSteps = Array.isArray(steps) && steps.length > 0 && steps.every((step) => isObject(step) && 'usage' in step)
  try {
    const calls = [readUsages(hasSteps ? steps : usage, ['usage'])].flat()
    // On the wire `{}` is no usage at all. From a body it is a call that nobody counted.
    return calls.map((call) => (hasCounts(call) || call.model ? call : { calls: 1, ...call }))
  } catch (error) {
    // Another attempt would pay for the call again, and again fail to count it.
    throw error instanceof Refusal ? new StepFailure(error.message, { class: 'invalid_input' }) : error
  }
}

/** The same for two entries only if their sum, priced as that many average calls, costs what they cost apart. */
function likeness(usage: Usage): string {
  const { model, request_model, provider, calls = 1, cost_usd, input_tokens = 0, output_tokens = 0 } = usage
  if (cost_usd !== undefined) return JSON.stringify([model, provider])
  const prompt = promptTokens(usage)
  const size = [
    Math.ceil(Math.log2(prompt / calls + 1)),
    PRICE_TIER_STARTS.findIndex((start) => prompt / calls <= start),
  ]
  const shape = [COUNTS.map((field) => usage[field] === undefined), prompt > input_tokens, prompt + output_tokens > 0]
  return JSON.stringify([model, request_model, provider, size, shape])
}

function merged(total: Usage, usage: Usage): Usage {
  const sum = { ...total, calls: (total.calls ?? 1) + (usage.calls ?? 1) }
  for (const field of COUNTS) {
    const amount = usage[field]
    if (amount !== undefined) sum[field] = (sum[field] ?? 0) + amount
  }
  for (const field of DETAILS) {
    for (const [part, count] of Object.entries(usage[field] ?? {})) {
      sum[field] = { ...sum[field], [part]: (sum[field]?.[part] ?? 0) + count }
    }
  }
  return sum
}

/** Model calls, each to be priced by itself, in a list whose length does not grow with their number. */
export class CallList {
  readonly #listed: Usage[] = []
  readonly #merged = new Map<string, Usage>()

  add(calls: Usage[]): this {
    for (const call of calls) {
      if (this.#listed.length < MAX_LISTED_CALLS) this.#listed.push(call)
      else {
        const key = likeness(call)
        const total = this.#merged.get(key)
        this.#merged.set(key, total ? merged(total, call) : call)
      }
    }
    return this
  }

  list(): Usage[] {
    return [...this.#listed, ...this.#merged.values()]
  }
}

/** As the wire has it: nothing, one entry, or a list. */
export function usageField(calls: Usage[]): Usage | Usage[] | undefined {
  return calls.length > 1 ? calls : calls[0]
}
