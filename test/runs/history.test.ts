import { expect, test } from 'vitest'
import {
  child,
  foreach,
  keysOf,
  loop,
  MINUTE,
  ONCE,
  parallel,
  range,
  SECOND,
  sleep,
  task,
  tries,
  wait,
  when,
} from '../engine/nodes.ts'
import { inTurn, newEngine } from './engine.ts'

async function eventfulRun(engine) {
  const steps = [
    task('a', { ...ONCE, ...tries(2) }),
    task('skipped', { when: when('input.no', 'exists') }),
    sleep('s', 5),
    wait('w'),
  ]
  const id = await engine.launch(steps, { secret: 'sk-abcdefghijklmnopqrstuvwxyz0123456789' })
  const first = await engine.lease({ worker_id: 'first' })
  await engine.send(first, 'started')
  await engine.fail(first, 'retryable')
  await engine.advance(SECOND)
  await engine.serve(({ input, span_id }) => {
    const span = { span_id: 'f'.repeat(16), parent_span_id: span_id, name: 'call', kind: 'llm', status: 'ok' }
    const text = 'ann@example.com pays with 4242 4242 4242 4242'
    return {
      output: input,
      spans: [{ ...span, start_time: '2027-01-01T00:00:01Z', input: { password: 'hunter2', text } }],
    }
  })
  await engine.advance(SECOND)
  await engine.publish()
  return id
}

test('attempts keep their values and their owner', async () => {
  const engine = newEngine()
  const { run, attempts } = await engine.detail(await eventfulRun(engine))
  const ended = { ended_at: expect.any(String), span_id: expect.stringMatching(/^[0-9a-f]{16}$/) }
  expect(attempts).toMatchObject([
    { ...ended, step_key: 'a', attempt: 0, status: 'failed', lease_owner: 'first', error: { class: 'retryable' } },
    { ...ended, step_key: 'a', attempt: 1, status: 'succeeded', input: run.input, output: run.input, ...ONCE },
    { step_key: 'skipped', kind: 'task', status: 'skipped' },
    { step_key: 's', kind: 'wait', status: 'succeeded' },
    { step_key: 'w', kind: 'wait', status: 'succeeded' },
  ])
})

test('the journal counts from 0 with no gaps, and pages', async () => {
  const engine = newEngine()
  const id = await eventfulRun(engine)
  const events = await engine.journal(id)
  expect(events.map(({ seq }) => seq)).toEqual(range(events.length))
  expect([events[0].kind, events.at(-1).kind]).toEqual(['run_started', 'run_ended'])
  const kinds = 'run_cursor step_leased step_started step_finished step_failed step_skipped run_waiting run_resumed'
  expect(events.map(({ kind }) => kind)).toEqual(expect.arrayContaining(kinds.split(' ')))
  for (const { kind, payload } of events.filter(({ kind }) => kind.startsWith('step_'))) {
    expect(payload, kind).toMatchObject({ step_key: expect.any(String), attempt: expect.any(Number) })
  }
  for (const after of range(events.length + 2)) {
    const page = { events: events.slice(after, after + 2), has_more: after + 2 < events.length }
    expect(await engine.get(`/runs/${id}/events?after=${after - 1}&limit=2`)).toEqual(page)
  }
})

test('a stream resumes after Last-Event-ID, follows the run and closes at its end', async () => {
  const engine = newEngine()
  const id = await engine.launch([sleep('s', MINUTE), task('a')])
  const response = await engine.fetch('GET', `/runs/${id}/events`, undefined, {
    accept: 'text/event-stream',
    'last-event-id': '1',
  })
  const stream = engine.watch(response.text())
  await engine.advance(MINUTE)
  await engine.serve()
  const streamed = [...stream.answer.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data))
  expect(streamed).toEqual((await engine.journal(id)).slice(2))
})

test("a trace has the run, each attempt, sleep, wait and skip, and the body's spans, redacted before storage", async () => {
  const engine = newEngine()
  const id = await eventfulRun(engine)
  const { spans } = await engine.get(`/runs/${id}/trace`)
  const { attempts } = await engine.detail(id)
  const root = spans.find((span) => !span.parent_span_id)
  const under = ({ span_id }) => spans.filter((span) => span.parent_span_id === span_id).map((span) => span.span_id)
  expect(under(root).sort()).toEqual(attempts.map(({ span_id }) => span_id).sort())
  expect(under(attempts[1])).toEqual(['f'.repeat(16)])
  for (const secret of ['hunter2', 'ann@example.com', '4242 4242']) expect(engine.holders(secret)).toEqual([])
  expect(JSON.stringify(spans)).not.toContain('sk-abcdefghijkl')
})

test('every span of a tree hangs from one root', async () => {
  const engine = newEngine()
  await engine.define('inner', [loop('l', task('a'))])
  const id = await engine.launch([parallel('p', [task('a'), child('c', 'inner')]), foreach('f', task('b'))], [1])
  await engine.serve()
  const spans = (
    await inTurn(await engine.tree(id), ({ run_id }) => engine.allPages(`/runs/${run_id}/trace`, 'spans'))
  ).flat()
  const known = new Set(spans.map(({ span_id }) => span_id))
  expect(known.size).toBe(spans.length)
  expect(spans.filter((span) => !known.has(span.parent_span_id))).toHaveLength(1)
})

test('the attempts of a long run come in pages, each once', async () => {
  const engine = newEngine()
  const id = await engine.launch([foreach('f', task('a'))], range(300))
  await engine.report((await engine.claim()).map(({ lease_id }) => ({ lease_id, type: 'complete' })))
  await engine.claim()
  const keys = keysOf(await engine.allPages(`/runs/${id}?limit=37`, 'attempts'))
  expect(keys.sort()).toEqual(
    range(300)
      .map((n) => `f[${n}]`)
      .sort(),
  )
})

test('a span sent twice is shown once, as it ended', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a')])
  const lease = await engine.lease()
  const span = { span_id: 'f'.repeat(16), name: 'call', kind: 'llm', start_time: '2027-01-01T00:00:00Z' }
  await engine.send(lease, 'heartbeat', { spans: [{ ...span, status: 'running' }] })
  await engine.complete(lease, null, { spans: [{ ...span, status: 'ok' }] })
  const { spans } = await engine.get(`/runs/${id}/trace`)
  expect(spans.filter(({ name }) => name === 'call')).toMatchObject([{ status: 'ok', parent_span_id: lease.span_id }])
})
