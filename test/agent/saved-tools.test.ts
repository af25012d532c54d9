import { expect, test, vi } from 'vitest'
import { crashOnce, finishInKit, graphOf } from './in-kit.ts'
import { answering, ask, failingOnce, last } from './support.ts'

/** What release 0.1.0 saved, and gave its tool, for the last test's graph. */
const RELEASED = {
  checkpoint: {
    agent_graph_runs: {
      '["test",null]0': {
        position: { nodeId: 'only', visit: 1, round: 1, state: {} },
        spending: { totals: { calls: 1, inputTokens: 0, outputTokens: 0 }, callsByModel: [['default', 1]] },
        answers: [{ key: '197d8ec32a33ade3ce86669e15a84672', text: 'saved' }],
        id: 'e66434e9b5e13002e18e76f8b3ee96d3:0',
      },
    },
  },
  toolKey: 'a4df1b6b34114fb702dc3718a04e59ae',
}

const MIB = 1024 * 1024
const call = async ({ tools }, input = undefined, more = {}) =>
  (await tools.invoke({ toolId: 'tool', input, ...more })).value

/** A graph of one node, which fails once after `run`. */
function graph(invoke, run, options = {}) {
  const fail = failingOnce()
  const node = last('only', async (context) => {
    const result = await run(context)
    return fail() ?? result
  })
  return graphOf([node], { tools: { invoke }, ...options })
}

test.each([
  ['a crash', crashOnce],
  ['a retry', undefined],
])('a finished call is not made again after %s', async (_, prepare) => {
  let made = 0
  const run = async ({ tools }) => {
    const results = await Promise.all(['a', 'a', 'b'].map((input) => tools.invoke({ toolId: 'tool', input })))
    return results.map(({ value, invocation }) => `${value} ${invocation.replayed}`)
  }
  const { output } = await finishInKit(graph(({ input }) => input + ++made, run).asStep(), prepare)
  expect([output, made]).toEqual([['a1 true', 'a2 true', 'b3 true'], 3])
})

test.each([
  ['nothing', undefined, 1],
  ['dates, bytes and URLs', { at: new Date(5), file: new Uint8Array([0, 255]), to: new URL('https://a.test/') }, 1],
  ['a member named like a tag', { $date: 'soon' }, 1],
  ['a Map', new Map([[1, 2]]), 2],
  ['a Buffer', Buffer.from('text'), 2],
  ['a BigInt', { amount: 1n }, 2],
  ['95 levels', JSON.parse('['.repeat(95) + ']'.repeat(95)), 2],
  ['90 levels', JSON.parse('['.repeat(90) + ']'.repeat(90)), 1],
  ['more than a checkpoint holds', 'x'.repeat(4 * MIB), 2],
])('a result of %s is the same in the next attempt', async (_, result, calls) => {
  const invoke = vi.fn((_request) => result)
  const seen = []
  const run = await finishInKit(graph(invoke, async (context) => seen.push(await call(context))).asStep())
  expect([run.status, invoke.mock.calls.length]).toEqual(['succeeded', calls])
  expect(seen).toStrictEqual([result, result])
  expect(new Set(invoke.mock.calls.map(([request]) => request.idempotencyKey)).size).toBe(1)
})

test('the largest result gives way to a model answer that would not fit beside it', async () => {
  const provider = answering('y'.repeat(2 * MIB))
  const invoke = vi.fn(({ input }) => 'x'.repeat(input))
  const run = async (context) => [await call(context, 3 * MIB), await call(context, 1), await ask(context)].length
  const { output } = await finishInKit(graph(invoke, run, { model: { provider } }).asStep())
  expect([output, provider.prompts.length]).toEqual([3, 1])
  expect(invoke.mock.calls.map(([{ input }]) => input)).toEqual([3 * MIB, 1, 3 * MIB])
})

test('what a node does to a result is not saved', async () => {
  const run = async (context) => (await call(context)).push(await call(context, 'later'))
  expect((await finishInKit(graph(() => [], run).asStep())).output).toBe(1)
})

test('a call that the node made again after a failure is not made a third time', async () => {
  const invoke = vi.fn().mockRejectedValueOnce(new Error('busy')).mockResolvedValueOnce(1).mockResolvedValue(2)
  const run = async (context) => [await call(context).catch(() => call(context)), await call(context)]
  const { output } = await finishInKit(graph(invoke, run).asStep(), crashOnce)
  expect([output, invoke.mock.calls.length]).toEqual([[1, 2], 3])
})

test('inputs that JSON cannot tell apart never get each other’s result', async () => {
  const inputs = [new Map([['to', 'ada']]), new Map([['to', 'bob']])]
  const agent = graph(
    ({ input }) => input.get('to'),
    (context) => call(context, inputs.shift()),
  )
  expect((await finishInKit(agent.asStep())).output).toBe('bob')
})

test('a call with save: false is made again', async () => {
  let polls = 0
  const run = (context) => call(context, null, { save: false })
  expect((await finishInKit(graph(() => ++polls, run).asStep())).output).toBe(2)
})

test('calls that end together share their saves', async () => {
  const saves = []
  const node = last('only', (context) => Promise.all(Array.from({ length: 200 }, (_, index) => call(context, index))))
  const { output } = await finishInKit((ctx) => {
    const saveCheckpoint = (checkpoint) => saves.push(checkpoint) && ctx.saveCheckpoint(checkpoint)
    const step = { ...ctx, signal: ctx.signal, saveCheckpoint }
    return graphOf([node], { tools: { invoke: ({ input }) => input } }).run({}, { step })
  })
  expect(output).toHaveLength(200)
  expect(saves.length).toBeLessThanOrEqual(3)
})

test.each(['its own', "its body's"])('a graph in a step from code resumes, given %s context', async (whose) => {
  const invoke = vi.fn(() => 'paid')
  const agent = graph(invoke, (context) => call(context))
  const { output } = await finishInKit((ctx) =>
    ctx.step('graph', (own) => agent.run({}, { step: whose === 'its own' ? own : ctx }), { retry: { maxAttempts: 2 } }),
  )
  expect([output, invoke.mock.calls.length]).toEqual(['paid', 1])
})

test('a checkpoint that 0.1.0 saved in mid-node resumes, and its tool call keeps its key', async () => {
  const provider = answering('asked again')
  const node = last('only', async (context) => [await ask(context), await call(context, { amount: 5 })])
  const agent = graphOf([node], { model: { provider }, tools: { invoke: ({ idempotencyKey }) => idempotencyKey } })
  const { output } = await finishInKit((ctx) =>
    agent.run({}, { step: { ...ctx, signal: ctx.signal, idempotencyKey: 'key', checkpoint: RELEASED.checkpoint } }),
  )
  expect(output).toEqual(['saved', RELEASED.toolKey])
})
