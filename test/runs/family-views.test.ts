import { describe, expect, test } from 'vitest'
import {
  child,
  DAY,
  foreach,
  MINUTE,
  parallel,
  range,
  SECOND,
  sleep,
  task,
  tries,
  undoable,
  wait,
} from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { newEngine } from './engine.ts'

const childrenOf = async (engine, id) => (await engine.get(`/runs/${id}?children=true`)).children
const reasonsOf = ({ runs }) => runs.map(({ step_key, run }) => [step_key, run.waiting_on?.reason])

async function reviews(engine, input, fields = {}) {
  await engine.define('review', { steps: [wait('approve')], output: '${steps.approve.output}' })
  const id = await engine.launch([foreach('each', child('one', 'review'), fields)], input)
  await engine.advance(SECOND)
  return id
}

describe('the runs under a run', () => {
  test('each has its own state, at any depth, and only if asked for', async () => {
    const engine = newEngine()
    await engine.define('leaf', [task('work', { pool: 'gpu' })])
    await engine.define('middle', [parallel('p', [child('inner', 'leaf'), wait('approve')])])
    const id = await engine.launch([child('outer', 'middle')])
    await engine.advance(SECOND)
    const children = await childrenOf(engine, id)
    expect(reasonsOf(children)).toEqual([
      ['outer', 'child'],
      ['outer/p/inner', 'worker'],
    ])
    expect(children).toMatchObject({
      runs: [{ waits: [{ step_key: 'p/approve' }], also_waiting_on: [{ reason: 'event' }] }, {}],
      has_more: false,
    })
    expect((await engine.detail(id)).children).toBeUndefined()
  })

  test.each([
    [100, false],
    [101, true],
  ])('of %i, 100 are read', async (length, has_more) => {
    const engine = newEngine()
    const children = await childrenOf(engine, await reviews(engine, range(length)))
    expect([children.runs.length, children.runs[10].step_key, children.has_more]).toEqual([100, 'each[10]', has_more])
  })

  test('a limited key sees only those of its definitions, and a token none', async () => {
    const engine = newEngine()
    const id = await reviews(engine, [1])
    const { key } = await engine.post('/keys', { scopes: ['read'], definitions: ['flow_1'] })
    const { token } = await engine.post(`/runs/${id}/tokens`, { allow: ['progress'], expires_in_ms: DAY })
    const read = async (secret) =>
      (await engine.fetch('GET', `/runs/${id}?children=true`, undefined, { authorization: `Bearer ${secret}` })).json()
    expect((await read(key)).children).toEqual({ runs: [], has_more: false })
    expect(Object.keys(await read(token))).toEqual(['run', 'attempts', 'waits', 'steps', 'seq', 'page'])
  })

  test('those that a cancel ends are not counted as failed, nor steps that never ran as done', async () => {
    const engine = newEngine()
    const parent = await reviews(engine, [1, 2])
    const unserved = await engine.launch([foreach('each', task('work'))], [1, 2])
    for (const id of [parent, unserved]) await engine.control(id, 'cancel')
    const membersOf = async (id) => (await engine.detail(id)).steps[0].members
    expect(await membersOf(parent)).toEqual({ total: 2, ended: 2, failed: 0, cancelled: 2 })
    expect(await membersOf(unserved)).toEqual({ total: 2, ended: 2, failed: 0, stopped: 2 })
  })
})

