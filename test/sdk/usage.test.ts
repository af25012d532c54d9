import { generateText } from 'ai'
import { MockLanguageModelV4 } from 'ai/test'
import { workflow } from 'stepward'
import { describe, expect, test, vi } from 'vitest'
import { readUsage } from '../../src/wire/usage.ts'
import { eventually, runOneStep, serve, useEngine } from './harness.ts'

const connect = useEngine()
const runStep = (body, limits?) => runOneStep(connect(), body, {}, limits)

const model = 'claude-sonnet-4-5'
const NESTED = {
  inputTokens: { total: 1_000, noCache: 200, cacheRead: 800 },
  outputTokens: { total: 100, reasoning: 30 },
}
const CALL_USD = (200 * 3 + 800 * 0.3 + 100 * 15) / 1e6

/** One call each: a prompt of 1,000 tokens, 800 of them cached, and 100 tokens of output. */
const SPELLINGS = Object.entries({
  'our own': { inputTokens: 1_000, outputTokens: 100, inputDetails: { cacheRead: 800 } },
  'OpenAI chat': { prompt_tokens: 1_000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 800 } },
  'OpenAI responses': {
    ...{ input_tokens: 1_000, output_tokens: 100, total_tokens: 1_100 },
    ...{ input_tokens_details: { cached_tokens: 800 }, output_tokens_details: { reasoning_tokens: 30 } },
  },
  Anthropic: { input_tokens: 200, cache_read_input_tokens: 800, cache_creation_input_tokens: null, output_tokens: 100 },
  'a gateway to Anthropic': { prompt_tokens: 1_000, cache_read_input_tokens: 800, completion_tokens: 100 },
  Gemini: { promptTokenCount: 1_000, cachedContentTokenCount: 800, candidatesTokenCount: 70, thoughtsTokenCount: 30 },
  "Gemini's Python client": { prompt_token_count: 1_000, cached_content_token_count: 800, candidates_token_count: 100 },
  Bedrock: { inputTokens: 200, cacheReadInputTokens: 800, outputTokens: 100, totalTokens: 1_100 },
  'reasoning beside the output': {
    ...{ inputTokens: 1_000, cachedInputTokens: 800 },
    ...{ outputTokens: 70, reasoningTokens: 30, totalTokens: 1_100 },
  },
  'the AI SDK': { inputTokens: 1_000, inputTokenDetails: { cacheReadTokens: 800 }, outputTokens: 100 },
  "the AI SDK's providers": NESTED,
  LangChain: { input_tokens: 1_000, input_token_details: { cache_read: 800 }, output_tokens: 100 },
  'a whole response': { id: 'r', choices: [], usage: NESTED },
})

test.each(SPELLINGS)('usage as %s spells it is charged in full', async (_name, usage) => {
  const { run } = await runStep((ctx) => ctx.addUsage({ model, ...usage }))
  expect(run.cost_usd).toBeCloseTo(CALL_USD, 12)
})

test.each([
  [
    { input_tokens: 900, cache_creation_input_tokens: 50, cache_creation: { ephemeral_1h_input_tokens: 20 } },
    { input_tokens: 950, input_details: { cache_write: 50, cache_write_1h: 20 } },
  ],
  [
    {
      modelVersion: 'gemini-2.5-pro',
      usageMetadata: { promptTokenCount: 9, promptTokensDetails: [{ modality: 'AUDIO', tokenCount: 4 }] },
    },
    { model: 'gemini-2.5-pro', input_tokens: 9, input_details: { audio: 4 } },
  ],
  [{ inputTokens: undefined, inputTokenDetails: { cacheReadTokens: undefined } }, { calls: 1 }],
  [{ id: 'r', model, usage: null }, { model }],
  [
    { inputTokens: 10, totalTokens: 100 },
    { input_tokens: 10, output_tokens: 90, total_tokens: 100 },
  ],
  [
    { outputTokens: 10, totalTokens: 100 },
    { input_tokens: 90, output_tokens: 10, total_tokens: 100 },
  ],
  [
    { inputTokens: 10, outputTokens: 5, totalTokens: 100 },
    { input_tokens: 10, output_tokens: 90, total_tokens: 100 },
  ],
  [
    { usage_metadata: { input_tokens: 9 }, response_metadata: { model_name: model } },
    { model, input_tokens: 9 },
  ],
  [{ embedding: [1], usage: { tokens: 9 } }, { total_tokens: 9 }],
  [{ usage: { prompt_tokens: 9, cost: 0.5 } }, { input_tokens: 9, cost_usd: 0.5 }],
  [
    { prompt_tokens: 9, cost: 1, is_byok: true, cost_details: { upstream_inference_cost: 20 } },
    { input_tokens: 9, cost_usd: 21 },
  ],
])('reads %j, and reads its own result the same', (given, usage) => {
  expect(readUsage(given, ['usage'])).toEqual(usage)
  expect(readUsage(usage, ['usage'])).toEqual(usage)
})

