import { expect, test } from 'vitest'
import { child, DAY, HOUR, MINUTE, parallel, range, SECOND, sleep, task, tries, wait } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { inTurn, lost, newEngine } from './engine.ts'

const idsOf = (runs) => runs.map(({ run_id }) => run_id)

test('runs are filtered by statuses, end, version, root, key and id, in either order, over shards', async () => {
  const engine = newEngine({ STEPWARD_SHARDS: '3' })
  const start = async (minute, definition, fields = {}) => {
    await engine.advanceTo(`2027-01-01T00:0${minute}:00Z`)
    return engine.start(definition, null, fields)
  }
  await engine.define('flow', [task('a')])
  await engine.define('slow', { steps: [sleep('s', DAY)], limits: { run_timeout_ms: 5 * MINUTE } })
  await engine.define('inner', [sleep('s', DAY)])
  await engine.define('outer', [child('sub', 'inner')])
  const timedOut = await start(1, 'slow')
  const failed = await start(2, 'flow', { idempotency_key: 'order 7' })
  await engine.serve(failing('a'))
  await engine.define('flow', [task('b')])
  const second = await start(3, 'flow')
  await engine.serve()
  const parent = await start(4, 'outer')
  await engine.advance(HOUR)
  const expected = {
    'status=failed,timed_out': [failed, timedOut],
    'status=failed, timed_out': [failed, timedOut],
    'ended_after=2027-01-01T00:02:30Z': [second, timedOut],
    'ended_before=2027-01-01T01:04:00%2B01:00': [second, failed],
    'ended_after=2027-01-01T00:02:30Z&status=running': [],
    'definition_id=flow&version=1': [failed],
    'version=2': [second],
    'root_only=true': [parent, second, failed, timedOut],
    'idempotency_key=order%207': [failed],
    [`run_id_prefix=${second.slice(0, 12)}`]: [second],
    [`run_id_prefix=${second.slice(4, 12).toUpperCase()}`]: [second],
  }
  for (const [query, ids] of Object.entries(expected)) {
    expect(idsOf(await engine.list(`limit=1&${query}`)), query).toEqual(ids)
    expect(idsOf(await engine.list(`limit=1&order=oldest&${query}`)), query).toEqual(ids.toReversed())
    const { total } = await engine.get(`/runs?limit=1&count_up_to=9&${query}`)
    expect(total, query).toEqual({ count: ids.length, exact: true })
  }
  expect((await engine.get('/runs?limit=1&count_up_to=4')).total).toEqual({ count: 4, exact: false })
})

test('waiting_on finds runs at once, and asks none that has come to rest', async () => {
  const engine = newEngine()
  const later = async (steps, act = (lease) => engine.complete(lease)) => {
    const id = await engine.launch(steps)
    await act(await engine.lease())
    return id
  }
  await engine.define('one', { steps: [wait('w', { key: 'one' })], limits: { concurrency: { max: 1 } } })
  const ids = {
    event: [await engine.start('one'), await later([task('a'), wait('w')])],
    concurrency: [await engine.start('one')],
    sleep: [await engine.launch([sleep('s', DAY)]), await later([task('a'), sleep('s', DAY)])],
    retry: [
      await later([task('a', tries(2, { initial_ms: HOUR, max_ms: HOUR }))], (lease) =>
        engine.fail(lease, 'retryable'),
      ),
    ],
    paused: [(await engine.control(await engine.launch([sleep('s', DAY)]), 'pause')).run_id],
    worker: [await later([task('a'), task('b', { pool: 'gpu' })])],
  }
  async function expectEach() {
    for (const [reason, expected] of Object.entries(ids))
      expect(idsOf(await engine.list(`limit=1&waiting_on=${reason}`)).sort(), reason).toEqual(expected.sort())
    expect(await engine.list('waiting_on=paused,worker')).toHaveLength(2)
  }
  await expectEach()
  await engine.advance(10 * MINUTE)
  await expectEach()
  const asked = []
  const stop = engine.intercept('Run.summary', (deliver, { to }) => asked.push(to.name) && deliver())
  await expectEach()
  expect(asked).toEqual([])

  await engine.control(ids.paused[0], 'resume')
  expect(await engine.list('waiting_on=paused')).toEqual([])
  stop()
})

