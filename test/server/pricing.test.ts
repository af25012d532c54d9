import { waitForUpdate } from '@pydantic/genai-prices'
import { expect, test, vi } from 'vitest'
import { PRICE_TIER_STARTS } from '../../src/sdk/execute/usage.ts'
import { priceUsage } from '../../src/server/usage/pricing.ts'

function deployment(prices?) {
  const variables = { STEPWARD_PRICES: typeof prices === 'object' ? JSON.stringify(prices) : prices }
  return { now: () => Date.parse('2026-12-01T12:00:00Z'), variables, isolate: new Map(), logFault: vi.fn() }
}

const sonnet = { model: 'claude-sonnet-4', provider: 'anthropic', input_tokens: 812, output_tokens: 37 }
const mini = { model: 'gpt-4o-mini', provider: 'openai', input_tokens: 1_000, output_tokens: 1_000 }
const long = { model: 'claude-sonnet-4-5', provider: 'anthropic', input_tokens: 300_000, output_tokens: 10_000 }
const homemade = { model: 'homemade', input_tokens: 1_000, output_tokens: 100 }

test.each([
  ['one model', sonnet, 0.002991],
  ['two models, each at its own price', [sonnet, mini], 0.003741],
  ['no provider', { ...sonnet, provider: undefined }, 0.002991],
  ["an SDK's name for the provider", { ...sonnet, provider: 'anthropic.messages' }, 0.002991],
  ["a gateway's name for the model", { ...sonnet, provider: 'gateway', model: 'anthropic/claude-sonnet-4' }, 0.002991],
  ['a provider that does not list the model', { ...sonnet, provider: 'openai.chat' }, 0.002991],
  ['such a provider, and a name with a prefix', { ...sonnet, provider: 'groq', model: 'x/claude-sonnet-4' }, 0.002991],
  ["the response's id, when the name asked for has no price", { ...sonnet, request_model: 'prod-eu' }, 0.002991],
  [
    "the name asked for, when the response's has none",
    { ...sonnet, model: 'x', request_model: sonnet.model },
    0.002991,
  ],
  ['ten small calls in one entry', { ...long, calls: 10 }, 1.05],
  ['seven, whose average is no whole number', { ...long, calls: 7 }, 1.05],
  ['one long call', long, 2.025],
  [
    "Bedrock's id alone",
    { ...sonnet, provider: undefined, model: 'us.anthropic.claude-sonnet-4-20250514-v1:0' },
    0.002991,
  ],
  ["an embedding's total", { model: 'text-embedding-3-small', total_tokens: 1_000 }, 0.00002],
  ['an empty object', {}, 0],
  ['cache reads', { ...sonnet, input_details: { cache_read: 800 } }, 0.000831],
  ['cache writes', { ...sonnet, input_details: { cache_write: 800 } }, 0.003591],
  [
    'cached tokens counted beside the input',
    { ...sonnet, input_tokens: 12, input_details: { cache_read: 800 } },
    0.000831,
  ],
  ['details that contradict the totals', { ...sonnet, input_details: { cache_write_1h: 5_000 } }, 0.002991],
  ['reasoning, which is part of the output', { ...mini, output_details: { reasoning: 900 } }, 0.00075],
  ['a cost that the worker knows', { ...sonnet, cost_usd: 0.5 }, 0.5],
  ['a known cost of nothing', { ...homemade, cost_usd: 0 }, 0],
  ['no tokens', { model: 'homemade', input_tokens: 0 }, 0],
  ['an empty list', [], 0],
])('prices %s', async (_, usage, costUsd) => {
  expect(await priceUsage(deployment(), usage)).toEqual({ costUsd })
})

test.each([
  ['an unknown model', homemade, 'homemade'],
  ['no model', { input_tokens: 5 }, '(no model named)'],
  ['a total with no split', { model: 'gpt-4o-mini', total_tokens: 50 }, 'gpt-4o-mini'],
  ['a call with no counts', { model: 'gpt-4o-mini' }, 'gpt-4o-mini'],
  ['a call with no counts and no model', { calls: 1 }, '(no model named)'],
  ['a model named like a built-in', { ...homemade, model: 'constructor' }, 'constructor'],
])('names %s as unpriced, and still charges for the rest', async (_, usage, unpriced) => {
  expect(await priceUsage(deployment(), [usage, sonnet])).toEqual({ costUsd: 0.002991, unpriced })
})

test.each([
  ['adds a model', { Homemade: { input: 1, output: 10 } }, homemade, 0.002],
  ['prices the name asked for', { eu: { input: 0, output: 0 } }, { ...sonnet, request_model: 'eu' }, 0],
  ['overrides the table', { 'claude-sonnet-4': { input: 0, output: 0 } }, sonnet, 0],
  [
    "prefers a provider's own entry",
    { homemade: { input: 9, output: 9 }, 'lab/homemade': { input: 1, output: 10 } },
    { ...homemade, provider: 'lab' },
    0.002,
  ],
  [
    'prices cached tokens',
    { homemade: { input: 1, output: 10, cache_read: 0.1 } },
    { ...homemade, input_details: { cache_read: 500, cache_write: 100 } },
    0.00155,
  ],
])('STEPWARD_PRICES %s', async (_, prices, usage, costUsd) => {
  expect(await priceUsage(deployment(prices), usage)).toEqual({ costUsd })
})

test.each(['{', '[]', '{"homemade":{"input":-1,"output":1}}', '{"homemade":{"input":1,"ouput":1}}'])(
  'logs STEPWARD_PRICES=%s once, and counts nothing as free',
  async (prices) => {
    const platform = deployment(prices)
    await priceUsage(platform, homemade)
    expect(await priceUsage(platform, homemade)).toEqual({ costUsd: 0, unpriced: 'homemade' })
    expect(platform.logFault).toHaveBeenCalledOnce()
    expect(platform.logFault.mock.calls[0][0].message).toContain('STEPWARD_PRICES')
  },
)

test('the SDK knows every price tier in the table, so it never merges calls across one', async () => {
  const starts = (await waitForUpdate())
    .flatMap(({ models }) => models)
    .flatMap(({ prices }) => (Array.isArray(prices) ? prices.map((conditional) => conditional.prices) : prices))
    .flatMap(Object.values)
    .flatMap((price) => price?.tiers?.map(({ start }) => start) ?? [])
  expect(starts).toContain(200_000)
  expect(PRICE_TIER_STARTS).toEqual(expect.arrayContaining([...new Set(starts)]))
})
