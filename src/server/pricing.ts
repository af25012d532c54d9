import type * as PriceTable from '@pydantic/genai-prices'
import { clip, isObject } from '../definition/json.ts'
import type { Usage } from '../protocol/steps.ts'
import type { Platform } from './platform.ts'

/** US dollars for a million tokens. Cached tokens cost as much as other input unless they have a price. */
interface OwnPrice {
  input: number
  output?: number
  cache_read?: number
  cache_write?: number
}

/** `input` includes both kinds of cached tokens. */
type Tokens = Required<OwnPrice>

const MAX_NAME_CHARS = 200
const PRICE_FIELDS = ['input', 'output', 'cache_read', 'cache_write']

/** Finer counts that some models price apart, as the table names them. */
const INPUT_UNITS = {
  audio: 'input_audio_tokens',
  image: 'input_image_tokens',
  video: 'input_video_tokens',
  cache_write_1h: 'cache_write_1h_tokens',
}
const OUTPUT_UNITS = {
  audio: 'output_audio_tokens',
  image: 'output_image_tokens',
  reasoning: 'output_reasoning_tokens',
}

/** Prices each entry at its own model's price. `unpriced` names the first model whose tokens could not be priced. */
export async function priceUsage(
  platform: Platform,
  usage: Usage | Usage[],
): Promise<{ costUsd: number; unpriced?: string }> {
  let total = 0
  let unpriced: string | undefined
  for (const entry of [usage].flat()) {
    const cost = entry.cost_usd ?? (await priceTokens(platform, entry))
    if (cost === undefined) unpriced ??= clip(entry.model || '(no model named)', MAX_NAME_CHARS)
    else total += cost
  }
  // Prices are decimal, so whatever lies past the twelfth place is binary noise.
  const costUsd = Number(total.toFixed(12))
  return unpriced === undefined ? { costUsd } : { costUsd, unpriced }
}

async function priceTokens(platform: Platform, usage: Usage): Promise<number | undefined> {
  const { model, provider } = usage
  const tokens = tokensOf(usage)
  // A total alone does not say how much of it was input.
  if (tokens.input + tokens.output === 0) return usage.total_tokens ? undefined : 0
  if (!model || model.length > MAX_NAME_CHARS) return undefined
  const prices = ownPrices(platform)
  const ownName = [`${provider}/${model}`, model].map((name) => name.toLowerCase()).find((name) => prices.has(name))
  if (ownName !== undefined) return atOwnPrice(tokens, prices.get(ownName))
  // The table is large, and most runs never need it. It is the bundled copy: nothing is fetched.
  const table = await import('@pydantic/genai-prices')
  return atTablePrice(table, { ...usage, model }, tokens, new Date(platform.now()))
}

function tokensOf({ input_tokens = 0, output_tokens = 0, input_details }: Usage): Tokens {
  const { cache_read = 0, cache_write = 0 } = input_details ?? {}
  const cached = cache_read + cache_write
  // Some APIs count cached tokens beside the input. That shows when they outnumber it.
  const input = cached > input_tokens ? input_tokens + cached : input_tokens
  return { input, output: output_tokens, cache_read, cache_write }
}

function atOwnPrice(tokens: Tokens, price: OwnPrice | undefined): number | undefined {
  if (!price || (tokens.output > 0 && price.output === undefined)) return undefined
  const { input, output = 0, cache_read = input, cache_write = input } = price
  const fresh = tokens.input - tokens.cache_read - tokens.cache_write
  const cached = tokens.cache_read * cache_read + tokens.cache_write * cache_write
  return (fresh * input + cached + tokens.output * output) / 1e6
}

function atTablePrice(
  { calcPrice, findProvider }: typeof PriceTable,
  usage: Usage & { model: string },
  tokens: Tokens,
  timestamp: Date,
): number | undefined {
  const known = (name = ''): string | undefined => findProvider({ providerId: clip(name, MAX_NAME_CHARS) })?.id
  // SDKs name providers like `openai.chat`, and gateways name models like `anthropic/claude-sonnet-4`.
  const provider = known(usage.provider) ?? known(usage.provider?.split('.', 1)[0])
  const [prefix, ...rest] = usage.model.split('/')
  const maker = provider === undefined && rest.length > 0 ? known(prefix) : undefined
  const price = (counts: PriceTable.Usage): number | undefined => {
    const options = { providerId: provider ?? maker, timestamp }
    const found = calcPrice(counts, maker ? rest.join('/') : usage.model, options)
    if (!found) return undefined
    // A model sold by the second or by the page has no price for tokens, which does not make them free.
    const units = Object.keys(found.model_price)
    return units.length > 0 && !units.some((unit) => unit.endsWith('_mtok')) ? undefined : found.total_price
  }
  const counts = {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    cache_read_tokens: tokens.cache_read,
    cache_write_tokens: tokens.cache_write,
  }
  try {
    return price({
      ...counts,
      ...inUnits(usage.input_details, INPUT_UNITS),
      ...inUnits(usage.output_details, OUTPUT_UNITS),
    })
  } catch {
    // The table refuses finer counts that contradict or overlap each other. The totals still stand.
    return price(counts)
  }
}

function inUnits(details: Record<string, number> | undefined, units: Record<string, string>): PriceTable.Usage {
  return Object.fromEntries(
    Object.entries(units).flatMap(([name, unit]) => (details?.[name] ? [[unit, details[name]]] : [])),
  )
}

/** By lower-case name. A malformed entry stays, with no price, so that its model is not charged at some other one. */
type OwnPrices = Map<string, OwnPrice | undefined>

function ownPrices(platform: Platform): OwnPrices {
  if (!platform.isolate.has(ownPrices)) platform.isolate.set(ownPrices, readOwnPrices(platform))
  return platform.isolate.get(ownPrices) as OwnPrices
}

/** A mistake here is logged and not thrown: it must not stop results from being recorded. */
function readOwnPrices(platform: Platform): OwnPrices {
  const complain = (mistake: string): undefined => {
    const example = '{"my-model":{"input":3,"output":15,"cache_read":0.3}}, in US dollars for a million tokens'
    platform.logFault(new Error(`STEPWARD_PRICES ${mistake}. Write it like ${example}.`))
  }
  const prices: OwnPrices = new Map()
  try {
    const parsed: unknown = JSON.parse(platform.variables.STEPWARD_PRICES || '{}')
    if (!isObject(parsed)) complain('is not an object')
    for (const [name, price] of Object.entries(isObject(parsed) ? parsed : {})) {
      prices.set(name.toLowerCase(), isOwnPrice(price) ? price : complain(`has a malformed price for ${name}`))
    }
  } catch {
    complain('is not JSON')
  }
  return prices
}

function isOwnPrice(price: unknown): price is OwnPrice {
  if (!isObject(price) || price.input === undefined) return false
  return Object.entries(price).every(
    ([field, amount]) => PRICE_FIELDS.includes(field) && Number.isFinite(amount) && Number(amount) >= 0,
  )
}
