import { createTestEngine } from 'stepward/testing'
import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { engineWith } from '../embedded/engine.ts'
import { MINUTE, range, SECOND, task } from '../engine/nodes.ts'
import { inTurn, newEngine } from './engine.ts'

const workersOf = async (engine, query = '') => (await engine.get(`/workers${query}`)).workers
const statusesOf = async (engine) => (await workersOf(engine)).map(({ id, status }) => `${id} ${status}`)
const isEvicted = (engine) => engine.world.objects('Queue').every(({ awake }) => !awake)

/** Claims as the SDK does while it is idle, until the result is called. */
function keepPolling(engine, terms) {
  let isOver = false
  const poll = async () => {
    while (!isOver) await engine.open.claim({ wait_ms: 50 * SECOND, ...terms })
  }
  engine.watch(poll())
  return () => {
    isOver = true
  }
}

describe.each(['1', '4'])('on %s shards', (STEPWARD_SHARDS) => {
  test('an idle worker is listed from its open claim, and writes no row', async () => {
    const engine = newEngine({ STEPWARD_SHARDS })
    await engine.get('/workers')
    await engine.claim({ worker_id: 'first', project: 'default', wait_ms: 20 * SECOND })
    await engine.advance(20 * MINUTE)
    const cost = await engine.costOf(async () => {
      keepPolling(engine, { worker_id: 'idle', pools: ['gpu'], definitions: ['a', 'b'], versions: { a: [3] } })
      await engine.advance(30 * MINUTE + 20 * SECOND)
    })
    expect([cost.rowsWritten, isEvicted(engine)]).toEqual([0, true])
    expect(await workersOf(engine)).toEqual([
      {
        id: 'idle',
        kind: 'polling',
        status: 'active',
        last_seen_at: new Date(engine.now()).toISOString(),
        pools: ['gpu'],
        definitions: [{ id: 'a', versions: [3] }, { id: 'b' }],
      },
    ])
    expect(await workersOf(engine, '?project=other')).toEqual([])
  })

  test('a worker that only sends heartbeats stays active, and then goes silent and leaves the list', async () => {
    const engine = newEngine({ STEPWARD_SHARDS })
    await engine.launch([task('a')], null, { project: 'shop' })
    const lease = await engine.lease({ project: 'shop', wait_ms: MINUTE })
    const status = async () => (await workersOf(engine, '?project=shop'))[0]?.status
    for (const _ of range(60)) {
      await engine.advance(20 * SECOND)
      await engine.send(lease, 'heartbeat')
      engine.world.objects('Queue').map((queue) => queue.restart())
      expect(await status()).toBe('active')
    }
    await engine.advance(3 * MINUTE + SECOND)
    expect(await status()).toBe('silent')
    await engine.advance(12 * MINUTE)
    expect(await status()).toBeUndefined()
  })
})

test.each([
  { name: 'several versions', definitions: ['a'], versions: { a: [1, 2] }, shown: [{ id: 'a', versions: [1, 2] }] },
  {
    name: 'more definitions than a waiting claim can name',
    definitions: range(400).map((n) => `definition_${n}`),
    shown: range(400).map((n) => ({ id: `definition_${n}` })),
  },
])('an idle worker with $name costs one row, and is shown whole', async ({ definitions, versions, shown }) => {
  const engine = newEngine()
  keepPolling(engine, { definitions, versions })
  await engine.advance(SECOND)
  expect((await engine.costOf(() => engine.advance(30 * MINUTE + 20 * SECOND))).rowsWritten).toBe(0)
  expect(await workersOf(engine)).toMatchObject([{ status: 'active', definitions: shown }])
})

test('a fleet that claims all the time costs one request for each claim, and a row every two minutes', async () => {
  const engine = newEngine()
  const round = () => inTurn(range(5), (n) => engine.claim({ worker_id: `w${n}` }))
  await round()
  const cost = await engine.costOf(() => inTurn(range(60), () => engine.advance(3 * SECOND).then(round)))
  expect(cost).toMatchObject({ requests: 300, rowsWritten: 1 })
  engine.restart()
  expect(await statusesOf(engine)).toEqual(range(5).map((n) => `w${n} active`))
})

test('a worker is stopped once it withdraws, and active again with its new code when it comes back', async () => {
  const engine = newEngine()
  const stop = keepPolling(engine, { definitions: ['a'], versions: { a: [1] } })
  await engine.advance(20 * SECOND)
  stop()
  await engine.post('/steps/withdraw', { worker_id: 'w' })
  await engine.post('/steps/withdraw', { worker_id: 'never-seen' })
  engine.restart()
  expect(await statusesOf(engine)).toEqual(['w stopped'])
  await engine.advance(SECOND)
  keepPolling(engine, { definitions: ['a'], versions: { a: [2] } })
  await engine.advance(20 * SECOND)
  expect(await workersOf(engine)).toMatchObject([{ status: 'active', definitions: [{ id: 'a', versions: [2] }] }])
})

test('ids that are made up for each claim fill the list, and then cost no more rows', async () => {
  const engine = newEngine()
  const claimAs = (prefix, count) => inTurn(range(count), (n) => engine.open.claim({ worker_id: prefix + n }))
  await claimAs('a', 500)
  expect((await engine.costOf(() => claimAs('b', 100))).rowsWritten).toBe(0)
  const { workers, has_more } = await engine.get('/workers')
  expect([workers.length, has_more]).toEqual([500, true])
})

test("the test kit's client lists its worker", async () => {
  const greet = workflow({ id: 'greet' }).step('only', () => 1)
  const { client } = await createTestEngine({ workflows: [greet] })
  await client.runs.startAndWait(greet)
  expect((await client.workers.list()).workers).toMatchObject([{ definitions: [{ id: 'greet', versions: [1] }] }])
})

test("the engine's own Worker is listed once, in its project, with the version that is deployed", async () => {
  const first = workflow({ id: 'greet' }).step('only', () => 1)
  const engine = engineWith([first])
  await engine.start('greet')
  engine.deploy([first.step('more', () => 2)])
  await engine.post('/sweep')
  const definitions = [{ id: 'greet', versions: [2] }]
  expect(await workersOf(engine)).toEqual([
    { id: 'engine', kind: 'engine', status: 'active', pools: ['default'], definitions },
  ])
  expect(await workersOf(engine, '?project=other')).toEqual([])
})
