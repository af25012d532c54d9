import { defineTransport } from 'stepward/agent'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { anthropic, serve, whole } from './provider-server.ts'
import { engineOf, startAgentSteps } from './steps.ts'
import { answering, ask, codeOf, failingOnce, last } from './support.ts'

const { engine, finish } = await startAgentSteps()

/** A stand-in for one attempt, to resume from a checkpoint in ways that a test engine cannot be made to. */
function attemptOf(fields) {
  const span = { setModel() {}, setUsage() {}, setAttributes() {}, withSpan: async (_, body) => body(span) }
  const step = { runId: 'run_1', attempt: 0, idempotencyKey: 'key', withSpan: span.withSpan, ...fields }
  step.saveCheckpoint = async (checkpoint) => void Object.assign(step, { checkpoint: structuredClone(checkpoint) })
  return step
}

describe('an answer that could not be used', () => {
  const transport = defineTransport({ id: 'count', schema: z.number() })

  test.each([
    { name: 'refused by its transport', first: whole(anthropic, 'many'), code: 'MODEL_OUTPUT' },
    {
      name: 'truncated',
      first: [...anthropic.start, ...anthropic.text('1'), ...anthropic.length],
      code: 'MODEL_TRUNCATED',
    },
  ])('is replayed after a crash, and asked for again by a retry of the run: $name', async ({ first, code }) => {
    const { server, provider } = await serve(anthropic, first, whole(anthropic, '12'))
    const agent = engineOf([last('only', (context) => ask(context, { transport }))], {
      model: { provider, transports: [transport] },
    })
    const step = attemptOf({})
    expect(await codeOf(agent.run({}, { step }))).toBe(code)
    const { checkpoint } = step
    expect([await codeOf(agent.run({}, { step: attemptOf({ checkpoint }) })), server.requests.length]).toEqual([
      code,
      1,
    ])
    expect(await agent.run({}, { step: attemptOf({ checkpoint, runId: 'run_2' }) })).toBe(12)
  })
})

test('graphs that a later attempt runs in another order each get their own result', async () => {
  const provider = answering('one', 'two', 'three')
  const agent = engineOf([last('only', async (context, { id }) => `${id} ${await ask(context)}`)], {
    model: { provider },
  })
  const fail = failingOnce()
  const run = await finish(async (step) => {
    const results = []
    for (const id of step.attempt === 0 ? 'ab' : 'cba') results.push(await agent.run({ id }, { step }))
    return fail() ?? results
  })
  expect([run.output, provider.prompts.length]).toEqual([['c three', 'b two', 'a one'], 3])
})

test('a checkpoint that tells graphs apart by their order alone still resumes', async () => {
  const saved = (result) => ({
    position: { nodeId: 'only', visit: 1, round: 1, state: { result }, finished: true },
    spending: { totals: { calls: 0, inputTokens: 0, outputTokens: 0 }, callsByModel: [] },
    answers: [],
  })
  const step = attemptOf({
    checkpoint: { agent_graph_runs: { '["test",null]0': saved('a'), '["test",null]1': saved('b') } },
  })
  const agent = engineOf([last('only', () => 'new')])
  const next = (n) => agent.run({ n }, { step })
  expect([await next(1), await next(2), await next(3)]).toEqual(['a', 'b', 'new'])
})

test('a repeated tool call has the same idempotency key, and no other call has it', async () => {
  const tools = { invoke: ({ idempotencyKey }) => idempotencyKey }
  const attempts = []
  const fail = failingOnce()
  const node = last('only', async (context) => {
    const keyOf = async (input) => (await context.tools.invoke({ toolId: 'charge', input, save: false })).value
    const inputs = attempts.length === 0 ? [1, 1, 2, 3n] : [3n, 2, 1, 1]
    attempts.push((await Promise.all(inputs.map(async (input) => `${input} ${await keyOf(input)}`))).sort())
    fail()
  })
  const body = engineOf([node], { tools }).asStep()
  await finish(body)
  await finish(body)
  expect(attempts[1]).toEqual(attempts[0])
  expect(new Set([...attempts[0], ...attempts[2]]).size).toBe(8)
})

test("the graph's saves keep the step's own fields", async () => {
  const step = attemptOf({ checkpoint: { cursor: 7 } })
  await engineOf([last('only', () => 1)]).run({}, { step })
  expect(step.checkpoint).toEqual({ cursor: 7, agent_graph_runs: expect.any(Object) })
})

test("a step's own checkpoint that is no object is left as it is, and no node runs", async () => {
  const step = attemptOf({ checkpoint: ['note'] })
  const visited = []
  const code = await codeOf(engineOf([last('only', () => visited.push(1))]).run({}, { step }))
  expect([code, step.checkpoint, visited]).toEqual(['CHECKPOINT_MISMATCH', ['note'], []])
})

test.each([
  { mode: 'metadata', message: 'TypeError' },
  { mode: 'content', message: 'no account for Ada' },
])("a span has an error's message only in content mode: $mode", async ({ mode, message }) => {
  const tools = { invoke: () => Promise.reject(new TypeError('no account for Ada')) }
  const node = last('only', (context) => context.tools.invoke({ toolId: 'find' }).catch((error) => error.message))
  const run = await finish(engineOf([node], { tools, execution: { mode } }).asStep())
  const { spans } = await engine.api.get(`/runs/${run.run_id}/trace`)
  expect([run.output, spans.find((span) => span.kind === 'tool').error]).toEqual(['no account for Ada', { message }])
})

test('a Map as a patch or an input is refused, since merging it would lose its entries', async () => {
  const agent = engineOf([{ id: 'only', run: () => new Map([['a', 1]]), routes: [{ complete: () => 1 }] }])
  expect([await codeOf(agent.run({})), await codeOf(agent.run(new Map()))]).toEqual([
    'INVALID_PATCH',
    'INVALID_ARGUMENT',
  ])
})
