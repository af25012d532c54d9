import { generateText, isStepCount, streamText, ToolLoopAgent, wrapLanguageModel } from 'ai'
import { describe, expect, test } from 'vitest'
import { durable, stepOf } from '../../src/ai/index.ts'
import { validChunks } from '../../src/sdk/browser.ts'
import { RetryableError } from '../../src/sdk/index.ts'
import { call, fakeModel, fault, never, say, start, toolOf } from './support.ts'

const stopWhen = isStepCount(20)
const settings = (ctx, options) => ({ ...durable(ctx, 'ai', options), stopWhen })
const generated = (ctx, options) => generateText({ ...settings(ctx, options), prompt: 'hi' })
const streamed = (ctx, options) => streamText({ ...settings(ctx, options), prompt: 'hi' })
const textOf = (events) =>
  validChunks(events)
    .flatMap(({ chunk }) => chunk.delta ?? [])
    .join('')

describe.each([
  { name: 'generateText', ask: generated },
  { name: 'streamText', ask: streamed },
  { name: 'agent.generate', ask: (ctx, given) => new ToolLoopAgent(settings(ctx, given)).generate({ prompt: 'hi' }) },
  { name: 'agent.stream', ask: (ctx, given) => new ToolLoopAgent(settings(ctx, given)).stream({ prompt: 'hi' }) },
])('$name', ({ ask }) => {
  const answering = (options) => async (ctx) => (await ask(ctx, options)).text

  test('each call is a step that is charged, and a crash repeats only the call that was under way', async () => {
    const model = fakeModel([call('find'), call('we/ird')], say('Half', never), say('All ', 'done'))
    const keys = []
    const note = toolOf((_, options) => keys.push(stepOf(options).idempotencyKey))
    const run = await start(answering({ model, tools: { find: note, 'we/ird': note } }))
    await run.after(2_000)
    run.engine.restart()
    expect(await run.after(120_000)).toMatchObject({ status: 'succeeded', output: 'All done', cost_usd: 0.02 })
    expect([model.requests.length, keys.length, new Set(keys).size]).toEqual([3, 2, 2])
    expect((await run.steps()).sort()).toEqual(
      ['ai.model.0', 'ai.model.1', 'ai.tool.0.find', 'ai.tool.1.we_ird'].map((name) => `${name} succeeded`),
    )
  })

  test('a passing fault is tried five times in all, and then fails the body', async () => {
    const model = fakeModel([fault(503)])
    const run = await start(answering({ model }))
    expect(await run.after(120_000)).toMatchObject({ status: 'failed', error: expect.stringContaining('ai.model.0') })
    expect(model.requests).toHaveLength(5)
  })

  test('maxCostUsd stops a loop that would go on', async () => {
    const model = fakeModel([call('find')])
    const run = await start(answering({ model, tools: { find: toolOf(() => 1) } }), { maxCostUsd: 0.025 })
    expect(await run.after(10_000)).toMatchObject({ status: 'failed', error_code: 'max_cost_usd', cost_usd: 0.03 })
    expect(model.requests).toHaveLength(3)
  })
})

test('tokens reach the stream as they come, and half an answer is void once its step is tried again', async () => {
  const pause = () => run.engine.call(500)
  const model = fakeModel(say('Half', pause, fault(500)), say('Whole ', 'answer'))
  const seen = []
  const run = await start(async (ctx) => {
    const result = streamed(ctx, { model })
    for await (const text of result.textStream) seen.push(text)
    await ctx.sleep('rest', { ms: 60_000 })
    return result.text
  })
  await run.after(200)
  expect(textOf(await run.events())).toBe('Half')
  expect(await run.after(120_000)).toMatchObject({ status: 'succeeded', output: 'Whole answer' })
  expect(textOf(await run.events())).toBe('Whole answer')
  expect([seen, model.requests.length]).toEqual([['Whole answer', 'Whole answer'], 2])
})

test('a streamed call that fails for good fails a body that never looks, and nothing after it runs', async () => {
  const model = fakeModel([call('find')], [fault(400)])
  let wentOn = false
  const run = await start(async (ctx) => {
    await streamed(ctx, { model, tools: { find: toolOf(() => 1) } }).consumeStream()
    wentOn = true
  })
  expect(await run.after(60_000)).toMatchObject({ status: 'failed', error: expect.stringContaining('HTTP 400') })
  expect([wentOn, model.requests.length]).toEqual([false, 2])
})

test('the failure of generateText can be caught, to ask another model', async () => {
  const [first, second] = [fakeModel([fault(400)]), fakeModel(say('Second'))]
  const run = await start(async (ctx) => {
    const other = () => generateText({ ...durable(ctx, 'other', { model: second }), prompt: 'hi' })
    return (await generated(ctx, { model: first }).catch(other)).text
  })
  expect(await run.after(1_000)).toMatchObject({ output: 'Second' })
})

test('each tool has its own retry and effect, and the model is told of one that fails', async () => {
  const model = fakeModel([call('flaky'), call('once'), call('broken')], say('Told'))
  const keys = []
  let begun = 0
  const tools = {
    flaky: toolOf((_, options) => {
      if (keys.push(stepOf(options).idempotencyKey) < 3) throw new RetryableError('not yet')
      return 'third time'
    }),
    once: toolOf(() => ++begun && never()),
    broken: toolOf(() => Promise.reject(new RetryableError('out of order'))),
  }
  const toolOptions = { flaky: { retry: { maxAttempts: 3 } }, once: { effect: 'at_most_once' } }
  const run = await start(async (ctx) => streamed(ctx, { model, tools, toolOptions }).text)
  await run.after(10_000)
  run.engine.restart()
  expect(await run.after(120_000)).toMatchObject({ output: 'Told' })
  expect([keys.length, new Set(keys).size, begun]).toEqual([3, 1, 1])
  expect(model.results()).toEqual([
    { type: 'text', value: 'third time' },
    { type: 'error-text', value: expect.stringContaining('may have taken effect') },
    { type: 'error-text', value: expect.stringMatching(/out of order$/) },
  ])
})

