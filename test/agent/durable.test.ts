import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { RetryableError } from 'stepward'
import { defineTransport, fromAiSdk, route } from 'stepward/agent'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { startModelServer } from './model-server.ts'
import { asks, engineOf, startAgentSteps } from './steps.ts'
import { answering, ask, CALL_USD, codeOf, failingOnce, last, never, RequestRunner, through } from './support.ts'

const { client, engine, finish, start } = await startAgentSteps()

describe('a retry', () => {
  test('continues at the unfinished node with its state and round, and pays for no call twice', async () => {
    const provider = answering('one', 'two', 'three')
    const fail = failingOnce()
    const visited = []
    const first = {
      id: 'first',
      run: async (_, context) => visited.push('first') && { words: [await ask(context)] },
      routes: [route('second')],
    }
    const second = last('second', async (context, state) => {
      visited.push(`second in round ${context.round}`)
      state.words.push(await ask(context))
      fail()
      return [...state.words, await ask(context), await codeOf(ask(context))]
    })
    const run = await finish(
      engineOf([first, { ...second, startsRound: true }], { model: { provider, maxCalls: 3 } }).asStep(),
    )
    expect(run.output).toEqual(['one', 'two', 'three', 'BUDGET'])
    expect(visited).toEqual(['first', 'second in round 2', 'second in round 2'])
    expect(run.cost_usd).toBeCloseTo(3 * CALL_USD, 9)
  })

  test('does not see what the failed attempt changed in place', async () => {
    const fail = failingOnce()
    const node = last('only', async (context, state) => {
      state.tries = (state.tries ?? 0) + 1
      await ask(context)
      return fail() ?? state.tries
    })
    expect((await finish(engineOf([node], { model: { provider: answering('ok') } }).asStep())).output).toBe(1)
  })

  test('keeps the total over several models', async () => {
    const models = { a: { provider: answering('a') }, b: { provider: answering('b') } }
    const fail = failingOnce()
    const nodes = [
      asks('first', 'second'),
      last('second', (context) => fail() ?? codeOf(ask(context, { modelId: 'b' }))),
    ]
    expect((await finish(engineOf(nodes, { models, model: 'a', maxModelCalls: 1 }).asStep())).output).toBe('BUDGET')
  })

  test('asks again when the prompt has changed', async () => {
    const provider = answering('stale', 'fresh')
    const fail = failingOnce()
    const node = last('only', async (context) => {
      const answer = await ask(context, { input: `prompt ${provider.prompts.length}` })
      return fail() ?? answer
    })
    expect((await finish(engineOf([node], { model: { provider } }).asStep())).output).toBe('fresh')
  })

  test('asks again for an answer that its transport refused, and charges both', async () => {
    const transport = defineTransport({ id: 'count', schema: z.number() })
    const model = { provider: answering('many', '3'), transports: [transport] }
    const node = last('only', (context) =>
      ask(context, { transport }).catch(() => Promise.reject(new RetryableError('bad'))),
    )
    const run = await finish(engineOf([node], { model }).asStep())
    expect([run.output, run.cost_usd]).toEqual([3, expect.closeTo(2 * CALL_USD, 9)])
  })

  test("follows a provider's rate limit, and the refused call stays spent", async () => {
    const server = await startModelServer((_, reply) =>
      server.requests.length === 1
        ? reply.response.writeHead(429, { 'retry-after': '0.01' }).end()
        : reply.finish('ok'),
    )
    onTestFinished(server.stop)
    const provider = fromAiSdk(createOpenAICompatible({ name: 'openai', baseURL: server.url })('gpt-4o'))
    const node = last('only', async (context) => [await ask(context), context.model.budget().calls])
    const run = await finish(engineOf([node], { model: { provider } }).asStep())
    expect(run.output).toEqual(['ok', 2])
    expect((await client.runs.get(run.run_id)).attempts[0].error).toMatchObject({
      class: 'retryable',
      retry_after_ms: 10,
    })
  })

  const kept = new RequestRunner(2)

  test.each([
    { runtime: 'the same', make: () => kept },
    { runtime: 'a new', make: () => new RequestRunner(2) },
  ])('with $runtime model runtime counts earlier calls once', async ({ make }) => {
    const fail = failingOnce()
    const second = last('second', async (context) => fail() ?? [await codeOf(ask(context)), await codeOf(ask(context))])
    const run = await finish((step) =>
      engineOf([asks('first', 'second'), second], { modelRuntime: make() }).run({}, { step }),
    )
    expect(run.output).toEqual(['no error', 'BUDGET'])
  })

  test('does not run a finished graph again, and tells the graphs of one step apart', async () => {
    const provider = answering('one', 'two', 'three', 'four', 'five')
    const agent = engineOf([last('only', (context) => ask(context))], { model: { provider } })
    const fail = failingOnce()
    const run = await finish(async (step) => {
      const inTurn = [
        await agent.run({}, { step }),
        await agent.run({}, { step }),
        await agent.run((context) => ask(context), { step }),
      ]
      const keys = step.attempt === 0 ? ['a', 'b'] : ['b', 'a']
      const atOnce = await Promise.all(keys.map((resumeKey) => agent.run({}, { step, resumeKey })))
      return fail() ?? [...inTurn, ...atOnce]
    })
    expect([run.output, provider.prompts.length]).toEqual([['one', 'two', 'three', 'five', 'four'], 5])
  })

  test('keeps neither cache', async () => {
    const fail = failingOnce()
    const nodes = [
      through('first', 'second', ({ cache }) => cache.set('k', 'cached')),
      last('second', ({ cache }, state) => fail() ?? [cache.get('k', { nodeId: 'first' }) ?? 'gone', state]),
    ]
    expect((await finish((step) => engineOf(nodes).run({}, { step }))).output).toEqual(['gone', {}])
  })

  test('fails by name when the saved node is gone', async () => {
    const versions = [[through('first', 'old'), last('old', failingOnce())], [last('first', () => 'wrong')]]
    const run = await finish((step) => codeOrRetry(engineOf(versions[step.attempt]).run({}, { step })))
    expect(run.output).toBe('CHECKPOINT_MISMATCH in old')
  })
})

