import { describe, expect, test } from 'vitest'
import {
  child,
  DAY,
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
import { failing, refusal } from './driver.ts'
import { inTurn, newEngine } from './engine.ts'

const UNKNOWN = `run_${'0'.repeat(32)}`
const idsOf = (runs) => runs.map(({ run_id }) => run_id)

describe('starting', () => {
  test('a run shows where it is and what bounds it', async () => {
    const engine = newEngine()
    const limits = { max_steps: 5, max_cost_usd: 2, run_timeout_ms: DAY }
    await engine.define('flow', { steps: [task('a', { input: '${run}' })], limits })
    const run = await engine.post('/runs', {
      definition_id: 'flow',
      correlation: { user_id: 'u' },
      idempotency_key: 'i',
    })
    const identity = {
      ...{
        run_id: run.run_id,
        root_run_id: run.run_id,
        project: 'default',
        definition_id: 'flow',
        definition_version: 1,
      },
      correlation: { project: 'default', run_id: run.run_id, user_id: 'u' },
    }
    expect(run).toMatchObject({
      ...identity,
      ...{ status: 'running', depth: 0, cost_usd: 0, max_steps: 5, max_cost_usd: 2, idempotency_key: 'i' },
      ...{ created_at: '2027-01-01T00:00:00.000Z', deadline_at: '2027-01-02T00:00:00.000Z' },
      cursor: { index: 0, construct: 'task', step_key: 'a' },
      trace_id: expect.stringMatching(/^[0-9a-f]{32}$/),
    })
    expect((await engine.lease()).input).toEqual(identity)
  })

  test('one idempotency key gives one run, even after a publish, and refuses another request', async () => {
    const engine = newEngine()
    for (const id of ['flow', 'other']) await engine.define(id, [task('a')])
    await engine.define('flow', [task('a')], { project: 'elsewhere' })
    const key = { idempotency_key: 'order-1' }
    const racing = range(10).map(() => engine.watch(engine.open.start('flow', { a: 1, b: 2 }, key)))
    await engine.advance(SECOND)
    await engine.define('flow', [task('b')])
    const id = await engine.start('flow', { b: 2, a: 1 }, key)
    expect(new Set(racing.map(({ answer }) => answer))).toEqual(new Set([id]))
    expect(keysOf(await engine.serve())).toEqual(['a'])
    expect((await refusal(engine.start('flow', { a: 2 }, key))).http).toBe(409)
    expect((await refusal(engine.start('other', { a: 1, b: 2 }, key))).http).toBe(409)
    expect(await engine.start('flow', { a: 2 }, { ...key, project: 'elsewhere' })).not.toBe(id)
  })

  test('an input that fails the schema is a 400 that stores nothing and spends no key', async () => {
    const engine = newEngine()
    await engine.define('flow', { steps: [task('a')], input_schema: { properties: { n: { type: 'integer' } } } })
    const { rowsWritten } = engine.world.counts
    const key = { idempotency_key: 'i' }
    expect(await refusal(engine.start('flow', { n: 'x' }, key))).toMatchObject({ http: 400, field: 'input.n' })
    expect(engine.world.counts.rowsWritten).toBe(rowsWritten)
    await engine.start('flow', { n: 1 }, key)
  })

  test.each([null, false, 0, ''])('an input, output and payload of %j survive a restart', async (value) => {
    const engine = newEngine()
    const id = await engine.launch(
      {
        steps: [task('a'), wait('w'), task('b', { input: ['${input}', '${steps.a.output}', '${steps.w.output}'] })],
        output: '${steps.a.output}',
      },
      value,
    )
    await engine.publish({ payload: value })
    await engine.serve((lease) => {
      engine.restart()
      expect(lease.input).toEqual(lease.step_key === 'a' ? value : [value, value, value])
      return { output: value }
    })
    engine.restart()
    const { run, attempts } = await engine.detail(id)
    expect([run.status, run.input, run.output, ...attempts.map(({ output }) => output)]).toEqual([
      'succeeded',
      ...range(5).map(() => value),
    ])
  })

  test.each([
    'GET ',
    'GET /result',
    'GET /events',
    'GET /trace',
    'POST /cancel',
    'POST /pause',
    'POST /retry',
    'DELETE ',
  ])('%s of an unknown run is a 404 that writes nothing', async (route) => {
    const engine = newEngine()
    const [method, path] = route.split(' ')
    expect((await refusal(engine[method.toLowerCase()](`/runs/${UNKNOWN}${path}`))).http).toBe(404)
    expect(engine.world.counts.rowsWritten).toBe(0)
  })
})

test.each([
  { sleepMs: 300, status: 'succeeded', tookMs: 300 },
  { sleepMs: 9 * SECOND, status: 'succeeded', tookMs: 9 * SECOND },
  { sleepMs: DAY, status: 'running', tookMs: 20 * SECOND },
])(
  'a wait for the result of a $sleepMs ms run answers $status after $tookMs ms',
  async ({ sleepMs, status, tookMs }) => {
    const engine = newEngine()
    await engine.define('flow', [sleep('s', sleepMs)])
    const at = engine.now() + tookMs
    const starting = engine.watch(engine.open.post('/runs?wait_ms=20000', { definition_id: 'flow' }))
    const reading = engine.watch(
      engine.open.start('flow').then((id) => engine.open.get(`/runs/${id}/result?wait_ms=20000`)),
    )
    await engine.advance(MINUTE)
    expect(starting).toMatchObject({ answer: { status }, at })
    expect(reading.answer.status).toBe(status)
    expect(reading.at - at).toBeLessThan(100)
  },
)

test.each([
  { node: task('n', { pool: 'gpu' }), waiting_on: { reason: 'worker', pool: 'gpu' }, timers: [] },
  {
    node: task('n', tries(2)),
    failed: true,
    waiting_on: { reason: 'retry', until: expect.any(String) },
    timers: ['retry'],
  },
  { node: sleep('n', DAY), waiting_on: { reason: 'sleep', until: '2027-01-02T00:00:00.000Z' }, timers: ['sleep'] },
  { node: wait('n'), waiting_on: { reason: 'event', event: 'go', key: 'k' }, timers: ['wait_timeout'] },
])('a run says that it waits on $waiting_on.reason, in lists too', async ({ node, failed, waiting_on, timers }) => {
  const engine = newEngine()
  const id = await engine.launch([{ ...node, ...(failed && tries(2, { initial_ms: MINUTE })) }])
  if (failed) await engine.fail(await engine.lease(), 'retryable')
  const detail = await engine.detail(id)
  expect(detail.run.waiting_on).toMatchObject({ ...waiting_on, step_key: 'n' })
  expect(detail.timers.map(({ kind }) => kind)).toEqual(timers)
  expect((await engine.tree(id))[0].waiting_on).toEqual(detail.run.waiting_on)
})

describe('history', () => {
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
})

describe.each(['1', '3'])('lists over %s shards', (STEPWARD_SHARDS) => {
  test('filter, page and come newest first, a second behind at most', async () => {
    const engine = newEngine({ STEPWARD_SHARDS })
    await engine.define('good', [task('a')])
    await engine.define('bad', [task('b')])
    await engine.define('slow', [sleep('s', DAY)])
    await engine.launch([task('a')], null, { project: 'other' })
    const ids = await inTurn(range(9), async (n) => {
      await engine.advanceTo(`2027-01-01T00:0${n + 1}:00Z`)
      return engine.start(['good', 'bad', 'slow'][n % 3], null, {
        correlation: { user_id: `u${n % 2}`, session_id: `"${n}%` },
      })
    })
    await engine.serve(failing('b'))
    await engine.advance(SECOND)
    const expected = {
      '': [8, 7, 6, 5, 4, 3, 2, 1, 0],
      'status=failed': [7, 4, 1],
      'status=running': [8, 5, 2],
      'definition_id=good&user_id=u0': [6, 0],
      'session_id=%224%25': [4],
      'user_id=u': [],
      [`root_run_id=${ids[3]}`]: [3],
      'created_after=2027-01-01T00:02:30Z&created_before=2027-01-01T01:05:30%2B01:00': [4, 3, 2],
    }
    for (const [query, found] of Object.entries(expected)) {
      expect(idsOf(await engine.list(`limit=2&${query}`)), query).toEqual(found.map((n) => ids[n]))
    }
  })

  test('show how far a running run has come', async () => {
    const engine = newEngine({ STEPWARD_SHARDS })
    const id = await engine.launch([task('a'), task('b'), task('c')])
    await engine.complete(await engine.lease(), null, { usage: { cost_usd: 2 } })
    expect(await engine.tree(id)).toMatchObject([{ cursor: { index: 1 }, cost_usd: 2 }])
  })
})
