import { AgentCoreEngine } from 'stepward/agent'
import { describe, expect, test } from 'vitest'
import {
  answering,
  ask,
  codeOf,
  inNode,
  last,
  never,
  RequestRunner,
  through,
  thrownBy,
  watched,
  workflowOf,
} from './support.ts'

const asking = workflowOf(last('ask', (context) => ask(context)))

describe('one model', () => {
  test('joins the streamed text, and reports each piece and the usage', async () => {
    const provider = answering('hello')
    const events = []
    const model = {
      provider,
      onText: ({ text }) => events.push(text),
      onUsage: ({ usage }) => events.push(usage.inputTokens),
    }
    const { value, invocation } = await inNode({ model }, (context) => context.model.invoke({ input: 'hi' }))
    expect(value).toBe('hello')
    expect(invocation).toMatchObject({
      nodeId: 'only',
      modelId: 'default',
      usage: { inputTokens: 812, outputTokens: 37 },
    })
    expect(provider.prompts).toEqual([[{ role: 'user', content: 'hi' }]])
    expect(events).toEqual(['h', 'ello', 812])
  })

  test('is first needed at the first call', async () => {
    const { agent, ofType } = watched([through('free', 'ask'), last('ask', (context) => ask(context))])
    await expect(agent.run({})).rejects.toMatchObject({ code: 'NOT_BOUND', nodeId: 'ask' })
    expect(ofType('node.jump')).toHaveLength(1)
  })

  test('nodes share a budget that stops a call before the provider, and every run gets a fresh one', async () => {
    const provider = answering('ok')
    const third = last('c', async (context) => [
      await codeOf(ask(context)),
      context.model.budget(),
      context.model.usage(),
    ])
    const nodes = [through('a', 'b', (context) => ask(context)), through('b', 'c', (context) => ask(context)), third]
    const { agent } = watched(nodes, { model: { provider, maxCalls: 2 } })
    const expected = [
      'BUDGET',
      { calls: 2, maxCalls: 2, remaining: 0 },
      { calls: 2, inputTokens: 1_624, outputTokens: 74 },
    ]
    expect(await Promise.all([agent.run({}), agent.run({})])).toEqual([expected, expected])
    expect(await agent.run({})).toEqual(expected)
    expect(provider.prompts).toHaveLength(6)
  })

  test('calls made at once, and calls that fail, count too', async () => {
    const model = { provider: answering(Object.assign(new Error(), { code: 'DOWN' }), 'ok'), maxCalls: 2 }
    const codes = await inNode({ model }, (context) => Promise.all([1, 2, 3].map(() => codeOf(ask(context)))))
    expect(codes).toEqual(['DOWN', 'no error', 'BUDGET'])
  })

  test('has a ceiling by default', async () => {
    expect(await inNode({ model: { provider: answering('ok') } }, ({ model }) => model.budget().maxCalls)).toBe(25)
  })

  test.each([
    { provider: 'hangs', after: never },
    { provider: 'ends its stream early', after() {} },
  ])('an aborted call fails when the provider $provider', async ({ after }) => {
    const controller = new AbortController()
    let seen: AbortSignal
    async function* stream(_, { signal }) {
      seen = signal
      yield 'half'
      controller.abort()
      await after()
    }
    const code = await inNode({ model: { provider: { stream } } }, (context) =>
      codeOf(ask(context, { signal: controller.signal })),
    )
    expect([code, seen.aborted]).toEqual(['CANCELLED', true])
  })

  test("installing fixes callbacks and budget, while the app's service stays live", async () => {
    class Service {
      word = 'old'
      async *stream() {
        yield this.word
      }
    }
    const heard = []
    const model = { provider: new Service(), maxCalls: 1, onText: ({ text }) => heard.push(text) }
    const agent = new AgentCoreEngine({ workflow: asking, model })
    model.provider.word = 'new'
    model.provider.stream = () => expect.unreachable()
    Object.assign(model, { maxCalls: 0, onText() {} })
    expect(await agent.run({})).toBe('new')
    expect(heard).toEqual(['new'])
  })

  test('sends messages as given, and refuses any other input without spending', async () => {
    const provider = answering('ok')
    const input = [
      { role: 'system', content: 'x'.repeat(1_000) },
      { role: 'assistant', content: 'b' },
    ]
    const code = await inNode({ model: { provider, maxCalls: 1, maxInputTokens: 1 } }, async (context) => {
      const refused = await codeOf(ask(context, { input: { text: 'hi' } }))
      return (await ask(context, { input })) && refused
    })
    expect([code, provider.prompts]).toEqual(['INVALID_ARGUMENT', [input]])
  })
})