const codeOrRetry = (running) =>
  running.catch((error) =>
    error instanceof RetryableError ? Promise.reject(error) : `${error.code} in ${error.nodeId}`,
  )

test('graphs that overlap in one step need a resumeKey each', async () => {
  const agent = engineOf([last('only', () => 1)])
  const keys = ['a', undefined, 'a', 'b']
  const run = await finish((step) => Promise.all(keys.map((resumeKey) => codeOf(agent.run({}, { step, resumeKey })))))
  expect(run.output).toEqual(['no error', 'OVERLAPPING_RUN', 'OVERLAPPING_RUN', 'no error'])
})

test('a state that would come back changed fails the step and names the field', async () => {
  const run = await finish(engineOf([last('only', () => ({ at: new Date() }))]).asStep())
  expect(run).toMatchObject({
    status: 'failed',
    error: expect.stringContaining('Node "only": state.result.at is Date'),
  })
})

test('max_cost_usd stops the graph inside the step, before another call', async () => {
  const provider = answering('more')
  const ended = Promise.withResolvers()
  const agent = engineOf([asks('again', 'again')], { model: { provider } })
  const run = await finish((step) => agent.run({}, { step }).finally(ended.resolve), { maxCostUsd: 1.5 * CALL_USD })
  await ended.promise
  expect(run).toMatchObject({ status: 'failed', error: expect.stringContaining('max_cost_usd') })
  expect([provider.prompts.length, run.cost_usd]).toEqual([2, expect.closeTo(2 * CALL_USD, 9)])
})

test('cancelling the run cancels the graph and its calls', async () => {
  const called = Promise.withResolvers()
  const outcome = Promise.withResolvers()
  const tools = { invoke: ({ signal }) => called.resolve(signal) ?? never() }
  const agent = engineOf([last('only', (context) => context.tools.invoke({ toolId: 'slow' }))], { tools })
  const runId = await start((step) => codeOf(agent.run({}, { step })).then(outcome.resolve))
  const signal = await called.promise
  await client.runs.cancel(runId)
  expect([await outcome.promise, signal.aborted]).toEqual(['CANCELLED', true])
})

test.each(['metadata', 'content'])('spans hold prompts and answers only in content mode: %s', async (mode) => {
  const agent = engineOf([asks('ask', 'end'), last('end', () => 1)], {
    model: { provider: answering('answer') },
    execution: { mode },
  })
  const { spans } = await engine.api.get(`/runs/${(await finish(agent.asStep())).run_id}/trace`)
  const call = spans.find((span) => span.kind === 'model')
  expect(call).toMatchObject({ model: 'claude-sonnet-4', usage: { input_tokens: 812 } })
  expect([call.input, call.output]).toEqual(
    mode === 'content' ? [[{ role: 'user', content: 'question' }], 'answer'] : [undefined, undefined],
  )
})
