import { getEventListeners } from 'node:events'
import { AgentCoreEngine, defineWorkflow, route, WorkflowContractError } from 'stepward/agent'
import { describe, expect, test } from 'vitest'
import { inNode, last, never, through, thrownBy, workflowOf } from './support.ts'

const run = (workflow, input = {}, options = {}) => new AgentCoreEngine({ workflow }).run(input, options)
const says = (id) => last(id, () => id)

describe('the loop', () => {
  test('merges each patch into the state and leaves the input alone', async () => {
    const input = Object.freeze({ kept: 1, changed: 1 })
    const first = { id: 'first', run: () => ({ changed: 2, added: 3 }), routes: [route('second')] }
    const second = { id: 'second', run() {}, routes: [{ complete: (state) => state }] }
    expect(await run(workflowOf(first, second), input)).toEqual({ kept: 1, changed: 2, added: 3 })
  })

  test('takes the first route that matches the merged state', async () => {
    const routes = [1, 2, 3].map((least) => ({ when: (state) => state.n <= least, targetNodeId: `at_${least}` }))
    const workflow = workflowOf({ id: 'pick', run: () => ({ n: 2 }), routes }, ...['at_1', 'at_2', 'at_3'].map(says))
    expect(await run(workflow, { n: 0 })).toBe('at_2')
  })

  test.each([
    { code: 'NO_ROUTE', run() {}, routes: [{ when: () => false, complete: () => 1 }] },
    { code: 'MISSING_VALUE', run() {}, routes: [route.deliver('result')] },
    { code: 'INVALID_PATCH', run: () => 'text', routes: [{ complete: () => 1 }] },
  ])('$code is a contract error that names the node', async ({ code, ...node }) => {
    const error = await run(workflowOf(through('before', 'broken'), { id: 'broken', ...node })).catch((error) => error)
    expect(error).toBeInstanceOf(WorkflowContractError)
    expect(error).toMatchObject({ code, nodeId: 'broken', message: expect.stringContaining('Node "broken"') })
    expect(error.stack).toContain('Node "broken"')
  })

  test("passes a node's own error on unchanged, and aborts what the node left running", async () => {
    const error = new RangeError('mine')
    let seen: AbortSignal
    const failing = inNode({}, ({ signal }) => {
      seen = signal
      throw error
    })
    await expect(failing).rejects.toBe(error)
    expect(error.message).toBe('mine')
    expect(seen.aborted).toBe(true)
  })

  test('hands the app to nodes', async () => {
    const app = {}
    expect(await inNode({ app }, (context) => context.app)).toBe(app)
  })

  test('refuses an input that cannot be a state', async () => {
    await expect(run(workflowOf(says('a')), 'text')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  })
})

describe('rounds and ceilings', () => {
  async function walk(nodes, settings) {
    const seen = []
    const note = ({ nodeId, round }) => void seen.push(`${nodeId}${round}`)
    const built = nodes.map(([id, target, startsRound]) => ({ ...through(id, target, note), startsRound }))
    const error = await run(defineWorkflow({ id: 'cycle', nodes: built, ...settings })).catch((error) => error)
    return { seen: seen.join(' '), visits: seen.length, code: error.code }
  }

  // biome-ignore format: a table
  test.each([
    { name: 'the first node is round one', nodes: [['a', 'b'], ['b', 'b', true]], seen: 'a1 b2' },
    { name: 'also when it starts rounds', nodes: [['a', 'b', true], ['b', 'a']], seen: 'a1 b1 a2 b2' },
    { name: 'a named entry comes before round one', nodes: [['a', 'a', true], ['b', 'a']], entryNodeId: 'b', seen: 'b0 a1 a2' },
    { name: 'unless it starts rounds', nodes: [['a', 'b'], ['b', 'a', true]], entryNodeId: 'b', seen: 'b1 a1 b2 a2' },
  ])('$name', async ({ nodes, entryNodeId, seen }) => {
    expect(await walk(nodes, { entryNodeId, maxRounds: 2 })).toMatchObject({ seen, code: 'MAX_ROUNDS' })
  })

  test.each([
    { startsRound: true, settings: {}, visits: 100, code: 'MAX_ROUNDS' },
    { startsRound: false, settings: {}, visits: 1_000, code: 'MAX_NODE_VISITS' },
    { startsRound: false, settings: { maxNodeVisits: 3 }, visits: 3, code: 'MAX_NODE_VISITS' },
  ])('an endless cycle stops after $visits visits', async ({ startsRound, settings, visits, code }) => {
    expect(await walk([['a', 'a', startsRound]], settings)).toMatchObject({ visits, code })
  })
})

describe('cancellation', () => {
  test('stops waiting for a node that ignores the signal, and runs no further node', async () => {
    const controller = new AbortController()
    const release = Promise.withResolvers()
    let reached = false
    const slow = through('slow', 'next', () => release.promise)
    const next = last('next', () => (reached = true))
    const running = run(workflowOf(slow, next), {}, { signal: controller.signal })
    controller.abort('user left')
    await expect(running).rejects.toMatchObject({ code: 'CANCELLED', cause: 'user left', nodeId: 'slow' })
    release.resolve()
    await new Promise(setImmediate)
    expect(reached).toBe(false)
  })

  test('runs nothing under a signal that has already aborted', async () => {
    const running = inNode({}, () => expect.unreachable(), { signal: AbortSignal.abort() })
    await expect(running).rejects.toMatchObject({ code: 'CANCELLED' })
  })

  test("leaves no listener on the app's signal", async () => {
    const { signal } = new AbortController()
    await inNode({ tools: { invoke() {} } }, ({ tools }) => tools.invoke({ toolId: 'any', signal }), { signal })
    expect(getEventListeners(signal, 'abort')).toEqual([])
  })

  test('ends at the deadline, also in a cycle that never yields', async () => {
    await expect(inNode({}, never, { timeoutMs: 5 })).rejects.toMatchObject({ code: 'TIMEOUT' })
    const spin = defineWorkflow({ id: 'spin', nodes: [through('a', 'a')], maxNodeVisits: 5_000_000 })
    await expect(run(spin, {}, { timeoutMs: 5 })).rejects.toMatchObject({ code: 'TIMEOUT' })
  })
})

describe('definitions', () => {
  const withRoutes = (...routes) => [{ ...says('a'), routes }]

  test.each([
    { nodes: [says('a'), says('a')], code: 'DUPLICATE_ID', message: 'Node "a"' },
    { nodes: [through('a', 'typo')], code: 'UNKNOWN_TARGET', message: 'Node "a": routes[0] goes to "typo"' },
    { nodes: [says('a')], entryNodeId: 'typo', code: 'UNKNOWN_TARGET', message: 'entryNodeId is "typo"' },
    { nodes: [], code: 'INVALID_WORKFLOW', message: 'at least one node' },
    { nodes: [says('$step')], code: 'INVALID_WORKFLOW', message: 'reserved' },
    { nodes: [{ id: 'a', routes: [] }], code: 'INVALID_WORKFLOW', message: 'run must be a function' },
    { nodes: withRoutes({}), code: 'INVALID_WORKFLOW', message: 'either a targetNodeId or a complete' },
    { nodes: withRoutes({ targetNodeId: 'a', complete() {} }), code: 'INVALID_WORKFLOW', message: 'either' },
    { nodes: [says('a')], maxRounds: 0, code: 'INVALID_ARGUMENT', message: 'maxRounds must be' },
  ])('refuses with $code: $message', ({ code, message, ...definition }) => {
    const error = thrownBy(() => defineWorkflow({ id: 'bad', ...definition }))
    expect(error).toMatchObject({ code, message: expect.stringContaining(message) })
  })

  test('later changes to the given objects change nothing', async () => {
    const first = through('first', 'end')
    const workflow = workflowOf(first, says('end'))
    first.routes[0].targetNodeId = 'typo'
    first.run = () => expect.unreachable()
    expect(await run(workflow)).toBe('end')
  })

  const base = workflowOf(through('start', 'old'), says('old'))
  const routes = { start: [route.toIf('detour')] }

  test.each([
    { form: 'nodes', added: base.add({ nodes: [says('detour')], routes }) },
    { form: 'a workflow', added: base.add(workflowOf(says('detour')), routes) },
  ])("add of $form puts its routes ahead of a node's own, in a new definition", async ({ added }) => {
    expect(await run(added, { detour: true })).toBe('detour')
    expect(await run(added)).toBe('old')
    expect(await run(base, { detour: true })).toBe('old')
    expect(base.nodes).toHaveLength(2)
  })

  test('added nodes may go to old ones', async () => {
    expect(await run(base.add({ nodes: [through('detour', 'old')], routes }), { detour: true })).toBe('old')
  })

  test.each([
    { name: 'a taken id', addition: { nodes: [says('old')] }, code: 'DUPLICATE_ID' },
    { name: 'wiring to no node', addition: { routes }, code: 'UNKNOWN_TARGET' },
    { name: 'wiring from no node', addition: { routes: { typo: [route('old')] } }, code: 'UNKNOWN_TARGET' },
    { name: "a new node's unknown target", addition: { nodes: [through('new', 'typo')] }, code: 'UNKNOWN_TARGET' },
  ])('add refuses $name', ({ addition, code }) => {
    expect(thrownBy(() => base.add(addition)).code).toBe(code)
  })
})