test("a cancel aborts a tool's signal", async () => {
  const signals = []
  const tools = { slow: toolOf((_, { abortSignal }) => signals.push(abortSignal) && never()) }
  const run = await start(async (ctx) => streamed(ctx, { model: fakeModel([call('slow')]), tools }).text)
  await run.after(100)
  expect(signals.map(({ aborted }) => aborted)).toEqual([false])
  await run.engine.control(run.id, 'cancel', {})
  await run.after(100)
  expect(signals.map(({ aborted }) => aborted)).toEqual([true])
})

test('dates, bytes, URLs and provider metadata are the same in every pass', async () => {
  const bytes = Uint8Array.of(0, 255, 7)
  const output = { at: new Date(5), bytes, url: new URL('https://a.test/b'), own: { $date: 'text', $$bytes: [1] } }
  const providerMetadata = { test: { signature: 'abc' } }
  const model = fakeModel(
    [
      { type: 'response-metadata', timestamp: new Date(9) },
      { type: 'reasoning-start', id: 'r' },
      { type: 'reasoning-delta', id: 'r', delta: 'Hm' },
      { type: 'reasoning-delta', id: 'r', delta: '', providerMetadata },
      { type: 'reasoning-end', id: 'r' },
      { type: 'file', mediaType: 'image/png', data: { type: 'data', data: bytes } },
      call('find'),
    ],
    say('Done'),
  )
  const passes = []
  const run = await start(async (ctx) => {
    const [first] = await streamed(ctx, { model, tools: { find: toolOf(() => output) } }).steps
    const { response, files, toolResults, reasoning } = first
    passes.push([response.timestamp, files[0].uint8Array, toolResults[0].output, reasoning[0].providerOptions])
    await ctx.sleep('rest', { ms: 60_000 })
  })
  expect(await run.after(120_000)).toMatchObject({ status: 'succeeded' })
  expect(passes).toEqual(Array(2).fill([new Date(9), bytes, output, providerMetadata]))
  const chunks = (await run.events()).map(({ chunk }) => chunk)
  expect(chunks).toContainEqual({ type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,AP8H' })
  expect(chunks.find(({ output }) => output).output).toMatchObject({ at: new Date(5).toJSON(), bytes: 'AP8H' })
})

test('a tool may yield results on the way, give one too large to show, or share its id with another call', async () => {
  const large = 'x'.repeat(2_000_000)
  const model = fakeModel([call('count'), call('large', {}, ''), call('large', {}, '')], say('Done'))
  const count = toolOf(async function* () {
    yield* [1, 2]
  })
  const run = await start(async (ctx) => streamed(ctx, { model, tools: { count, large: toolOf(() => large) } }).text)
  expect(await run.after(10_000)).toMatchObject({ output: 'Done' })
  expect(model.results().map(({ value }) => value)).toEqual([2, large, large])
  const outputs = (await run.events()).flatMap(({ chunk }) => chunk.output ?? [])
  expect(outputs.map((output) => String(output).slice(0, 9)).sort()).toEqual(['1', '2', '2', '[left out', '[left out'])
})

test('a model that prepareStep picks is a step too', async () => {
  const [first, second] = [fakeModel([call('find')]), fakeModel(say('Second'))]
  const prepareStep = ({ stepNumber, model }) => ({
    model: stepNumber === 0 ? wrapLanguageModel({ model, middleware: {} }) : second,
  })
  const tools = { find: toolOf(() => 1) }
  const run = await start(async (ctx) => (await generated(ctx, { model: first, tools, prepareStep })).text)
  expect(await run.after(1_000)).toMatchObject({ output: 'Second', cost_usd: 0.02 })
})

test.each([
  { stream: false, chunks: [] },
  { stream: (chunk) => chunk.delta, chunks: ['A', 'B'] },
])('`stream` chooses what is written: $chunks', async ({ stream, chunks }) => {
  const run = await start(async (ctx) => streamed(ctx, { model: fakeModel(say('A', 'B')), stream }).text)
  expect(await run.after(1_000)).toMatchObject({ output: 'AB' })
  expect((await run.events()).map(({ chunk }) => chunk)).toEqual(chunks)
})

test('a body that has changed from generateText to streamText under a run is told so', async () => {
  const model = fakeModel(say('A'))
  let ask = generated
  const run = await start(async (ctx) => {
    await ask(ctx, { model }).then?.(() => {})
    if (ask === streamed) await never()
    await ctx.sleep('rest', { ms: 60_000 })
  })
  await run.after(10_000)
  ask = streamed
  expect((await run.after(120_000)).error).toContain('was a call of generateText')
})

test.each([
  ['a b', {}, "durable's name is"],
  ['ai', { model: undefined }, 'needs a language model'],
  ['ai', { instructions: 'Be brief' }, 'no option "instructions"'],
  ['ai', { toolOptions: { refnud: {} } }, '"refnud", but no such tool'],
  ['ai', { toolApproval: { refnud: 'user-approval' } }, '"refnud", but no such tool'],
  ['ai', { approvalTimeoutMs: 0 }, 'approvalTimeoutMs must be'],
])('durable(ctx, %j, %j) is refused', (name, options, message) => {
  expect(() => durable({}, name, { model: fakeModel(), ...options })).toThrow(message)
})