describe('several models', () => {
  const models = Object.fromEntries(
    ['fast', 'deep', 'spare'].map((id) => [id, { provider: answering(id), maxCalls: 2 }]),
  )

  test.each([
    { call: undefined, run: undefined, answer: 'fast' },
    { call: undefined, run: 'deep', answer: 'deep' },
    { call: 'spare', run: 'deep', answer: 'spare' },
  ])('call $call and run $run reach $answer', async ({ call, run, answer }) => {
    expect(
      await inNode({ models, model: 'fast' }, (context) => ask(context, { modelId: call }), { modelId: run }),
    ).toBe(answer)
  })

  test('one entry needs no default, and several need a name', async () => {
    expect(await inNode({ models: { deep: models.deep } }, (context) => ask(context))).toBe('deep')
    expect(await codeOf(inNode({ models }, (context) => ask(context)))).toBe('MODEL_REQUIRED')
    expect(await inNode({ models }, (context) => ask(context, { modelId: 'deep' }))).toBe('deep')
  })

  test('an unknown model is refused at construction, at the start of a run, and in a call', async () => {
    expect(thrownBy(() => new AgentCoreEngine({ models, model: 'typo' })).code).toBe('UNKNOWN_MODEL')
    expect(await codeOf(inNode({ models }, () => 1, { modelId: 'typo' }))).toBe('UNKNOWN_MODEL')
    const running = inNode({ models }, (context) => ask(context, { modelId: 'typo' }))
    await expect(running).rejects.toMatchObject({
      code: 'UNKNOWN_MODEL',
      message: expect.stringMatching(/"only".*"fast"/),
    })
  })

  test('each keeps its maxCalls, and maxModelCalls caps the total', async () => {
    const outcomes = await inNode({ models, maxModelCalls: 3 }, (context) =>
      Promise.all(['fast', 'fast', 'fast', 'deep', 'deep'].map((modelId) => ask(context, { modelId }).catch(String))),
    )
    expect(outcomes).toEqual([
      'fast',
      'fast',
      expect.stringContaining('maxCalls of 2'),
      'deep',
      expect.stringContaining('maxModelCalls of 3'),
    ])
  })

  test.each([
    { to: 'deep', after: ['deep', 2] },
    { to: { provider: answering('new'), maxCalls: 7 }, after: ['new', 7] },
  ])('switchModel changes later runs only, to $after', async ({ to, after }) => {
    const gate = Promise.withResolvers()
    const node = last('ask', (context) =>
      gate.promise.then(async () => [await ask(context), context.model.budget().maxCalls]),
    )
    const { agent } = watched([node], { models, model: 'fast' })
    const underWay = agent.run({})
    const later = agent.switchModel(to).run({})
    gate.resolve()
    expect([await underWay, await later]).toEqual([['fast', 2], after])
  })
})

describe('a bound model runtime', () => {
  const plain = (maxCalls) => ({
    calls: 0,
    maxCalls,
    async *stream() {
      yield `call ${++this.calls}`
    },
  })

  test.each([
    { kind: 'class', runner: new RequestRunner(3) },
    { kind: 'plain object', runner: plain(3) },
  ])('of a $kind is counted live, with no second budget and no new allowance', async ({ runner }) => {
    const agent = new AgentCoreEngine({ workflow: asking, maxModelCalls: 0 }).bindModelRuntime(runner)
    expect(await agent.run({})).toBe('call 1')
    await runner.stream().next()
    expect(await agent.run(({ model }) => model.budget())).toEqual({ calls: 2, maxCalls: 3, remaining: 1 })
    expect(await agent.run({})).toBe('call 3')
    expect([await codeOf(agent.run({})), runner.calls]).toEqual(['BUDGET', 3])
    expect(thrownBy(() => agent.switchModel({ provider: answering('free') })).code).toBe('ALREADY_BOUND')
  })

  test('serves one run at a time, also across engines', async () => {
    const modelRuntime = plain(5)
    const [agent, other] = [1, 2].map(() => new AgentCoreEngine({ workflow: asking, modelRuntime }))
    const codes = await Promise.all([agent, agent, other].map((engine) => codeOf(engine.run({}))))
    expect(codes).toEqual(['no error', 'OVERLAPPING_RUN', 'OVERLAPPING_RUN'])
    expect(await other.run({})).toBe('call 2')
  })

  test('brings its cancellation and its observation scope', async () => {
    const controller = new AbortController()
    const runner = {
      ...plain(1),
      signal: controller.signal,
      scope: { requestId: 'r1' },
      seen: [],
      observe(record) {
        this.seen.push(`${record.scope.requestId} ${record.type}`)
      },
    }
    const running = inNode({ modelRuntime: runner }, (context) =>
      ask(context)
        .then(() => controller.abort())
        .then(never),
    )
    expect(await codeOf(running)).toBe('CANCELLED')
    expect(runner.seen).toEqual(['r1 node.enter', 'r1 model.start', 'r1 model.complete', 'r1 node.error'])
  })
})
