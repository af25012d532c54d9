import { AgentCoreEngine, defineTool, ToolRegistry } from 'stepward/agent'
import * as v from 'valibot'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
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

const echo = { id: 'echo', execute: (input) => input }
const registryOf = (...tools) => new ToolRegistry().registerAll(tools)

describe('binding', () => {
  const workflow = workflowOf(
    last('a', async (context) => [
      await ask(context),
      (await context.tools.invoke({ toolId: 'echo', input: 1 })).value,
    ]),
  )
  const parts = { workflow, model: { provider: answering('hi') }, tools: registryOf(echo) }
  const bound = () => new AgentCoreEngine().bindWorkflow(workflow).bindModel(parts.model).bindToolRuntime(parts.tools)

  test.each([
    { from: 'the constructor', make: () => new AgentCoreEngine(parts) },
    { from: 'chained bind calls', make: bound },
  ])('takes each part once, from $from', async ({ make }) => {
    const agent = make()
    expect(await agent.run({})).toEqual(['hi', 1])
    const again = [
      () => agent.bindWorkflow(workflow),
      () => agent.bindModel(parts.model),
      () => agent.bindToolRuntime(parts.tools),
      () => agent.bindModelRuntime(new RequestRunner(1)),
    ]
    for (const bind of again) expect(thrownBy(bind).code).toBe('ALREADY_BOUND')
  })

  test.each([
    { missing: 'workflow', fix: 'bindWorkflow' },
    { missing: 'model', fix: 'bindModel' },
    { missing: 'tools', fix: 'bindToolRuntime' },
  ])('says how to bind a missing $missing', async ({ missing, fix }) => {
    const running = new AgentCoreEngine({ ...parts, [missing]: undefined }).run({})
    await expect(running).rejects.toMatchObject({ code: 'NOT_BOUND', message: expect.stringContaining(fix) })
  })
})

describe('the registry', () => {
  test('refuses a repeated id, and then registers none of the batch', () => {
    const tools = new ToolRegistry().register(echo)
    expect(thrownBy(() => tools.registerAll([{ ...echo, id: 'new' }, echo])).code).toBe('DUPLICATE_ID')
    expect(tools.list()).toEqual([echo])
  })

  test('names the node and the known tools for an unknown one', async () => {
    const running = inNode({ tools: registryOf(echo) }, ({ tools }) => tools.invoke({ toolId: 'typo' }))
    await expect(running).rejects.toMatchObject({
      code: 'UNKNOWN_TOOL',
      message: expect.stringMatching(/"only".*"typo".*"echo"/),
    })
  })

  test.each([
    { library: 'Zod', inputSchema: z.object({ n: z.number().default(2) }), outputSchema: z.number().max(10) },
    {
      library: 'Valibot',
      inputSchema: v.object({ n: v.optional(v.number(), 2) }),
      outputSchema: v.pipe(v.number(), v.maxValue(10)),
    },
  ])('checks input and output with $library', async ({ inputSchema, outputSchema }) => {
    const tool = defineTool({ id: 'double', inputSchema, outputSchema, execute: ({ n }) => n * 2 })
    const call = (input) => inNode({ tools: registryOf(tool) }, ({ tools }) => tools.invoke({ tool, input }))
    expect((await call({})).value).toBe(4)
    await expect(call({ n: 'x' })).rejects.toMatchObject({
      code: 'TOOL_INPUT',
      message: expect.stringContaining('schema: n: '),
    })
    expect(await codeOf(call({ n: 6 }))).toBe('TOOL_OUTPUT')
  })
})

class Handwritten {
  #execute
  constructor(execute) {
    this.#execute = execute
  }
  invoke(request) {
    return this.#execute(request.input, request)
  }
}

describe.each([
  { kind: 'a registry', runtime: (execute) => registryOf({ id: 'work', execute }) },
  { kind: 'a handwritten binding', runtime: (execute) => new Handwritten(execute) },
])('with $kind', ({ runtime }) => {
  test('a call resolves to its value and invocation, and is recorded under its node', async () => {
    const call = last('second', ({ tools }) => tools.invoke({ toolId: 'work', input: 20 }))
    const { agent, ofType } = watched([through('first', 'second'), call], { tools: runtime((n) => n + 1) })
    const { value, invocation } = await agent.run({})
    expect(value).toBe(21)
    expect(invocation).toMatchObject({ toolId: 'work', nodeId: 'second' })
    expect(ofType('tool.complete')).toMatchObject([{ toolId: 'work', nodeId: 'second', invocationId: invocation.id }])
  })

  test("the call's signal ends that call only, and a late return is no success", async () => {
    const late = Promise.withResolvers()
    const signals = []
    const tools = runtime((input, { signal }) => signals.push(signal) && input)
    const node = last('a', async (context) => {
      const controller = new AbortController()
      const call = context.tools.invoke({ toolId: 'work', input: late.promise, signal: controller.signal })
      controller.abort()
      const code = await codeOf(call)
      late.resolve('late')
      return [code, (await context.tools.invoke({ toolId: 'work', input: 'next' })).value]
    })
    const { agent, ofType } = watched([node], { tools })
    expect(await agent.run({})).toEqual(['CANCELLED', 'next'])
    expect(signals.map((signal) => signal.aborted)).toEqual([true, false])
    expect([ofType('tool.error').length, ofType('tool.complete').length]).toEqual([1, 1])
  })

  test('a value returned right after the abort is no success either', async () => {
    const controller = new AbortController()
    const tools = runtime(() => controller.abort() ?? 'done')
    const running = inNode({ tools }, (context) => context.tools.invoke({ toolId: 'work', signal: controller.signal }))
    expect(await codeOf(running)).toBe('CANCELLED')
  })

  test("the call's signal cannot outlast the run's deadline", async () => {
    let seen: AbortSignal
    let call: Promise<unknown>
    const tools = runtime((_, { signal }) => {
      seen = signal
      return never()
    })
    const signal = new AbortController().signal
    const running = inNode({ tools }, (context) => (call = context.tools.invoke({ toolId: 'work', signal })), {
      timeoutMs: 250,
    })
    expect([await codeOf(running), await codeOf(call), seen.aborted]).toEqual(['TIMEOUT', 'TIMEOUT', true])
  })

  test("a call that outlives its run still ends with the run's signal", async () => {
    const controller = new AbortController()
    const leaveRunning = (context) => ({ code: codeOf(context.tools.invoke({ toolId: 'work' })) })
    const { code } = await inNode({ tools: runtime(never) }, leaveRunning, { signal: controller.signal })
    controller.abort()
    expect(await code).toBe('CANCELLED')
  })

  test('a call whose signal has already aborted is not made', async () => {
    const tools = runtime(() => expect.unreachable())
    expect(
      await codeOf(
        inNode({ tools }, (context) => context.tools.invoke({ toolId: 'work', signal: AbortSignal.abort() })),
      ),
    ).toBe('CANCELLED')
  })
})