describe("a signal that names a child's wait", () => {
  test('reaches that wait, once, and never the next child', async () => {
    const engine = newEngine()
    const id = await reviews(engine, [1, 2], { concurrency: 1 })
    const first = { step_key: 'each[0]/approve', payload: 'yes', event_id: 'e1' }
    expect((await refusal(engine.signal(id, { step_key: 'each[1]/approve' }))).http).toBe(409)
    expect((await engine.signal(id, first)).outcome).toBe('delivered')
    await engine.advance(SECOND)
    expect((await engine.signal(id, first)).outcome).toBe('duplicate')
    expect(await refusal(engine.signal(id, { ...first, event_id: 'e2' }))).toMatchObject({
      http: 409,
      field: 'step_key',
      message: expect.stringContaining('no open wait "each[0]/approve"'),
    })
    expect(reasonsOf(await childrenOf(engine, id))).toEqual([['each[1]', 'event']])
  })

  test('goes down any number of levels', async () => {
    const engine = newEngine()
    await engine.define('leaf', [wait('approve')])
    await engine.define('middle', [child('inner', 'leaf')])
    const id = await engine.launch([child('outer', 'middle')])
    await engine.advance(SECOND)
    expect((await refusal(engine.signal(id, { step_key: 'outer/inner' }))).http).toBe(409)
    await engine.signal(id, { step_key: 'outer/inner/approve' })
    await engine.advance(SECOND)
    expect((await engine.run(id)).status).toBe('succeeded')
  })
})

describe('why a run is not moving', () => {
  const othersOf = async (engine, id) =>
    (await engine.detail(id)).also_waiting_on.map(({ reason, step_key }) => `${reason} ${step_key}`)

  test('a branch that runs hides no other', async () => {
    const engine = newEngine()
    const id = await engine.launch([parallel('p', [task('a'), task('b', { pool: 'gpu' }), wait('w')])])
    expect(await othersOf(engine, id)).toEqual(['worker p/b', 'event p/w'])
    await engine.lease()
    expect((await engine.run(id)).waiting_on).toBeUndefined()
    expect(await othersOf(engine, id)).toEqual(['worker p/b', 'event p/w'])
    await engine.control(id, 'pause')
    expect(await othersOf(engine, id)).toEqual([])
  })

  test('items that queue behind others do not lack a worker', async () => {
    const engine = newEngine()
    const id = await engine.launch([foreach('each', task('a'))], [1, 2])
    await engine.lease()
    expect(await othersOf(engine, id)).toEqual([])
  })

  test('a backoff has its last error', async () => {
    const engine = newEngine()
    const id = await engine.launch([task('a', tries(2, { initial_ms: MINUTE }))])
    await engine.fail(await engine.lease(), 'retryable')
    engine.restart()
    expect((await engine.run(id)).waiting_on.message).toMatch(/^a failed and is tried again at .* Last error: boom$/)
  })

  test('that error is redacted, since lists have it too', async () => {
    const engine = newEngine()
    await engine.launch([task('a', tries(2, { initial_ms: MINUTE }))])
    await engine.send(await engine.lease(), 'fail', { error: { class: 'retryable', message: 'no ann@example.com' } })
    await engine.advance(10 * SECOND)
    expect((await engine.list())[0].waiting_on.message).toMatch(/Last error: no [^@]+$/)
  })

  test('a run that is compensating says what failed', async () => {
    const engine = newEngine()
    const id = await engine.launch([undoable('a'), task('b')])
    await engine.complete(await engine.lease(), 1)
    await engine.fail(await engine.lease())
    expect(await engine.run(id)).toMatchObject({
      status: 'running',
      ending_as: 'failed',
      failed_step: 'b',
      error: 'boom',
    })
  })
})

test('in a retry, a container with kept items is timed from when the retry came to it', async () => {
  const engine = newEngine()
  const id = await engine.launch([foreach('each', foreach('inner', task('a'))), sleep('s', 0)], [1, 2])
  await engine.serve(failing('each[1][1]'))
  await engine.advance(4 * MINUTE)
  const retry = await engine.retry(id)
  await engine.serve()
  const { run, steps } = await engine.detail(retry)
  const { spans } = await engine.get(`/runs/${retry}/trace`)
  const starts = [...steps.map(({ started_at }) => started_at), ...spans.map(({ start_time }) => start_time)]
  expect([run.status, starts.filter((start) => start < run.created_at)]).toEqual(['succeeded', []])
})
