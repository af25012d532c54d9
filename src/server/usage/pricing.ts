import type * as PriceTable from '@pydantic/genai-prices'
import { clip, isObject } from '../../common/json.ts'
import type { Usage } from '../../wire/steps.ts'
import { hasCounts, promptTokens } from '../../wire/usage.ts'
import type { Platform } from '../platform/ports.ts'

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

/** Names that only one provider uses, and that the table does not find without it. */
const NAMES_BY_PROVIDER = {
  aws: /^(?:[a-z-]+\.)?(?:ai21|amazon|anthropic|cohere|deepseek|google|meta|mistral|nvidia|openai|qwen|writer)\./,
  openai: /^text-embedding-(?:3|ada)-/,
}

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

/** Prices each call by itself. `unpriced` names the first model that has no price, or whose call has no counts. */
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
  const tokens = tokensOf(usage)
  if (tokens.input === 0) {
    // Output needs a prompt, and a call that nobody counted was not free.
    const isUncounted =
      tokens.output > 0 ? usage.input_tokens === undefined : !hasCounts(usage) && Boolean(usage.model || usage.calls)
    if (isUncounted) return undefined
    if (tokens.output === 0) return 0
  }
  const models = [usage.model, usage.request_model].flatMap((name) =>
    name && name.length <= MAX_NAME_CHARS ? name : [],
  )
  if (models.length === 0) return undefined
  const prices = ownPrices(platform)
  const ownName = models
    .flatMap((model) => [...providerNames(usage).map((provider) => `${provider}/${model}`), model])
    .map((name) => name.toLowerCase())
    .find((name) => prices.has(name))
  if (ownName !== undefined) {
    const price = prices.get(ownName)
    return isOnlyTotal(usage) && price?.output ? undefined : atOwnPrice(tokens, price)
  }
  // The table is large, and most runs never need it. It is the bundled copy: nothing is fetched.
  const table = await import('@pydantic/genai-prices')
  for (const listing of listingsOf(table, usage, models)) {
    const cost = atTablePrice(table, listing, usage, new Date(platform.now()))
    if (cost !== undefined) return cost
  }
  return undefined
}

/** A total does not say how much of it was input. That matters unless output is free, as an embedding's is. */
function isOnlyTotal(usage: Usage): boolean {
  return Boolean(usage.total_tokens) && promptTokens(usage) === 0 && !usage.output_tokens
}

function tokensOf(usage: Usage): Tokens {
  const { cache_read = 0, cache_write = 0 } = usage.input_details ?? {}
  const input = isOnlyTotal(usage) ? (usage.total_tokens ?? 0) : promptTokens(usage)
  return { input, output: usage.output_tokens ?? 0, cache_read, cache_write }
}

/** SDKs name providers like `openai.chat`. */
function providerNames({ provider }: Usage): string[] {
  return provider ? [provider, ...provider.split('.', 1)] : []
}

/** One place in the table to look for a model. */
interface Listing {
  model: string
  providerId?: string
}

/** The provider's own price comes first. Failing that, the model is priced as its maker sells it. */
function* listingsOf({ findProvider }: typeof PriceTable, usage: Usage, models: string[]): Generator<Listing> {
  const known = (name: string): string | undefined => findProvider({ providerId: clip(name, MAX_NAME_CHARS) })?.id
  for (const providerId of new Set(providerNames(usage).map(known))) {
    if (providerId) for (const model of models) yield { model, providerId }
  }
  for (const model of models) {
    // Gateways name models like `anthropic/claude-sonnet-4`, and Gemini like `models/gemini-2.5-pro`.
    const [prefix = '', ...rest] = model.split('/')
    if (rest.length > 0) yield { model: rest.join('/'), providerId: known(prefix) }
    yield { model }
    for (const [providerId, name] of Object.entries(NAMES_BY_PROVIDER))
      if (name.test(model)) yield { model, providerId }
  }
}

function atOwnPrice(tokens: Tokens, price: OwnPrice | undefined): number | undefined {
  if (!price || (tokens.output > 0 && price.output === undefined)) return undefined
  const { input, output = 0, cache_read = input, cache_write = input } = price
  const fresh = tokens.input - tokens.cache_read - tokens.cache_write
  const cached = tokens.cache_read * cache_read + tokens.cache_write * cache_write
  return (fresh * input + cached + tokens.output * output) / 1e6
}

function atTablePrice(
  { calcPrice }: typeof PriceTable,
  { model, providerId }: Listing,
  usage: Usage,
  timestamp: Date,
): number | undefined {
  const { calls = 1 } = usage
  const tokens = tokensOf(usage)
  const price = (counts: PriceTable.Usage): number | undefined => {
    // The size of one call picks the price tier, so an entry that sums several is priced as that many average ones.
    const average = Object.fromEntries(Object.entries(counts).map(([unit, count = 0]) => [unit, count / calls]))
    const found = calcPrice(average, model, { providerId, timestamp })
    if (!found || (isOnlyTotal(usage) && found.model_price.output_mtok)) return undefined
    // A model sold by the second or by the page has no price for tokens, which does not make them free.
    const units = Object.keys(found.model_price)
    return units.length > 0 && !units.some((unit) => unit.endsWith('_mtok')) ? undefined : found.total_price * calls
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