test.each([
  ['usage has no recognised count in "tokensIn", "tokensOut"', { model, tokensIn: 5, tokensOut: 5 }],
  ['usage has no recognised count in "generated_tokens"', { model, input_tokens: 5, generated_tokens: 900 }],
  ['usage.prompt_tokens must be a whole number of at least 0; got "5"', { prompt_tokens: '5' }],
  ['usage.costUsd must be a number', { costUsd: -1 }],
  ['usage is a Promise', Promise.resolve(NESTED)],
])('refuses: %s', async (message, usage) => {
  const { attempts } = await runStep((ctx) => ctx.addUsage(usage))
  expect(attempts).toMatchObject([{ error: { class: 'invalid_input', message: expect.stringContaining(message) } }])
})

test("the AI SDK's result is charged at the model that answered", async () => {
  const deployment = new MockLanguageModelV4({
    modelId: 'our-deployment',
    doGenerate: {
      content: [],
      finishReason: { unified: 'stop' },
      usage: NESTED,
      response: { modelId: model },
      warnings: [],
    },
  })
  const { run, attempts } = await runStep(async (ctx) =>
    ctx.addUsage(await generateText({ model: deployment, prompt: 'hi' })),
  )
  expect(run.cost_usd).toBeCloseTo(CALL_USD, 12)
  expect(attempts[0].usage).toMatchObject({ model, request_model: 'our-deployment' })
})

test('ten small calls do not pay the rate of one long call', async () => {
  const ask = (span) => {
    span.setModel(model, 'anthropic')
    span.setUsage({ inputTokens: 30_000, outputTokens: 1_000 })
  }
  const { run } = await runStep(async (ctx) => {
    for (let call = 0; call < 10; call++) await ctx.withSpan('ask', ask)
  })
  expect(run.cost_usd).toBe(1.05)
})

test('thousands of calls on both sides of a price tier fit a short list, and cost what they cost apart', async () => {
  const { run, attempts } = await runStep((ctx) => {
    for (let call = 0; call < 2_000; call++) {
      for (const inputTokens of [call, 200_000, 200_001]) ctx.addUsage({ model, inputTokens })
    }
  })
  expect(run.cost_usd).toBeCloseTo((1_999_000 * 3 + 2_000 * (200_000 * 3 + 200_001 * 6)) / 1e6, 6)
  expect(attempts[0].usage.length).toBeLessThan(100)
})

test('addUsage adds, setUsage replaces only itself, and each call keeps its model', async () => {
  const { run, attempts } = await runStep((ctx) =>
    ctx.withSpan('agent', (span) => {
      for (const costUsd of [1, 2]) ctx.addUsage({ costUsd })
      for (const costUsd of [10, 20]) ctx.setUsage({ costUsd })
      for (const name of ['first', 'second']) {
        span.setModel(name)
        span.addUsage({ costUsd: 100 })
      }
    }),
  )
  expect(run.cost_usd).toBe(223)
  expect(attempts[0].usage.flatMap(({ model }) => model ?? [])).toEqual(['first', 'second'])
})

const counts = (inputTokens, outputTokens, more = {}) => ({ model, inputTokens, outputTokens, ...more })

