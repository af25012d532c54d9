import { ROOT_CONTEXT, trace } from '@opentelemetry/api'
import { W3CTraceContextPropagator } from '@opentelemetry/core'
import { createTestEngine } from 'stepward/testing'
import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { handleRequest } from '../../src/server/router.ts'
import { child, SECOND, task } from '../engine/nodes.ts'
import { failing } from '../runs/driver.ts'
import { newEngine } from '../runs/engine.ts'

const [TRACE, SPAN] = ['4bf92f3577b34da6a3ce929d0e0e4736', '00f067aa0ba902b7']
const traceparent = `00-${TRACE}-${SPAN}-01`

async function post(engine, path, body, header) {
  const call = engine.watch(engine.fetch('POST', path, body, { traceparent: header }).then((answer) => answer.json()))
  await engine.advance(SECOND)
  return call.answer
}

/** The trace of a run, and the parent of its span. */
async function placeOf(engine, runId) {
  const [{ trace_id }, { spans }] = [await engine.run(runId), await engine.get(`/runs/${runId}/trace`)]
  return [trace_id, spans[0].parent_span_id]
}

function readByOpenTelemetry(header) {
  const getter = { keys: () => ['traceparent'], get: (_, name) => (name === 'traceparent' ? header : undefined) }
  return trace.getSpanContext(new W3CTraceContextPropagator().extract(ROOT_CONTEXT, {}, getter))
}

test.each([
  [traceparent, '01'],
  [`00-${TRACE}-${SPAN}-00`, '00'],
  [`00-${TRACE}-${SPAN}-03`, '01'],
  [`00-${TRACE}-${SPAN}-02`, '00'],
  [`cc-${TRACE}-${SPAN}-01-what-a-later-version-adds`, '01'],
  [`00-${TRACE}-${SPAN}-01-more`, undefined],
  [`ff-${TRACE}-${SPAN}-01`, undefined],
  [`00-${'0'.repeat(32)}-${SPAN}-01`, undefined],
  [`00-${TRACE}-${'0'.repeat(16)}-01`, undefined],
  [traceparent.toUpperCase(), undefined],
  [`${traceparent}, ${traceparent}`, undefined],
  [traceparent.slice(0, -1), undefined],
  ['', undefined],
])('a start with the traceparent "%s" passes on the flags %s', async (header, flags) => {
  const engine = newEngine()
  await engine.define('flow', [task('a')])
  const { run_id, trace_id } = await post(engine, '/runs', { definition_id: 'flow' }, header)
  const lease = await engine.lease()
  expect(readByOpenTelemetry(header) !== undefined).toBe(flags !== undefined)
  expect(await placeOf(engine, run_id)).toEqual(flags ? [TRACE, SPAN] : [expect.not.stringMatching(TRACE), undefined])
  expect(lease.traceparent).toBe(`00-${trace_id}-${lease.span_id}-${flags ?? '01'}`)
})

test('a child is in the same trace and as unsampled as its root, under the step that began it', async () => {
  const engine = newEngine()
  await engine.define('inner', [task('a')])
  await engine.define('flow', [child('c', 'inner')])
  const { run_id } = await post(engine, '/runs', { definition_id: 'flow' }, `00-${TRACE}-${SPAN}-00`)
  const lease = await engine.lease()
  expect(lease.traceparent).toBe(`00-${TRACE}-${lease.span_id}-00`)
  expect(await placeOf(engine, lease.run_id)).toEqual([TRACE, (await engine.detail(run_id)).attempts[0].span_id])
})

test("a retry goes under its request's span, or else where the run before it did", async () => {
  const engine = newEngine()
  await engine.define('flow', [task('a')])
  const first = await post(engine, '/runs', { definition_id: 'flow' }, traceparent)
  await engine.serve(failing('a'))
  const second = await engine.retry(first.run_id)
  await engine.serve(failing('a'))
  const other = ['a'.repeat(32), 'b'.repeat(16)]
  const third = await post(engine, `/runs/${second}/retry`, {}, `00-${other.join('-')}-01`)
  expect([await placeOf(engine, second), await placeOf(engine, third.run_id)]).toEqual([[TRACE, SPAN], other])
})

test('a batch and a hook honour it, and a debounced run stays in the trace of its first start', async () => {
  const engine = newEngine()
  await engine.define('flow', { steps: [task('a')], limits: { debounce: { key: '${input.k}', period_ms: 9_000 } } })
  const start = { definition_id: 'flow', input: { k: 1 } }
  const { runs } = await post(engine, '/runs/batch', { runs: [start] }, traceparent)
  await engine.post('/runs', start)
  await engine.put('/hooks/h', { verify: { scheme: 'token', secret: 'a-token' }, start: { definition_id: 'flow' } })
  const init = { method: 'POST', headers: { traceparent }, body: '{"k":2}' }
  const delivery = new Request('http://engine.test/v1/hooks/default/h?token=a-token', init)
  const hooked = await (await handleRequest(delivery, engine.world.request())).json()
  for (const { run_id } of [runs[0], hooked]) expect(await placeOf(engine, run_id)).toEqual([TRACE, SPAN])
})

test('a body and each attempt of its steps from code get the traceparent of their own span', async () => {
  const seen = {}
  const note = ({ stepKey, attempt }, { traceparent }) => {
    seen[`${stepKey} ${attempt}`] = traceparent
  }
  const flow = workflow({ id: 'flow' }).agent('chat', async (ctx) => {
    note(ctx, ctx)
    await ctx.step('unasked', (step) => note(step, ctx))
    await ctx.step('asked', (step) => note(step, step), { effect: 'at_most_once' })
    const secondTry = (step) => {
      note(step, step)
      if (step.attempt === 0) throw new Error('not yet')
    }
    await ctx.step('again', secondTry, { retry: { maxAttempts: 2, anyThrow: true } })
  })
  const { client } = await createTestEngine({ workflows: [flow], worker: { onStepFailure() {} } })
  const { run_id } = await client.runs.startAndWait(flow, undefined, { traceparent })
  const { attempts } = await client.runs.get(run_id)
  expect(new Set(Object.values(seen)).size).toBe(5)
  expect(seen).toEqual(
    Object.fromEntries(attempts.map((it) => [`${it.step_key} ${it.attempt}`, `00-${TRACE}-${it.span_id}-01`])),
  )
  expect((await client.runs.start({ definitionId: 'flow', traceparent })).trace_id).toBe(TRACE)
  expect((await client.runs.start(flow, undefined, { traceparent: 'no\nheader' })).trace_id).not.toBe(TRACE)
})
