import { AgentCoreEngine, defineWorkflow, type NodeContext, route } from 'stepward/agent'
import { describe, expect, test, vi } from 'vitest'
import { answering, ask, inNode, last, never, through, watched, workflowOf } from './support.ts'

describe('records', () => {
  const ports = { model: { provider: answering('SECRET answer') }, tools: { invoke: () => 'SECRET value' } }
  const nodes = [
    through('look', 'say', ({ tools }) => tools.invoke({ toolId: 'find', input: 'SECRET input' })),
    last('say', async (context, state) => {
      const answer = await ask(context, { input: 'SECRET prompt' })
      if (state.fail) throw new TypeError('SECRET reason')
      return answer
    }),
  ]

  test('say what happened, where, when and in what order, for each run apart', async () => {
    const { agent, records } = watched(nodes, ports)
    await agent.run({})
    const first = records.splice(0)
    expect(first.map(({ sequence, nodeId, type }) => `${sequence} ${nodeId} ${type}`)).toEqual([
      '1 look node.enter',
      '2 look tool.start',
      '3 look tool.complete',
      '4 look node.jump',
      '5 say node.enter',
      '6 say model.start',
      '7 say model.complete',
      '8 say node.complete',
    ])
    expect(first[3]).toMatchObject({
      routeId: 'to-say',
      targetNodeId: 'say',
      workflowId: 'test',
      time: expect.any(Number),
    })
    await expect(agent.run({ fail: true })).rejects.toThrow(TypeError)
    expect(records.at(-1)).toMatchObject({
      type: 'node.error',
      nodeId: 'say',
      sequence: 8,
      error: { name: 'TypeError' },
    })
    const runIds = (some) => new Set(some.map((record) => record.workflowInvocationId)).size
    expect([runIds(first), runIds(records), runIds([...first, ...records])]).toEqual([1, 1, 2])
  })

  test.each([
    { mode: undefined, shown: [] },
    { mode: 'content', shown: ['input', 'value', 'prompt', 'answer', 'reason'] },
  ])('in mode $mode show $shown', async ({ mode, shown }) => {
    const { agent, records } = watched(nodes, ports, mode)
    await agent.run({})
    await agent.run({ fail: true }).catch(() => {})
    expect([...new Set(JSON.stringify(records).match(/(?<=SECRET )\w+/g))]).toEqual(shown)
  })

  test.each([() => JSON.parse(''), () => Promise.reject(new Error())])(
    'a failing observer leaves the run alone (%#)',
    async (observe) => {
      expect(await inNode({ execution: { observe } }, () => 'done')).toBe('done')
    },
  )
})

describe('reports', () => {
  test.each([
    { mode: 'metadata', reads: 0, payload: undefined },
    { mode: 'content', reads: 1, payload: { step: 1 } },
  ])('in $mode mode keep usedModel and read the payload $reads times', async ({ mode, reads, payload }) => {
    const get = vi.fn(() => ({ step: 1 }))
    const node = last('a', ({ report }, state) => {
      report(Object.defineProperty({ usedModel: false }, 'payload', { get }))
      report({})
      return state
    })
    const { agent, ofType } = watched([node], {}, mode)
    expect(await agent.run({ n: 1 })).toEqual({ n: 1 })
    const [reported, silent] = ofType('node.progress')
    expect([reported.usedModel, reported.payload, get.mock.calls.length]).toEqual([false, payload, reads])
    expect(silent).not.toHaveProperty('usedModel')
  })

  test('usedModel stays unknown after a model call that nobody reported', async () => {
    const { agent, records } = watched([last('a', (context) => ask(context))], { model: { provider: answering('ok') } })
    await agent.run({})
    expect(records.filter((record) => 'usedModel' in record)).toEqual([])
  })

  const hooked = (report) => [
    { id: 'a', run: () => ({ items: [1], tags: new Map([['a', [1]]]), helper() {} }), routes: [route('b')], report },
    { ...last('b', (_, state) => [state.items, state.tags.get('a')]), report: () => ({ payload: 'last' }) },
  ]

  test('a hook sees a copy of the update and adds to the jump or completion record', async () => {
    const report = (update, { nodeId }) => ({
      usedModel: true,
      payload: [nodeId, update.items.push(2), update.tags.get('a').pop()],
    })
    const { agent, ofType } = watched(hooked(report), {}, 'content')
    expect(await agent.run({})).toEqual([[1], [1]])
    expect(ofType('node.jump')).toMatchObject([{ usedModel: true, payload: ['a', 2, 1], update: { items: [1] } }])
    expect(ofType('node.complete')).toMatchObject([{ payload: 'last' }])
  })

  test.each([
    { mode: 'metadata', calls: 0 },
    { mode: 'content', calls: 1 },
  ])('in $mode mode a throwing hook runs $calls times and the record is written', async ({ mode, calls }) => {
    const report = vi.fn(() => JSON.parse(''))
    const { agent, ofType } = watched(hooked(report), {}, mode)
    await agent.run({})
    expect([report.mock.calls.length, ofType('node.jump').length]).toEqual([calls, 1])
  })
})