test('waiting_on=worker finds a branch that has none while another runs, as the overview does', async () => {
  const engine = newEngine()
  const id = await engine.launch([parallel('both', [task('a'), task('b', { pool: 'gpu' })])])
  await engine.lease()
  await engine.launch([task('a')])
  await engine.lease()
  expect((await engine.get('/overview')).definitions.flatMap(({ backlog }) => backlog)).toMatchObject([
    { pool: 'gpu', runs: 1 },
  ])
  expect(await engine.list('waiting_on=worker')).toMatchObject([
    { run_id: id, waiting_on: { reason: 'worker', pool: 'gpu', step_key: 'both/b' } },
  ])
})

test('a cancel by waiting_on spares a run that has moved on and cannot be asked', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a')])
  for (const control of ['pause', 'resume']) await engine.control(id, control)
  await engine.lease()
  engine.intercept('Run.summary', lost)
  expect(await engine.list('')).toMatchObject([{ waiting_on: { reason: 'worker' } }])
  expect(await engine.post('/runs/cancel', { waiting_on: 'worker' })).toMatchObject({ runs: [], refused: [] })
  expect(idsOf(await engine.list('status=running'))).toEqual([id])
})

test('a filter that is empty or makes no sense is refused, and never widens a list', async () => {
  const engine = newEngine()
  for (const [query, message] of [
    ['status=failed,done', 'status[1] must be one of "running", "succeeded"'],
    ['status=failed,', 'status[1] must be one of'],
    ['status=failed&status=running', 'join them with a comma'],
    ['waiting_on=coffee', 'waiting_on must be one of "worker"'],
    ['waiting_on=', 'waiting_on must be one of'],
    ['version=', 'version must be a whole number'],
    ['root_only=', 'root_only must be true or false'],
    ['run_id_prefix=run_', "must be the start of a run's id"],
    ['ended_after=yesterday', 'ended_after'],
    ['order=up', 'order must be one of'],
  ])
    expect((await refusal(engine.list(query))).message, query).toContain(message)
  for (const filter of [
    { order: 'oldest' },
    { root_only: false },
    { tags: {} },
    { tags: { order: null } },
    { status: [] },
  ])
    expect(await refusal(engine.post('/runs/cancel', filter)), JSON.stringify(filter)).toMatchObject({ http: 400 })
})

test('cancel, retry and migrate take the same filters', async () => {
  const engine = newEngine()
  await engine.define('flow', [task('a')])
  const start = (shop) => engine.start('flow', null, { tags: { shop } })
  const [eu, us, asia] = await inTurn(['eu', 'us', 'asia'], start)
  await engine.define('flow', [task('a'), task('b')])
  const newer = await start('eu')
  const bulk = async (action, request) => (await engine.post(`/runs/${action}`, request)).runs
  const moved = await bulk('migrate', { definition_id: 'flow', version: 2, tags: { shop: 'us' }, waiting_on: 'worker' })
  expect(idsOf(moved)).toEqual([us])
  expect(idsOf(await bulk('cancel', { version: 2, tags: { shop: 'eu' }, status: null }))).toEqual([newer])
  expect(idsOf(await bulk('cancel', { run_id_prefix: asia.slice(0, 12) }))).toEqual([asia])
  await engine.serve(failing('a'))
  await engine.advance(5 * SECOND)
  const retries = await bulk('retry', { status: ['failed', 'cancelled'], from_version: 1, version: 2, root_only: true })
  expect(retries.map(({ retry_of }) => retry_of).sort()).toEqual([eu, asia].sort())
  expect(retries.map(({ definition_version }) => definition_version)).toEqual([2, 2])
})

test('a retry of the oldest first ends, although its own retries fail meanwhile', async () => {
  const engine = newEngine()
  await engine.define('flow', [task('a')])
  const ids = await inTurn(range(3), () => engine.advance(SECOND).then(() => engine.start('flow')))
  const retried = []
  for (let page = { has_more: true }; page.has_more && retried.length < 9; ) {
    await engine.advance(SECOND)
    await engine.serve(failing('a'))
    await engine.advance(5 * SECOND)
    const answer = await engine.post('/runs/retry', {
      status: 'failed',
      order: 'oldest',
      limit: 1,
      cursor: page.next_cursor,
    })
    retried.push(...answer.runs.map(({ retry_of }) => retry_of))
    page = answer.page
    await engine.advance(SECOND)
  }
  expect(retried).toEqual(ids)
})
