import { generateText, isStepCount, streamText } from 'ai'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { durable } from '../../src/ai/index.ts'
import { Client, validChunks, Worker, workflow } from '../../src/sdk/index.ts'
import { APIS, serve, whole } from '../agent/provider-server.ts'
import { startTestEngine } from '../support/engine.ts'
import { toolOf } from './support.ts'

// The providers' own packages over HTTP, in a polling worker against the engine in workerd.
const bodies = []
const flow = workflow({ id: 'providers', limits: { maxCostUsd: 1 } })
  .agent('chat', (ctx, position) => bodies[position](ctx))
  .output('${steps.chat.output}')
const engine = await startTestEngine()
const client = new Client(engine)
const worker = new Worker(client, { onStepFailure() {} }).register(flow)

beforeAll(() => Promise.race([worker.serve(), worker.ready()]))
afterAll(() => worker.stop().finally(engine.stop))

async function runWith(ask, api, ...replies) {
  const { server } = await serve(api, ...replies)
  const model = api.model({ baseURL: server.url, apiKey: 'test' })
  const options = { model, tools: { find: toolOf(() => 'found') }, retry: { maxAttempts: 3, initialMs: 1 } }
  const body = async (ctx) =>
    (await ask({ ...durable(ctx, 'ai', options), prompt: 'hi', stopWhen: isStepCount(3) })).text
  const { run_id } = await client.runs.start(flow, bodies.push(body) - 1)
  const run = await client.runs.wait(run_id)
  const chunks = validChunks(await Array.fromAsync(client.runs.stream(run_id))).map(({ chunk }) => chunk)
  return { run, chunks, requests: server.requests, text: chunks.flatMap(({ delta }) => delta ?? []).join('') }
}

const json =
  (status, body) =>
  ({ response }) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
const refusal = (status) => json(status, { type: 'error', error: { type: 'error', message: `Refused with ${status}` } })

describe.each(APIS)('$name', (api) => {
  const half = [...api.start, ...api.text('Half')]

  test("a tool loop is streamed, and each call is priced as the response's model", async () => {
    const { run, chunks, requests } = await runWith(streamText, api, [...api.start, ...api.toolCall], whole(api, 'Hi'))
    expect(run).toMatchObject({ status: 'succeeded', output: 'Hi' })
    expect(JSON.stringify(requests[1])).toContain('found')
    expect(chunks).toContainEqual({ type: 'tool-output-available', toolCallId: 'c', output: 'found' })
    const calls = (await client.runs.trace(run.run_id)).spans.filter(({ kind }) => kind === 'model')
    const usage = { input_tokens: 1000, output_tokens: 50, input_details: { cache_read: 800 } }
    expect(calls).toMatchObject(Array(2).fill({ ...api.names, usage }))
    expect(run.cost_usd).toBeGreaterThan(0)
  })

  test.each([
    { name: 'a 429', first: refusal(429) },
    { name: 'a 503', first: refusal(503) },
    { name: 'a dropped connection', first: ({ response }) => response.destroy() },
    { name: 'a stream that ends early', first: half },
    { name: 'an overload in mid-stream', first: [...half, ...api.overloaded] },
    {
      name: 'a connection that breaks in mid-stream',
      first({ send, response }) {
        for (const event of half) send(event)
        response.write('\n', () => response.destroy())
      },
    },
  ])('after $name the answer comes once and whole', async ({ first }) => {
    const { run, text, requests } = await runWith(streamText, api, first, whole(api, 'Whole'))
    expect([run.output, text, requests.length]).toEqual(['Whole', 'Whole', 2])
  })

  test.each([
    { name: 'a 400', reply: refusal(400), error: 'Refused with 400', tries: 1 },
    { name: 'a bad prompt in mid-stream', reply: [...half, ...api.invalid], error: 'Bad prompt', tries: 1 },
    { name: 'a 500 each time', reply: refusal(500), error: 'Refused with 500', tries: 3 },
  ])('$name fails the body after $tries', async ({ reply, error, tries }) => {
    const { run, requests } = await runWith(streamText, api, reply)
    expect([run.status, run.error, requests.length]).toEqual(['failed', expect.stringContaining(error), tries])
  })

  test('an answer that is cut at the token limit is an answer', async () => {
    const { run, requests } = await runWith(streamText, api, [...half, ...api.length])
    expect([run.output, requests.length]).toEqual(['Half', 1])
  })
})

test('generateText is retried and priced, and writes nothing to the stream', async () => {
  const completion = {
    model: 'gpt-4o-2024-08-06',
    choices: [{ index: 0, message: { role: 'assistant', content: 'Hi' }, finish_reason: 'stop' }],
    usage: { prompt_tokens: 1000, completion_tokens: 100 },
  }
  const { run, chunks, requests } = await runWith(generateText, APIS[0], refusal(429), json(200, completion))
  expect([run.output, run.cost_usd, chunks, requests.length]).toEqual(['Hi', 0.0035, [], 2])
})