describe('sub-flow loggers', () => {
  test('each node execution has one, whose entries are sent at once and read as snapshots', async () => {
    let earlier: unknown
    const node = last('b', ({ createSubFlowLogger }) => {
      const logger = createSubFlowLogger()
      expect(logger).not.toBe(earlier)
      const intent = { query: 'x' }
      const id = logger.write('search', intent)
      expect(ofType('node.progress')).toMatchObject([{ subFlow: { id, name: 'search', status: 'pending', intent } }])
      intent.query = 'changed'
      const before = logger.readAll()
      expect([logger.fix(id, 3), logger.fix(id, 4), logger.fix(99, 5)]).toEqual([true, false, false])
      expect(before).toEqual([{ id, name: 'search', status: 'pending', intent: { query: 'x' } }])
      expect([before, before[0], before[0].intent].map(Object.isFrozen)).toEqual([true, true, true])
      expect(createSubFlowLogger()).toBe(logger)
      return logger.readAll()
    })
    const first = through('a', 'b', (context) => (earlier = context.createSubFlowLogger()))
    const { agent, ofType } = watched([first, node], {}, 'content')
    expect(await agent.run({})).toMatchObject([{ status: 'done', result: 3 }])
    expect(ofType('node.progress')[1].subFlow).toMatchObject({ status: 'done', result: 3 })
  })

  test.each([
    { end: 'an early return', finish() {} },
    { end: 'a throw', finish: () => JSON.parse('') },
    { end: 'cancellation', finish: (controller) => controller.abort() ?? never() },
  ])('after $end the entries stay and the logger takes no more', async ({ finish }) => {
    const controller = new AbortController()
    let context: NodeContext
    const node = last('a', (given) => {
      context = given
      context.createSubFlowLogger().write('begun', 'SECRET')
      return finish(controller)
    })
    const { agent, ofType } = watched([node])
    await agent.run({}, { signal: controller.signal }).catch(() => {})
    const logger = context.createSubFlowLogger()
    context.report({})
    expect([logger.write('late'), logger.fix(0, 'late')]).toEqual([-1, false])
    expect(logger.readAll()).toMatchObject([{ name: 'begun', status: 'pending', intent: 'SECRET' }])
    const withoutContent = [{ id: 0, name: 'begun', status: 'pending' }]
    expect(ofType('node.progress').map((record) => record.subFlow)).toEqual(withoutContent)
    expect(agent.toChain().executions[0].subFlow).toEqual(withoutContent)
  })
})

describe('exports', () => {
  const log = ({ createSubFlowLogger }) => ['one', 'two'].map((name) => createSubFlowLogger().write(name))
  const workflow = workflowOf(
    {
      ...through('start', 'end', log),
      description: 'Begins',
      startsRound: true,
      routes: [route.toIfError('fix'), route('end')],
    },
    last('fix', () => JSON.parse('')),
    last('end', ({ runId }) => runId),
  )

  test('toGraph gives the registered topology, frozen, and as Mermaid', () => {
    const graph = new AgentCoreEngine({ workflow }).toGraph()
    expect(graph).toMatchObject({
      entryNodeId: 'start',
      nodes: [{ id: 'start', description: 'Begins', startsRound: true }, { id: 'fix' }, { id: 'end' }],
    })
    expect(graph.edges[0]).toEqual({
      from: 'start',
      to: 'fix',
      routeId: 'to-fix',
      conditionId: 'start.to-fix',
      conditional: true,
    })
    expect([graph, graph.nodes, graph.edges[0]].map(Object.isFrozen)).toEqual([true, true, true])
    expect(graph.toMermaid().split('\n  ')).toEqual([
      'flowchart TD',
      'n0["start"]',
      'n1["fix"]',
      'n2["end"]',
      'start((start)) --> n0',
      'n0 -.->|"to-fix"| n1',
      'n0 --> n2',
      'n1 --> done((done))',
      'n2 --> done((done))',
    ])
  })

  test('Mermaid labels stay text', () => {
    const mermaid = watched([last('"]\n<b>é', () => 1)])
      .agent.toGraph()
      .toMermaid()
    expect(mermaid).toContain('n0["#34;#93;#10;#60;b#62;é"]')
  })

  test('toChain gives what a run really did, frozen', async () => {
    const agent = new AgentCoreEngine({ workflow })
    const runId = await agent.run({})
    await agent.run({ error: true }).catch(() => {})
    const chain = agent.toChain(runId)
    expect(chain).toMatchObject({ runId, status: 'completed', dropped: 0 })
    expect(chain.executions).toMatchObject([
      { nodeId: 'start', status: 'jumped', routeId: 'to-end', subFlow: [{ name: 'one' }, { name: 'two' }] },
      { nodeId: 'end', status: 'completed', subFlow: [] },
    ])
    expect(() => chain.executions[0].subFlow.pop()).toThrow(TypeError)
    expect(agent.toChain()).toMatchObject({ status: 'failed', executions: [{}, { nodeId: 'fix', status: 'failed' }] })
  })

  test('history is bounded in runs, executions and sub-flow entries', async () => {
    const agent = new AgentCoreEngine({
      workflow: defineWorkflow({ id: 'spin', nodes: [through('a', 'a')], maxNodeVisits: 1_500 }),
    })
    await agent.run({}).catch(() => {})
    const { runId, executions, dropped } = agent.toChain()
    expect([executions.length, dropped, executions[0].visit, executions.at(-1).visit]).toEqual([1_000, 500, 501, 1_500])
    for (let run = 0; run < 99; run++) await agent.run(() => {})
    expect(agent.toChain(runId)).toBeDefined()
    await agent.run((context) => Array.from({ length: 51 }, () => log(context)))
    expect(agent.toChain(runId)).toBeUndefined()
    expect(agent.toChain().executions).toMatchObject([{ subFlow: { length: 100 }, droppedSubFlowEntries: 2 }])
  })
})