test.each([
  ['twenty calls alike', Array(20).fill(counts(1_000, 100)), 20 * 0.0045],
  ['calls of any size', [counts(2_000, 100), counts(1_000, 100), counts(3_000, 100)], 0.0225],
  ['another model', [counts(1_000, 100), counts(1_000, 200, { model: 'claude-opus-4' })], 0.0345],
  ['a stream that repeats itself', [0, 0, 50, 100, 100].map((output) => counts(1_000, output)), 0.0045],
  ['two streams', [50, 100, 50, 100].map((output) => counts(1_000, output)), 0.009],
  ['a growing total', [counts(500, 50), counts(1_000, 100)], 0.0045],
])('setUsage charges %s in full, and once', async (_name, reports, costUsd) => {
  const { run } = await runStep((ctx) =>
    ctx.withSpan('ask', (span) => {
      for (const usage of reports) for (const target of [ctx, span]) target.setUsage(usage)
    }),
  )
  expect(run.cost_usd).toBeCloseTo(2 * costUsd, 9)
})

test('setUsage can be told to correct a count downwards', async () => {
  const { run } = await runStep((ctx) => {
    for (const costUsd of [5, 2]) ctx.setUsage({ costUsd }, { replace: true })
  })
  expect(run.cost_usd).toBe(2)
})

test('usage that a span gets after it has ended is charged too', async () => {
  const { run } = await runStep(async (ctx) => {
    const ended = await ctx.withSpan('stream', (span) => span.addUsage({ costUsd: 1 }) ?? span)
    ended.addUsage({ costUsd: 10 })
    for (const costUsd of [100, 200]) ended.setUsage({ costUsd })
  })
  expect(run.cost_usd).toBe(211)
})

const failedCall = (span) => {
  span.setModel(model)
  throw new Error('429')
}

test.each([
  ['a model alone', (ctx) => ctx.addUsage({ model }), 'unpriced_usage'],
  ['an empty object', (ctx) => ctx.addUsage({}), 'unpriced_usage'],
  ['output with no input', (ctx) => ctx.addUsage({ model, outputTokens: 10 }), 'unpriced_usage'],
  ['a response that had no usage', (ctx) => ctx.addUsage(undefined), 'unpriced_usage'],
  ['a span that only names its model', (ctx) => ctx.withSpan('ask', (span) => span.setModel(model)), 'unpriced_usage'],
  ['a call that failed', (ctx) => ctx.withSpan('ask', failedCall).catch(() => 'fallback'), undefined],
])('under a ceiling, %s is judged by whether it may have cost something', async (_name, body, code) => {
  const { run } = await runStep(body, { maxCostUsd: 1 })
  expect([run.status, run.error_code]).toEqual([code ? 'failed' : 'succeeded', code])
})

test('usage that comes after its step has ended goes to onError', async () => {
  const { client } = connect()
  const body = vi.fn()
  const onError = vi.fn()
  const hasty = workflow({ id: 'hasty' }).step('ask', body)
  await serve(client, hasty, { onError })
  await client.runs.startAndWait(hasty)
  body.mock.calls[0][0].addUsage({ costUsd: 1 })
  await eventually(() => expect(onError.mock.calls[0][0].message).toContain('its usage was not charged'))
})

describe('over HTTP', () => {
  async function leased() {
    const { client, project, engine } = connect()
    const { run_id } = await client.runs.start(workflow({ id: 'plain' }).agent('ask', () => 0))
    const { leases } = await engine.api.post('/steps/claim', { project, worker_id: 'w', wait_ms: 10_000 })
    const complete = (body) => engine.api.request('POST', `/steps/${leases[0].lease_id}/complete`, body)
    return { client, run_id, complete }
  }

  test('the same spellings are read, in spans too', async () => {
    const { client, run_id, complete } = await leased()
    const usage = SPELLINGS.map(([, counts]) => ({ model, ...counts }))
    const span = { span_id: 's', name: 'ask', kind: 'model', status: 'ok', start_time: '2027-01-01T00:00:00Z' }
    await complete({ usage, spans: [{ ...span, usage: usage[1] }] })
    expect((await client.runs.wait(run_id)).cost_usd).toBeCloseTo(CALL_USD * usage.length, 12)
    expect((await client.runs.trace(run_id)).spans.find(({ span_id }) => span_id === 's').cost_usd).toBeCloseTo(
      CALL_USD,
      12,
    )
  })

  test('usage with no recognised count is refused, and the result can be sent again', async () => {
    const { complete } = await leased()
    expect(await complete({ usage: [{ model, units: 5 }] })).toMatchObject({
      status: 400,
      body: { field: 'usage[0]', message: expect.stringContaining('"units"') },
    })
    expect((await complete({ usage: { cost_usd: 1 } })).body.run_status).toBe('succeeded')
  })
})
