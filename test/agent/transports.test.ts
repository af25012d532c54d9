import { AgentCoreEngine, defineTransport } from 'stepward/agent'
import * as v from 'valibot'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { answering, ask, codeOf, inNode, last, thrownBy, watched } from './support.ts'

const verdict = defineTransport({ id: 'verdict', instructions: 'Judge it.', schema: z.object({ ok: z.boolean() }) })
const withVerdict = (...answers) => ({ provider: answering(...answers), transports: [verdict], maxCalls: 2 })

test("the object and the id share the budget and the node's records", async () => {
  const model = withVerdict('{"ok":true}', '```json\n{"ok":false}\n```\n')
  const node = last('judge', async (context) => [
    await ask(context, { transport: verdict }),
    await ask(context, { transport: 'verdict' }),
    await codeOf(ask(context)),
  ])
  const { agent, ofType } = watched([node], { model })
  expect(await agent.run({})).toEqual([{ ok: true }, { ok: false }, 'BUDGET'])
  expect(ofType('model.complete')).toMatchObject(Array(2).fill({ nodeId: 'judge', transportId: 'verdict' }))
  expect(model.provider.prompts[0][0]).toEqual({
    role: 'system',
    content: expect.stringMatching(/^Judge it\..*"ok":\{"type":"boolean"/s),
  })
})

test('works with Valibot, and with an encoding of its own', async () => {
  const transport = defineTransport({
    id: 'list',
    schema: v.array(v.string()),
    encode: ({ topic }) => `List ${topic}`,
    decode: (text) => text.split(','),
  })
  const provider = answering('a,b')
  const value = await inNode({ model: { provider, transports: [transport] } }, (context) =>
    ask(context, { transport, input: { topic: 'letters' } }),
  )
  expect([value, provider.prompts]).toEqual([['a', 'b'], [[{ role: 'user', content: 'List letters' }]]])
})

test.each([
  { answer: 'Sure!', message: 'cannot be decoded' },
  { answer: '{"ok":1}', message: 'does not fit its schema: ok: ' },
])('an answer that $message fails, with its usage recorded', async ({ answer, message }) => {
  const { agent, ofType } = watched([last('a', (context) => ask(context, { transport: verdict }))], {
    model: withVerdict(answer),
  })
  await expect(agent.run({})).rejects.toMatchObject({ code: 'MODEL_OUTPUT', message: expect.stringContaining(message) })
  expect(ofType('model.error')).toMatchObject([{ usage: { inputTokens: 812 } }])
})

test.each(['typo', { ...verdict, id: 'other' }, { ...verdict }])(
  'refuses a transport that is not registered (%#)',
  async (transport) => {
    const model = withVerdict('{}')
    expect(await codeOf(inNode({ model }, (context) => ask(context, { transport })))).toBe('UNKNOWN_TRANSPORT')
    expect(model.provider.prompts).toEqual([])
  },
)

test('installing a model fixes its transports', async () => {
  const transport = { ...verdict }
  const model = { ...withVerdict('{"ok":true}'), transports: [transport] }
  const agent = new AgentCoreEngine({ model })
  Object.assign(model.transports.pop(), { schema: z.never(), decode: () => 'changed' })
  expect(await agent.run((context) => ask(context, { transport }))).toEqual({ ok: true })
})

test.each([
  { transports: [verdict, verdict], code: 'DUPLICATE_ID' },
  { transports: [{ id: 'raw', schema: { type: 'object' } }], code: 'INVALID_ARGUMENT' },
])('a bad list of transports is $code at construction', ({ transports, code }) => {
  expect(thrownBy(() => new AgentCoreEngine({ model: { provider: answering(''), transports } })).code).toBe(code)
})

test('a prepared handle measures for free and calls once', async () => {
  await inNode({ model: { ...withVerdict('ok'), maxInputTokens: 2 } }, async ({ model }) => {
    const handle = model.prepare()
    expect(handle.measure({ input: '12345678' })).toEqual({ characters: 8, tokens: 2, maxInputTokens: 2, fits: true })
    expect(handle.measure({ input: '123456789' }).fits).toBe(false)
    expect(handle.measure({ input: '', transport: verdict }).characters).toBeGreaterThan('Judge it.'.length)
    expect(model.budget().calls).toBe(0)
    expect((await handle.invoke({ input: 'hi' })).value).toBe('ok')
    expect(await codeOf(handle.invoke({ input: 'hi' }))).toBe('HANDLE_USED')
    expect(thrownBy(() => handle.measure({ input: 'hi' })).code).toBe('HANDLE_USED')
    expect(model.budget().calls).toBe(1)
  })
})

test("a prepared handle uses the named model's own token counter", async () => {
  const models = { a: withVerdict(''), b: { ...withVerdict(''), countTokens: (messages) => messages.length * 100 } }
  expect(await inNode({ models }, ({ model }) => model.prepare({ modelId: 'b' }).measure({ input: 'x' }).tokens)).toBe(
    100,
  )
})
