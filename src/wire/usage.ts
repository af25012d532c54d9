/** Reads a model call's usage as providers and their SDKs spell it. The SDK and the HTTP API both go through it. */

import { type FieldPath, refusalAt } from '../common/field-path.ts'
import { clip, describeValue } from '../common/json.ts'
import type { Usage } from './steps.ts'
import { USAGE_SPELLINGS as SPELLINGS, type Spellings } from './usage-spellings.ts'

const MAX_LABEL_CHARS = 512
const MAX_COST_USD = 1e9
const FIELDS_SHOWN = 8

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null
const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())

function withoutUndefined<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields
}

/** Looks values up by any of their spellings, and remembers which of the object's own fields it has understood. */
class Reader {
  readonly #source: Record<string, unknown>
  readonly #place: FieldPath
  readonly #understood = new Set<string>()

  constructor(source: Record<string, unknown>, place: FieldPath) {
    this.#source = source
    this.#place = place
  }

  /** The fields that hold a value and that no look-up has asked for. */
  unread(): [string, unknown][] {
    const isEmpty = (value: unknown): boolean =>
      isRecord(value) ? Object.values(value).every((member) => member == null) : value == null
    return Object.entries(this.#source).filter(([name, value]) => !this.#understood.has(name) && !isEmpty(value))
  }

  label(spellings: Spellings): string | undefined {
    const found = this.#find(spellings, (value) => typeof value === 'string' && value !== '')
    return found && clip(String(found.value), MAX_LABEL_CHARS)
  }

  count(spellings: Spellings, least = 0): number | undefined {
    const found = this.#find(spellings, (value) => !isRecord(value))
    return found && checkCount(found.value, found.place, least)
  }

  flag(spellings: Spellings): boolean | undefined {
    return this.#find(spellings, (value) => typeof value === 'boolean')?.value as boolean | undefined
  }

  dollars(spellings: Spellings, fits = (_value: unknown) => true): number | undefined {
    const found = this.#find(spellings, fits)
    if (!found) return undefined
    if (typeof found.value === 'number' && found.value >= 0 && found.value <= MAX_COST_USD) return found.value
    throw refusalAt(found.place, `must be a number from 0 to ${MAX_COST_USD}; got ${describeValue(found.value)}`)
  }

  /** The parts that `own` lists under any names, and those that have a spelling elsewhere. */
  parts(own: Spellings, known: Record<string, Spellings>): Record<string, number> {
    const { value = {}, place = [] } = this.#find(own, isRecord) ?? {}
    const listed = Object.entries(value as object).filter(([, count]) => count != null)
    return Object.fromEntries([
      ...listed.map(([part, count]) => [snakeCase(part), checkCount(count, [...place, part], 0)]),
      ...Object.entries(known)
        .map(([part, spellings]) => [part, this.count(spellings)])
        .filter(([, count]) => count),
    ])
  }

  record(spellings: Spellings): Reader | undefined {
    const found = this.#find(spellings, isRecord)
    return found && readerOf(found.value, found.place)
  }

  #find(spellings: Spellings, fits: (value: unknown) => boolean): { value: unknown; place: FieldPath } | undefined {
    for (const spelling of spellings) {
      const path: FieldPath[number][] = []
      let value: unknown = this.#source
      for (const names of namesOf(spelling)) {
        const key = isRecord(value) ? keyOf(value, names) : undefined
        value = key === undefined ? undefined : Reflect.get(value as object, key)
        if (key === undefined) break
        path.push(key)
      }
      if (value == null || !fits(value)) continue
      this.#understood.add(String(path[0]))
      return { value, place: [...this.#place, ...path] }
    }
    return undefined
  }
}

const namesBySpelling = new Map<string, string[][]>()

/** For each part of the path, its name in both cases. Kept, since every call is tried against a hundred spellings. */
function namesOf(spelling: string): string[][] {
  const names = namesBySpelling.get(spelling) ?? spelling.split('.').map((name) => [name, camelCase(name)])
  namesBySpelling.set(spelling, names)
  return names
}

/** Gemini and Bedrock give their parts as lists, in which an entry is named by its `modality` or its `ttl`. */
function keyOf(container: object, names: string[]): string | number | undefined {
  if (Array.isArray(container)) return container.findIndex((entry) => names.includes(entry?.modality ?? entry?.ttl))
  return names.find((name) => name in container)
}

function checkCount(value: unknown, place: FieldPath, least: number): number {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= least) return value
  throw refusalAt(place, `must be a whole number of at least ${least}; got ${describeValue(value)}`)
}

function readerOf(value: unknown, place: FieldPath): Reader {
  if (!isRecord(value) || Array.isArray(value)) throw refusalAt(place, `must be an object; got ${describeValue(value)}`)
  if (typeof value.then === 'function') throw refusalAt(place, 'is a Promise; await it first')
  if (Symbol.iterator in value) throw refusalAt(place, 'must be an object; got a collection')
  return new Reader(value, place)
}

function sum(...counts: (number | undefined)[]): number | undefined {
  return counts.reduce((total, count) => (count === undefined ? total : (total ?? 0) + count), undefined)
}

function readCounts(reader: Reader): Usage {
  const inputParts = reader.parts(['input_details'], SPELLINGS.inputParts)
  const outputParts = reader.parts(['output_details'], SPELLINGS.outputParts)
  const total = reader.count(SPELLINGS.total)
  const cacheBeside = sum(reader.count(SPELLINGS.cacheReadBeside), reader.count(SPELLINGS.cacheWriteBeside))
  // Gateways give Anthropic's cache counts together with a `prompt_tokens` that already includes them.
  const prompt = reader.count(SPELLINGS.prompt) ?? sum(reader.count(SPELLINGS.input), cacheBeside)
  const input = sum(prompt, reader.count(SPELLINGS.inputBeside))
  const answer = sum(reader.count(SPELLINGS.output), reader.count(SPELLINGS.outputBeside))
  const rest = (total ?? 0) - (sum(input, answer) ?? 0)
  const cached = sum(inputParts.cache_read, inputParts.cache_write)
  // What only the total shows is the count that is missing, or cached tokens or reasoning that were counted apart.
  const restIsInput = input === undefined || rest === cached
  const hasRest = rest > 0 && sum(input, answer) !== undefined
  return withoutUndefined({
    input_tokens: hasRest && restIsInput ? sum(input, rest) : input,
    output_tokens: hasRest && !restIsInput ? sum(answer, rest) : answer,
    total_tokens: total,
    input_details: Object.keys(inputParts).length > 0 ? inputParts : undefined,
    output_details: Object.keys(outputParts).length > 0 ? outputParts : undefined,
  })
}

/** OpenRouter's. A `cost` among other spellings is in no known unit. With your own key it is only OpenRouter's fee. */
function readGatewayCost(reader: Reader): number | undefined {
  const hasOwnKey = reader.flag(['is_byok'])
  if (hasOwnKey === undefined && reader.count(['prompt_tokens']) === undefined) return undefined
  const cost = reader.dollars(['cost'], (value) => typeof value === 'number')
  if (!hasOwnKey) return cost
  const upstream = reader.dollars(['cost_details.upstream_inference_cost'])
  return upstream === undefined ? undefined : sum(cost, upstream)
}

/** Unknown fields are harmless beside a price or both counts. Otherwise they may be what the call cost. */
function refuseUnread(reader: Reader, usage: Usage, place: FieldPath): void {
  if (usage.cost_usd !== undefined || (usage.input_tokens !== undefined && usage.output_tokens !== undefined)) return
  const isTokens = ([name, value]: [string, unknown]): boolean => /token/i.test(name) && Number(value) > 0
  const unread = hasCounts(usage) ? reader.unread().filter(isTokens) : reader.unread()
  if (unread.length === 0) return
  const names = unread.slice(0, FIELDS_SHOWN).map(([name]) => describeValue(name))
  const advice = "give input_tokens and output_tokens, a provider's own usage object, or cost_usd"
  throw refusalAt(place, `has no recognised count in ${names.join(', ')}; ${advice}`)
}

export function hasCounts(usage: Usage): boolean {
  return sum(usage.input_tokens, usage.output_tokens, usage.total_tokens, usage.cost_usd) !== undefined
}

/**
 * One call's usage, or the whole response that holds it, as the engine spells it. Throws a `Refusal` that names the
 * field for anything that would otherwise pass as free.
 */
export function readUsage(value: unknown, place: FieldPath): Usage {
  if (value == null) return { calls: 1 }
  const outer = readerOf(value, place)
  const inner = outer.record(SPELLINGS.holder)
  const reader = inner ?? outer
  const usage: Usage = withoutUndefined({
    model: outer.label(SPELLINGS.model) ?? inner?.label(SPELLINGS.model),
    request_model: outer.label(SPELLINGS.requestModel),
    provider: outer.label(SPELLINGS.provider) ?? inner?.label(SPELLINGS.provider),
    ...readCounts(reader),
    cost_usd: outer.dollars(['cost_usd']) ?? inner?.dollars(['cost_usd']) ?? readGatewayCost(reader),
    calls: outer.count(['calls'], 1),
  })
  // The AI SDK's copy of the provider's own object adds nothing.
  reader.record(['raw'])
  // A response whose usage is null is a call with no counts, whatever else it holds.
  if (inner || !Object.hasOwn(value, 'usage')) refuseUnread(reader, usage, place)
  // With no model either, only `calls` says that there was a call.
  const isBare = !hasCounts(usage) && usage.model === undefined && Object.keys(value).length > 0
  return isBare ? { calls: 1, ...usage } : usage
}

export function readUsages(value: unknown, place: FieldPath): Usage | Usage[] {
  return Array.isArray(value) ? value.map((call, index) => readUsage(call, [...place, index])) : readUsage(value, place)
}

/** The size of the prompt, which picks the price tier. Cached tokens that outnumber the input were counted beside it. */
export function promptTokens({ input_tokens = 0, input_details }: Usage): number {
  const cached = (input_details?.cache_read ?? 0) + (input_details?.cache_write ?? 0)
  return cached > input_tokens ? input_tokens + cached : input_tokens
}
