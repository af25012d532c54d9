import { ROOT_CONTEXT, trace } from '@opentelemetry/api'
import { W3CTraceContextPropagator } from '@opentelemetry/core'
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base'
import * as names from '@opentelemetry/semantic-conventions/incubating'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Client, Worker, workflow } from '../../src/sdk/index.ts'
import { serveOnLoopback } from '../push/loopback.ts'
import { startTestEngine } from '../support/engine.ts'
import { decodeRequest, pathsOf, spansOf } from './otlp.ts'

const tracer = new BasicTracerProvider().getTracer('shop')
const propagator = new W3CTraceContextPropagator()

test("OpenTelemetry decodes a tree's spans, under the caller's span and above a body's own", async () => {
  const [spans, calls] = [[], []]
  const collector = await serveOnLoopback(async (request) => {
    calls.push([new URL(request.url).pathname, request.headers.get('authorization')])
    spans.push(...spansOf(decodeRequest(request.headers.get('content-type'), await request.bytes())))
    return new Response()
  })
  // As under `stepward dev`. The runtime's own spans must not arrive.
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', collector.url)
  onTestFinished(() => void vi.unstubAllEnvs())
  const engine = await startTestEngine({
    variables: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_EXPORTER_OTLP_HEADERS: 'Authorization=Bearer%20t' },
  })
  onTestFinished(() => engine.stop())

  const usage = { inputTokens: 900, outputTokens: 40, inputDetails: { cacheRead: 100, cacheWrite: 50 } }
  const draft = workflow({ id: 'draft' }).agent('write', (ctx) =>
    ctx.withSpan('answer', (span) => {
      span.setModel('claude-sonnet-4', 'anthropic')
      span.addUsage({ ...usage, outputDetails: { reasoning: 7 } })
    }),
  )
  const order = workflow({ id: 'order' })
    .step('charge', (ctx) => {
      const parent = propagator.extract(ROOT_CONTEXT, ctx, { keys: Object.keys, get: Reflect.get })
      const own = tracer.startSpan('payment service', {}, parent)
      spans.push({ ...own.spanContext(), name: own.name, parentSpanId: own.parentSpanContext.spanId })
    })
    .subworkflow('reply', { definition: draft })
  const client = new Client(engine)
  const worker = new Worker(client).register(order)
  void worker.serve()

  const caller = tracer.startSpan('checkout')
  const carrier = {}
  propagator.inject(trace.setSpan(ROOT_CONTEXT, caller), carrier, { set: Reflect.set })
  spans.push({ ...caller.spanContext(), name: caller.name })
  const before = Date.now()
  await client.runs.startAndWait(order, undefined, carrier)
  await worker.stop()

  await expect
    .poll(() => pathsOf(spans), { timeout: 30_000 })
    .toEqual([
      'checkout',
      'checkout > order',
      'checkout > order > charge',
      'checkout > order > charge > payment service',
      'checkout > order > reply',
      'checkout > order > reply > draft',
      'checkout > order > reply > draft > write',
      'checkout > order > reply > draft > write > answer',
    ])
  expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([caller.spanContext().traceId]))
  const answer = spans.find(({ name }) => name === 'answer')
  expect(answer.attributes).toMatchObject({
    [names.ATTR_GEN_AI_OPERATION_NAME]: names.GEN_AI_OPERATION_NAME_VALUE_CHAT,
    [names.ATTR_GEN_AI_PROVIDER_NAME]: 'anthropic',
    [names.ATTR_GEN_AI_REQUEST_MODEL]: 'claude-sonnet-4',
    [names.ATTR_GEN_AI_RESPONSE_MODEL]: 'claude-sonnet-4',
    [names.ATTR_GEN_AI_USAGE_INPUT_TOKENS]: 900,
    [names.ATTR_GEN_AI_USAGE_OUTPUT_TOKENS]: 40,
    [names.ATTR_GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS]: 100,
    [names.ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS]: 50,
    [names.ATTR_GEN_AI_USAGE_REASONING_OUTPUT_TOKENS]: 7,
  })
  const times = [
    before,
    ...[answer.startTimeUnixNano, answer.endTimeUnixNano].map((nanos) => Number(BigInt(nanos) / 1_000_000n)),
    Date.now(),
  ]
  expect(times).toEqual(times.toSorted())
  expect([calls[0], engine.logs]).toEqual([['/v1/traces', 'Bearer t'], []])
})
