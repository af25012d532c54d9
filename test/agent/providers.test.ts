import { inspect } from 'node:util'
import { ModelError } from 'stepward/agent'
import { describe, expect, test } from 'vitest'
import { APIS, serve, whole } from './provider-server.ts'
import { ask, inNode } from './support.ts'

const failureOf = (model) => inNode({ model }, (context) => ask(context).catch((error) => error))

describe.each(APIS)('$name', (api) => {
  const half = [...api.start, ...api.text('Half')]

  test("a whole answer has the response's model, and its cached and reasoning tokens", async () => {
    const { provider } = await serve(api, whole(api, 'Hello'))
    const { value, invocation } = await inNode({ model: { provider } }, ({ model }) => model.invoke({ input: 'hi' }))
    expect(value).toBe('Hello')
    expect(invocation.usage).toEqual({
      ...api.names,
      requestModel: api.model({}).modelId,
      inputTokens: 1000,
      outputTokens: 50,
      inputDetails: { cacheRead: 800 },
      outputDetails: { reasoning: 20 },
    })
  })

  test.each([
    { name: 'a stream that ends early', events: half, code: 'MODEL_INTERRUPTED', text: 'Half' },
    { name: 'a stream that ends before any text', events: api.start, code: 'MODEL_INTERRUPTED', text: '' },
    { name: 'a cut at the token limit', events: [...half, ...api.length], code: 'MODEL_TRUNCATED', text: 'Half' },
    { name: 'a cut by a filter', events: [...half, ...api.filter], code: 'MODEL_REFUSED', text: 'Half' },
    { name: 'a refusal', events: [...api.start, ...api.refusal('Sorry')], code: 'MODEL_REFUSED', text: 'Sorry' },
    { name: 'an end with no text', events: whole(api, ''), code: 'MODEL_REFUSED', text: '' },
    { name: 'a tool call', events: [...api.start, ...api.toolCall], code: 'MODEL_TOOL_CALL', text: '' },
  ])('$name is $code', async ({ events, code, text }) => {
    const { provider } = await serve(api, events)
    const billed = []
    const error = await failureOf({ provider, onUsage: ({ usage }) => billed.push(usage.outputTokens) })
    const isRetryable = code === 'MODEL_INTERRUPTED'
    expect(error).toBeInstanceOf(ModelError)
    expect([error.code, error.text, error.isRetryable]).toEqual([code, text, isRetryable])
    expect(billed).toEqual(isRetryable ? [] : [50])
    expect(inspect(error)).not.toMatch(/Half|Sorry/)
  })

  test('a broken connection is retryable, and keeps its cause', async () => {
    let connection: { destroy(): void }
    const { provider } = await serve(api, ({ send, response }) => {
      connection = response
      for (const event of half) send(event)
    })
    const error = await failureOf({ provider, onText: ({ text }) => text && connection.destroy() })
    expect(error).toMatchObject({ code: 'MODEL_INTERRUPTED', isRetryable: true, cause: expect.any(Error) })
  })

  test.each([
    { events: api.overloaded, message: 'Try later', isRetryable: true },
    { events: api.invalid, message: 'Bad prompt', isRetryable: false },
  ])(
    '"$message" in mid-stream keeps its flag, its retry-after and its cause',
    async ({ events, message, isRetryable }) => {
      const { provider } = await serve(api, ({ send, response }) => {
        response.setHeader('retry-after', '7')
        for (const event of [...half, ...events]) send(event)
        response.end()
      })
      const error = await failureOf({ provider })
      expect(error).toBeInstanceOf(Error)
      expect(error).toMatchObject({
        message: expect.stringContaining(message),
        isRetryable,
        responseHeaders: { 'retry-after': '7' },
        cause: { message, isRetryable },
      })
    },
  )
})
