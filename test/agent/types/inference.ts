// Compiled, never run. Each @ts-expect-error is a mistake that the compiler has to catch.
import type { LanguageModelV2, LanguageModelV3, LanguageModelV4 } from '@ai-sdk/provider'
import {
  AgentCoreEngine,
  defineTool,
  defineTransport,
  defineWorkflow,
  fromAiSdk,
  type NodeContext,
  type Route,
  requireWorkflowValue,
  route,
  type StepOutcome,
  ToolRegistry,
} from 'stepward/agent'
import * as v from 'valibot'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

interface State {
  name: string
  result?: string
  count?: number
  kind?: 'bug' | 'question'
  groups?: { items: string[] }[]
  outcome?: StepOutcome<string>
  error?: Error
  parent?: State
  raw?: unknown
}

const status = defineWorkflow<State, string>({
  id: 'status',
  nodes: [
    {
      id: 'look_up',
      run: async (state, { tools }) => ({ result: (await tools.invoke({ toolId: 'status', input: state })).value }),
      routes: [route.deliver('result')],
    },
  ],
})
const agent = new AgentCoreEngine({ workflow: status })
expectTypeOf(agent.run({ name: 'demo' })).toEqualTypeOf<Promise<string>>()
expectTypeOf(agent.run(async () => 1)).toEqualTypeOf<Promise<number>>()
expectTypeOf(new AgentCoreEngine().bindWorkflow(status).run({ name: 'demo' })).toEqualTypeOf<Promise<string>>()
// @ts-expect-error the input lacks a name
agent.run({})

defineWorkflow<State>({
  id: 'patches',
  nodes: [
    { id: 'a', routes: [], run: () => {} },
    { id: 'b', routes: [], run: async () => {} },
    { id: 'c', routes: [], run: (state) => (state.count ? { kind: 'bug' } : undefined) },
    { id: 'd', routes: [], run: async (state) => ({ count: requireWorkflowValue(state, 'count') + 1 }) },
    // @ts-expect-error a field of the wrong type
    { id: 'e', routes: [], run: () => ({ count: 'one' }) },
    // @ts-expect-error an unknown field
    { id: 'f', routes: [], run: async () => ({ cuont: 1 }) },
  ],
})

const ownHelper = <Target extends string>(target: Target, path: string) => route.toIfEqual(target, path, true)

export const routes: Route<State, string, 'a' | 'count'>[] = [
  route('a'),
  route.toIfEqual('a', 'kind', 'bug'),
  route.toIfEqual('a', 'raw.any.thing', 1),
  route.toIfEqualWith('a', 'name', 'parent.parent.parent.parent.parent.name'),
  route.toIfNotEmpty('a', 'groups.0.items'),
  route.toIfError('a'),
  route.toIf('count'),
  route.deliverIfReady('parent.name'),
  route.deliverWhenComplete('outcome'),
  ownHelper('a', 'anything'),
  { when: (state) => state.count === 1, complete: (state) => state.name },
  // @ts-expect-error an unknown target
  route('b'),
  // @ts-expect-error an unknown path
  route.toIfDefined('a', 'groups.0.itmes'),
  // @ts-expect-error an unknown second path
  route.toIfEqualWith('a', 'name', 'nmae'),
  // @ts-expect-error a value that the field cannot hold
  route.toIfEqual('a', 'kind', 'bgu'),
  // @ts-expect-error an unknown errorKey
  route.toIfError('a', { errorKey: 'failure' }),
  // @ts-expect-error a field that is no result
  route.deliver('count'),
  // @ts-expect-error a field that is no outcome
  route.deliverWhenComplete('name'),
  // @ts-expect-error a result of the wrong type
  { complete: () => 1 },
]

const checked = defineWorkflow<State, string, { region: string }>()({
  id: 'checked',
  entryNodeId: 'b',
  nodes: [
    { id: 'a', run: (_, { app }) => ({ result: app.region }), routes: [route('b'), { targetNodeId: 'a' }] },
    { id: 'b', run: () => ({ kind: 'bug' }), routes: [route.deliver('result')] },
  ],
})
defineWorkflow<State, string>()({
  id: 'typo',
  // @ts-expect-error an unknown target
  nodes: [{ id: 'a', run() {}, routes: [route.toIfError('c')] }],
})

