import { describe, expect, test } from 'vitest'
import { APIS, anthropic, messageStart, serve, whole } from './provider-server.ts'
import { engineOf, startAgentSteps } from './steps.ts'
import { ask, codeOf, last, never } from './support.ts'

const { engine, finish } = await startAgentSteps()

/** Runs one node as a step, and gives the run with its model calls' spans. */
async function traced(model, body = (context) => ask(context), limits = undefined) {
  const run = await finish(engineOf([last('only', body)], { model }).asStep(), limits)
  const { spans } = await engine.api.get(`/runs/${run.run_id}/trace`)
  return { run, calls: spans.filter((span) => span.kind === 'model') }
}

const tryAsking = async (context, more = {}) => void (await codeOf(ask(context, more)))

describe.each(APIS)('$name in a durable step', (api) => {
  const half = [...api.start, ...api.text('Half')]
  const callUsd = api === anthropic ? (200 * 3 + 800 * 0.3 + 50 * 15) / 1e6 : (200 * 2.5 + 800 * 1.25 + 50 * 10) / 1e6

  test('each call has its own usage and price, a truncated one too', async () => {
    const { provider } = await serve(api, [...half, ...api.length], whole(api, 'ok'))
    const { run, calls } = await traced({ provider }, (context) => tryAsking(context).then(() => ask(context)))
    const usage = { input_tokens: 1000, input_details: { cache_read: 800 }, output_details: { reasoning: 20 } }
    expect(calls).toMatchObject(Array(2).fill({ ...api.names, usage }))
    expect(run.cost_usd).toBeCloseTo(2 * callUsd, 9)
  })

  test.each([
    { name: 'ends early', events: half },
    { name: 'is overloaded', events: [...half, ...api.overloaded] },
  ])('a stream that $name is charged an estimate, and is retried under a ceiling', async ({ events }) => {
    const { provider } = await serve(api, events, whole(api, 'ok'))
    const { run, calls } = await traced({ provider }, undefined, { maxCostUsd: 1 })
    expect(run.output).toBe('ok')
    expect(calls).toMatchObject([
      { model: api.names.model, usage: { output_tokens: 2 }, attributes: { usage_estimated: true } },
      { model: api.names.model, usage: { input_tokens: 1000 } },
    ])
    expect(run.cost_usd).toBeGreaterThan(callUsd)
  })

  test('the estimate for a long prompt reaches the ceiling', async () => {
    const { provider } = await serve(api, half, whole(api, 'ok'))
    const { run } = await traced({ provider }, (context) => ask(context, { input: 'word '.repeat(20_000) }), {
      maxCostUsd: 0.1,
    })
    expect(run.error_code).toBe('max_cost_usd')
  })

  test.each([
    { name: 'a 429', refuse: ({ response }) => response.writeHead(429).end() },
    { name: 'an error before any output', refuse: [...api.start, ...api.overloaded] },
  ])('$name costs nothing, and passes a ceiling', async ({ refuse }) => {
    const { provider } = await serve(api, refuse, whole(api, 'ok'))
    const { run, calls } = await traced({ provider }, undefined, { maxCostUsd: 1 })
    expect([run.output, run.cost_usd]).toEqual(['ok', expect.closeTo(callUsd, 9)])
    expect(calls.map(({ model }) => model)).toEqual([undefined, api.names.model])
  })
})

test("Anthropic's cache writes are priced by how long they are kept", async () => {
  const cache_creation = { ephemeral_5m_input_tokens: 300, ephemeral_1h_input_tokens: 700 }
  const start = messageStart({ input_tokens: 10, cache_creation_input_tokens: 1000, cache_creation })
  const { provider } = await serve(anthropic, [start, ...anthropic.text('ok'), ...anthropic.stop])
  expect((await traced({ provider })).run.cost_usd).toBeCloseTo((10 * 3 + 300 * 3.75 + 700 * 6 + 50 * 15) / 1e6, 9)
})

test("a response's model that has no price is priced as the one that was asked for", async () => {
  const start = messageStart({ input_tokens: 1000 })
  start.message.model = 'deployment-7'
  const { provider } = await serve(anthropic, [start, ...anthropic.text('ok'), ...anthropic.stop])
  expect((await traced({ provider })).run.cost_usd).toBeCloseTo((1000 * 3 + 50 * 15) / 1e6, 9)
})

test('ten short prompts do not add up to the price of a long one', async () => {
  const start = messageStart({ input_tokens: 30_000 })
  const { provider } = await serve(anthropic, [start, ...anthropic.text('ok'), ...anthropic.stop])
  const { run } = await traced({ provider }, (context) => Promise.all(Array.from({ length: 10 }, () => ask(context))))
  expect(run.cost_usd).toBeCloseTo((10 * (30_000 * 3 + 50 * 15)) / 1e6, 9)
})

describe('a provider of your own', () => {
  const withEnd = (end) => ({
    async *stream() {
      yield 'text'
      await end()
    },
  })

  test.each([
    { name: 'reports nothing', end: () => {} },
    { name: 'fails after some text', end: () => Promise.reject(new Error('lost')) },
    { name: 'is cancelled after some text', end: (controller) => controller.abort() ?? never() },
  ])('that names no model and $name is unpriced under a ceiling', async ({ end }) => {
    const controller = new AbortController()
    const provider = withEnd(() => end(controller))
    const body = (context) => tryAsking(context, { signal: controller.signal })
    const { run, calls } = await traced({ provider }, body, { maxCostUsd: 1 })
    expect(run).toMatchObject({ status: 'failed', error: expect.stringContaining('default') })
    expect(calls.map(({ model }) => model)).toEqual(['default'])
  })

  test.each([
    { name: 'finishes with no counts is unpriced', reports: [{}], outcome: { error_code: 'unpriced_usage' } },
    {
      name: 'repeats its count is charged once',
      reports: Array(3).fill({ costUsd: 0.25 }),
      outcome: { cost_usd: 0.25 },
    },
  ])('that $name', async ({ reports, outcome }) => {
    async function* stream(_messages, { reportUsage }) {
      yield 'text'
      for (const report of reports) reportUsage({ model: 'gpt-4o', ...report })
    }
    expect((await traced({ provider: { stream } }, undefined, { maxCostUsd: 1 })).run).toMatchObject(outcome)
  })

  test('that fails before any text is not', async () => {
    const stream = () => {
      throw new Error('refused')
    }
    expect((await traced({ provider: { stream } }, tryAsking)).calls.map(({ model }) => model)).toEqual([undefined])
  })
})
