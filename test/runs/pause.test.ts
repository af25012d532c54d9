import { expect, test } from 'vitest'
import { child, DAY, HOUR, keysOf, LEASE_MS, MINUTE, parallel, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { newEngine } from './engine.ts'

test('grants no lease, but records results, events and timers', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a'), wait('w'), sleep('s', SECOND), task('b')])
  const lease = await engine.lease()
  expect((await engine.control(id, 'pause')).paused).toBe(true)
  await engine.complete(lease)
  expect((await engine.publish()).outcome).toBe('delivered')
  await engine.advance(MINUTE)
  engine.restart()
  expect([await engine.claim(), await engine.claim({ run_id: id })]).toEqual([[], []])
  expect(await engine.run(id)).toMatchObject({ cursor: { step_key: 'b' }, waiting_on: { reason: 'paused' } })
  const parked = engine.watch(engine.open.claim({ wait_ms: MINUTE }))
  await engine.control(id, 'resume')
  expect(keysOf(parked.answer)).toEqual(['b'])
})

test('holds the whole tree by the time it answers: follow-ons, lost leases and later children too', async () => {
  const engine = newEngine()
  await engine.define('leaf', [task('a'), task('b')])
  await engine.define('late', [sleep('s', SECOND), child('c', 'leaf')])
  await engine.define('middle', [parallel('p', [child('x', 'leaf'), child('y', 'leaf'), child('z', 'late')])])
  const id = await engine.launch([child('c', 'middle')])
  const [{ lease_id, run_id }] = await engine.claim()
  engine.world.faults.alarm = (_, fire) => engine.world.clock.after(5 * SECOND, fire)
  await engine.control(id, 'pause')
  expect((await engine.report([{ lease_id, type: 'complete' }], { take: { [run_id]: 1 } })).leases).toEqual([])
  engine.world.faults.alarm = undefined
  await engine.advance(2 * LEASE_MS)
  expect(await engine.claim()).toEqual([])
  await engine.control(id, 'resume')
  expect(await engine.serve()).toHaveLength(5)
  await engine.advance(SECOND)
  expect((await engine.run(id)).status).toBe('succeeded')
})

test('a cancel lifts it, so that compensations can run', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', { compensate: { id: 'undo' } }), sleep('s', DAY)])
  await engine.serve()
  await engine.control(id, 'pause')
  await engine.control(id, 'cancel')
  expect(keysOf(await engine.serve())).toEqual(['undo'])
})

test('run_timeout_ms goes on counting', async () => {
  const engine = newEngine()
  const id = await engine.launch({ steps: [task('a')], limits: { run_timeout_ms: HOUR } })
  await engine.control(id, 'pause')
  await engine.advance(HOUR)
  expect((await engine.run(id)).status).toBe('timed_out')
})

async function family() {
  const engine = newEngine()
  await engine.define('leaf', [task('a')])
  const parent = await engine.launch([child('c', 'leaf')])
  return { engine, parent, leaf: (await engine.tree(parent))[1].run_id }
}

test('a child cannot be resumed while its parent is paused', async () => {
  const { engine, parent, leaf } = await family()
  await engine.control(parent, 'pause')
  expect((await engine.run(leaf)).waiting_on).toMatchObject({ reason: 'paused', run_id: parent })
  expect(await refusal(engine.control(leaf, 'resume'))).toMatchObject({ http: 409, run_id: parent })
  await engine.control(leaf, 'pause')
  expect((await engine.control(leaf, 'resume')).paused).toBe(true)
  expect(await engine.claim()).toEqual([])
  await engine.control(parent, 'resume')
  expect(keysOf(await engine.claim())).toEqual(['a'])
})

test.each([
  ['resume', 'running'],
  ['cancel', 'cancelled'],
])("after its parent's pause and %s, a child that was paused itself is %s", async (action, status) => {
  const { engine, parent, leaf } = await family()
  await engine.control(leaf, 'pause')
  await engine.control(parent, 'pause')
  await engine.control(parent, action)
  await engine.advance(SECOND)
  expect([(await engine.run(leaf)).status, await engine.claim()]).toEqual([status, []])
})