const inferred = defineWorkflow({
  id: 'inferred',
  nodes: [
    { id: 'a', run: (state: { n: number }) => ({ n: state.n + 1 }), routes: [route('b')] },
    { id: 'b', run: (state) => ({ n: state.n * 2 }), routes: [{ complete: (state) => state.n }] },
  ],
})
expectTypeOf(new AgentCoreEngine({ workflow: inferred }).run({ n: 1 })).toEqualTypeOf<Promise<number>>()
// @ts-expect-error an unknown target
defineWorkflow({ id: 'typo', nodes: [{ id: 'a', run: (_: State) => {}, routes: [route('c')] }] })

const annotated = defineWorkflow({
  id: 'annotated',
  nodes: [
    {
      id: 'a',
      run: async (state: State, context) => ({ result: state.name + context.nodeId }),
      routes: [route.toIfEqual('b', 'kind', 'bug'), route.deliver('result')],
    },
    { id: 'b', run: (state, { round }) => ({ count: state.name.length + round }), routes: [route.deliver('count')] },
  ],
})
// @ts-expect-error the input lacks a name
new AgentCoreEngine({ workflow: annotated }).run({})
// @ts-expect-error an unknown path
defineWorkflow({ id: 'typo', nodes: [{ id: 'a', run: (_: State, _context) => {}, routes: [route.deliver('nmae')] }] })

checked.add({
  nodes: [{ id: 'c', run: (state) => ({ result: state.name }), routes: [route('a')] }],
  routes: { a: [route('c')] },
})
checked.add<{ extra?: number }>({
  nodes: [{ id: 'c', run: () => ({ extra: 1 }), routes: [route.toIfDefined('a', 'extra')] }],
})
checked.add(inferred, { b: [route.toIfDefined('a', 'n')] })
// @ts-expect-error wiring from an unknown node
checked.add({ nodes: [{ id: 'c', run() {}, routes: [] }], routes: { d: [route('c')] } })
// @ts-expect-error wiring to an unknown node
checked.add({ routes: { a: [route('d')] } })

const parent = new AgentCoreEngine({ workflow: checked, app: { region: 'eu' } })
const at = parent.checkpoint({ region: 'us' })
const fork = parent.fork({
  at,
  workflow: {
    nodes: [{ id: 'c', run: (state) => ({ result: state.name }), routes: [route('b')] }],
    routes: { a: [route('c')] },
  },
  resume: (snapshot) => ({ app: { region: snapshot.region } }),
})
expectTypeOf(fork.run({ name: 'demo' })).toEqualTypeOf<Promise<string>>()
parent.fork({ at, workflow: status, routes: { a: [route('look_up')] } })
expectTypeOf(parent.fork({ at, resume: async (app) => ({ app }) })).toExtend<Promise<unknown>>()

const verdict = defineTransport({ id: 'verdict', schema: z.object({ ok: z.boolean() }) })
const list = defineTransport({
  id: 'list',
  schema: v.array(v.string()),
  encode: (input: { topic: string }) => input.topic,
})
const double = defineTool({
  id: 'double',
  inputSchema: z.object({ n: z.number().default(1) }),
  execute: async ({ n }) => n * 2,
})
new ToolRegistry()
  .registerAll([double])
  .register({ id: 'inline', inputSchema: v.string(), execute: (text) => text.length })
new ToolRegistry().register({ id: 'unchecked', execute: (input: { name: string }) => input.name })

export async function ports({ model, tools }: NodeContext) {
  expectTypeOf((await model.invoke({ input: 'hi' })).value).toEqualTypeOf<string>()
  expectTypeOf((await model.invoke({ input: 'hi', transport: verdict })).value).toEqualTypeOf<{ ok: boolean }>()
  expectTypeOf((await model.invoke({ input: { topic: 'x' }, transport: list })).value).toEqualTypeOf<string[]>()
  expectTypeOf((await model.invoke({ input: 'hi', transport: 'list' })).value).toBeUnknown()
  expectTypeOf((await tools.invoke({ tool: double, input: {} })).value).toEqualTypeOf<number>()
  // @ts-expect-error not the transport's input
  await model.invoke({ input: 'hi', transport: list })
  // @ts-expect-error not the tool's input
  await tools.invoke({ tool: double, input: { n: 'one' } })
}

export function adapters(v2: LanguageModelV2, v3: LanguageModelV3, v4: LanguageModelV4) {
  new AgentCoreEngine({ model: { provider: fromAiSdk(v2), transports: [verdict, list] } })
  fromAiSdk(v3, { maxOutputTokens: 100 })
  fromAiSdk(v4, { temperature: 0 })
  // @ts-expect-error an unknown setting
  fromAiSdk(v4, { temprature: 0 })
}
