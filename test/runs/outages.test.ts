import { expect, test } from 'vitest'
import { child, DAY, HOUR, keysOf, MINUTE, ONCE, range, SECOND, sleep, task } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { inTurn, lost, newEngine } from './engine.ts'

test('a step is leased and finished while the Catalog is down', async () => {
  const engine = newEngine()
  const id = await engine.launch([sleep('nap', HOUR), task('a')])
  await engine.advance(2 * HOUR)
  const mend = engine.intercept('Catalog.store', lost)
  const lease = await engine.lease()
  await engine.report([{ lease_id: lease.lease_id, type: 'complete' }])
  expect((await engine.run(id)).status).toBe('succeeded')
  mend()
  await engine.advance(MINUTE)
  expect(await engine.list('status=succeeded')).toMatchObject([{ run_id: id }])
})

test('a message that cannot be delivered backs off to minutes, however often its run is evicted', async () => {
  const engine = newEngine()
  let sends = 0
  engine.intercept('Queue.offer', () => {
    sends++
    return lost()
  })
  await engine.launch([task('a')])
  await engine.advance(HOUR)
  sends = 0
  for (const _ of range(60)) {
    engine.restart()
    await engine.advance(MINUTE)
  }
  expect(sends).toBe(12)
})

test('a slow rate gives its lease although the Gate is slow to answer', async () => {
  const engine = newEngine()
  const pause = () => new Promise((resolve) => engine.world.clock.after(400, resolve))
  engine.intercept('Gate.permit', (deliver) => pause().then(deliver))
  await engine.launch([task('a', { rate: { key: 'user', max: 1, per_ms: HOUR } })])
  expect(await engine.claim()).toHaveLength(1)
})

test('a claim gets nothing of a run that is erased while the Gate is asked', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', { rate: { key: 'user', max: 1, per_ms: HOUR } })])
  engine.intercept('Gate.permit', async (deliver) => {
    await engine.control(id, 'cancel')
    await engine.delete(`/runs/${id}`)
    return deliver()
  })
  expect(await engine.claim()).toEqual([])
  expect(await refusal(engine.run(id))).toMatchObject({ http: 404 })
})

test('the sweep goes on past a shard that is down, and erases nothing without the settings that it keeps', async () => {
  const engine = newEngine({ STEPWARD_SHARDS: '2', STEPWARD_RETENTION_DAYS: '1' })
  await engine.put('/projects/default', { retention_ms: 365 * DAY })
  const ids = await inTurn(range(8), () => engine.launch([]))
  await engine.advance(2 * DAY)
  const asked = []
  engine.intercept('Catalog.errands', (deliver, { to }) => {
    asked.push(to.name)
    return to.name === '0/0' ? lost() : deliver()
  })
  expect(await refusal(engine.post('/sweep'))).toMatchObject({ http: 503 })
  expect(asked).toEqual(['0/0', '1/0'])
  expect(await engine.statuses(ids)).toEqual(ids.map(() => 'succeeded'))
})

test("a retry does not repeat a child's payment when the old tree was erased and forgotten", async () => {
  const engine = newEngine()
  await engine.define('inner', [task('pay', ONCE), task('mail')])
  const old = await engine.launch([task('before', { compensate: { id: 'undo' } }), child('c', 'inner')])
  await engine.serve(failing('mail'))
  await engine.advance(SECOND)
  const id = await engine.retry(old)
  await engine.delete(`/runs/${old}`)
  await engine.advance(31 * DAY)
  expect(keysOf(await engine.serve())).toEqual(['before', 'undo'])
  expect(await engine.run(id)).toMatchObject({ status: 'failed', error: expect.stringContaining('erased') })
})

test('a child that was cancelled before it began starts afresh in a retry, also months later', async () => {
  const engine = newEngine()
  await engine.define('inner', [task('a')])
  const mend = engine.intercept('Run.startChild', lost)
  const old = await engine.launch([child('c', 'inner')])
  await engine.control(old, 'cancel')
  mend()
  await engine.advance(60 * DAY)
  const id = await engine.retry(old)
  expect(keysOf(await engine.serve())).toEqual(['a'])
  expect((await engine.run(id)).status).toBe('succeeded')
})
