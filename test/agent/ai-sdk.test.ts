import { once } from 'node:events'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { simulateReadableStream } from 'ai'
import { defineTransport, fromAiSdk } from 'stepward/agent'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { startModelServer, USAGE } from './model-server.ts'
import { ask, codeOf, inNode, thrownBy } from './support.ts'

async function served(answer, settings = {}) {
  const server = await startModelServer(answer)
  onTestFinished(server.stop)
  const openai = createOpenAICompatible({
    name: 'openai',
    baseURL: server.url,
    includeUsage: true,
    supportsStructuredOutputs: true,
  })
  return { server, provider: fromAiSdk(openai('gpt-4o'), settings) }
}

test('streams text as it arrives, with messages, settings and usage', async () => {
  const firstPiece = Promise.withResolvers()
  const details = { prompt_tokens_details: { cached_tokens: 800 }, completion_tokens_details: { reasoning_tokens: 7 } }
  const { server, provider } = await served(
    async (_, reply) => {
      reply.text('Hel')
      await firstPiece.promise
      reply.finish('lo', { ...USAGE, ...details })
    },
    { temperature: 0.2 },
  )
  const input = ['system', 'user', 'assistant', 'user'].map((role) => ({ role, content: `from ${role}` }))
  const { value, invocation } = await inNode({ model: { provider, onText: firstPiece.resolve } }, ({ model }) =>
    model.invoke({ input }),
  )
  expect(value).toBe('Hello')
  expect(server.requests).toMatchObject([{ model: 'gpt-4o', stream: true, temperature: 0.2, messages: input }])
  expect(invocation.usage).toEqual({
    model: 'gpt-4o',
    provider: 'openai',
    inputTokens: 812,
    outputTokens: 37,
    inputDetails: { cacheRead: 800 },
    outputDetails: { reasoning: 7 },
  })
})

test("asks for a transport's schema", async () => {
  const { server, provider } = await served((_, reply) => reply.finish('{"n":4}'))
  const transport = defineTransport({ id: 'count', schema: z.object({ n: z.number() }) })
  expect(
    await inNode({ model: { provider, transports: [transport] } }, (context) => ask(context, { transport })),
  ).toEqual({ n: 4 })
  expect(server.requests[0].response_format).toMatchObject({
    type: 'json_schema',
    json_schema: { name: 'count', schema: { required: ['n'] } },
  })
})

test('an abort closes the connection', async () => {
  const controller = new AbortController()
  let closed: Promise<unknown>
  const { provider } = await served((_, reply) => {
    closed = once(reply.response, 'close')
    reply.text('and so on')
  })
  const model = { provider, onText: () => controller.abort() }
  expect(await codeOf(inNode({ model }, (context) => ask(context), { signal: controller.signal }))).toBe('CANCELLED')
  await closed
})

test('an HTTP error is thrown as the AI SDK made it, after one request', async () => {
  const { server, provider } = await served((_, { response }) =>
    response.writeHead(429).end('{"error":{"message":"slow down"}}'),
  )
  await expect(inNode({ model: { provider } }, (context) => ask(context))).rejects.toMatchObject({
    message: 'slow down',
    statusCode: 429,
  })
  expect(server.requests).toHaveLength(1)
})

test.each([
  { name: 'an error in the stream', last: { error: { message: 'overloaded' } }, message: /overloaded/ },
  { name: 'a stream that just stops', last: { choices: [] }, message: /finish reason|ended with an error/ },
])('$name is no answer', async ({ last, message }) => {
  const { provider } = await served((_, reply) => {
    reply.text('half')
    reply.send(last)
    reply.response.end()
  })
  await expect(inNode({ model: { provider } }, (context) => ask(context))).rejects.toThrow(message)
})

test('reads the flat usage of version 2 models', async () => {
  const chunks = [
    { type: 'finish', finishReason: 'stop', usage: { inputTokens: 5, outputTokens: 2, cachedInputTokens: 1 } },
  ]
  const provider = fromAiSdk({
    provider: 'old.chat',
    modelId: 'm',
    doStream: async () => ({ stream: simulateReadableStream({ chunks }) }),
  })
  const { invocation } = await inNode({ model: { provider } }, ({ model }) => model.invoke({ input: 'hi' }))
  expect(invocation.usage).toEqual({
    model: 'm',
    provider: 'old',
    inputTokens: 5,
    outputTokens: 2,
    inputDetails: { cacheRead: 1 },
  })
})

test('a model id in place of a model is refused', () => {
  expect(thrownBy(() => fromAiSdk('openai/gpt-4o')).code).toBe('INVALID_ARGUMENT')
})
