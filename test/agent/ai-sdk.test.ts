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
    requestModel: 'gpt-4o',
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

/** Calls a model that streams "ok" and then these parts. */
function invokeStreaming(...parts) {
  const chunks = [{ type: 'text-delta', delta: 'ok' }, ...parts]
  const doStream = async () => ({ stream: simulateReadableStream({ chunks }) })
  const provider = fromAiSdk({ provider: 'old.chat', modelId: 'm', doStream })
  return inNode({ model: { provider } }, ({ model }) => model.invoke({ input: 'hi' }))
}

test.each([
  {
    name: 'cached tokens inside the input',
    usage: { inputTokens: 5, outputTokens: 2, cachedInputTokens: 1 },
    counts: { inputTokens: 5, outputTokens: 2, inputDetails: { cacheRead: 1 } },
  },
  {
    name: 'cached tokens beside the input',
    usage: { inputTokens: 5, outputTokens: 2, cachedInputTokens: 1 },
    providerMetadata: { anthropic: { cacheCreationInputTokens: 3 } },
    counts: { inputTokens: 9, outputTokens: 2, inputDetails: { cacheRead: 1, cacheWrite: 3 } },
  },
  {
    name: 'reasoning inside the output',
    usage: { inputTokens: 5, outputTokens: 9, reasoningTokens: 7, totalTokens: 14 },
    counts: { inputTokens: 5, outputTokens: 9, outputDetails: { reasoning: 7 } },
  },
  {
    name: 'reasoning beside the output',
    usage: { inputTokens: 5, outputTokens: 2, reasoningTokens: 7, totalTokens: 14 },
    counts: { inputTokens: 5, outputTokens: 9, outputDetails: { reasoning: 7 } },
  },
  { name: 'zeros, which are no count', usage: { inputTokens: 0, outputTokens: 0 } },
])('reads the flat usage of version 2 models: $name', async ({ usage, providerMetadata, counts }) => {
  const { invocation } = await invokeStreaming({ type: 'finish', finishReason: 'stop', usage, providerMetadata })
  expect(invocation.usage).toEqual(counts && { model: 'm', requestModel: 'm', provider: 'old', ...counts })
})

test.each([
  { finishReason: 'unknown', code: 'MODEL_INTERRUPTED' },
  { finishReason: 'length', code: 'MODEL_TRUNCATED' },
  { finishReason: { unified: 'other' }, code: 'MODEL_INTERRUPTED' },
  { finishReason: { unified: 'other', raw: 'abort' }, code: 'MODEL_TRUNCATED' },
  { finishReason: { unified: 'other', raw: 'eos' }, code: 'no error' },
])('the finish reason $finishReason gives $code', async ({ finishReason, code }) => {
  expect(await codeOf(invokeStreaming({ type: 'finish', finishReason, usage: {} }))).toBe(code)
})

test.each([
  { error: { type: 'overloaded_error' }, isRetryable: true },
  { error: { type: 'error', error: { code: 503 } }, isRetryable: true },
  { error: { code: 'insufficient_quota' }, isRetryable: false },
  { error: 'broken', isRetryable: false },
])('the unflagged error $error has isRetryable $isRetryable', async ({ error, isRetryable }) => {
  await expect(invokeStreaming({ type: 'error', error })).rejects.toMatchObject({ isRetryable, cause: error })
})

test('a model id in place of a model is refused', () => {
  expect(thrownBy(() => fromAiSdk('openai/gpt-4o')).code).toBe('INVALID_ARGUMENT')
})
