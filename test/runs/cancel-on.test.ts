import { expect, test } from 'vitest'
import { CONTINUE, child, DAY, HOUR, MINUTE, range, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { inTurn, lost, newEngine } from './engine.ts'

const cancellable = (steps, fields = {}) => ({ steps, cancel_on: [{ event: 'stop', key: '${input}', ...fields }] })
const stop = (engine) => engine.publish({ event: 'stop', key: 'u1' })

test.each([task('a'), sleep('s', 400 * DAY), wait('w', { timeout_ms: 400 * DAY }), child('c', 'inner')])(
  'cancels a run that has been at a $kind for months',
  async (node) => {
    const engine = newEngine()
    await engine.define('inner', [sleep('s', 400 * DAY)])
    const [id, other] = [await engine.launch(cancellable([node]), 'u1'), await engine.launch(cancellable([node]), 'u2')]
    await engine.advance(100 * DAY)
    expect((await stop(engine)).outcome).toBe('delivered')
    expect(new Set((await engine.tree(id)).map(({ status }) => status))).toEqual(new Set(['cancelled']))
    expect((await engine.run(other)).status).toBe('running')
  },
)

test('one event cancels every matching run and still ends one ordinary wait', async () => {
  const engine = newEngine()
  const ids = [
    await engine.launch(cancellable([task('a')]), 'u1'),
    await engine.launch(cancellable([task('a')]), 'u1'),
    await engine.launch([wait('w', { event: 'stop', key: 'u1' })]),
  ]
  await stop(engine)
  expect(await engine.statuses(ids)).toEqual(['cancelled', 'cancelled', 'succeeded'])
})

test('an event from before the run does not cancel it, and its twin afterwards does', async () => {
  const engine = newEngine()
  await stop(engine)
  await engine.advance(SECOND)
  const id = await engine.launch(cancellable([task('a')]), 'u1')
  await engine.advance(MINUTE)
  expect((await engine.run(id)).status).toBe('running')
  await stop(engine)
  expect((await engine.run(id)).status).toBe('cancelled')
})

test('a signal of that name cancels too', async () => {
  const engine = newEngine()
  const id = await engine.launch(cancellable([task('a')]), 'u1')
  await engine.signal(id, { event: 'stop' })
  expect((await engine.run(id)).status).toBe('cancelled')
})

test.each([
  { compensate: undefined, served: ['refund'] },
  { compensate: false, served: [] },
])('with compensate $compensate it runs $served', async ({ compensate, served }) => {
  const engine = newEngine()
  const steps = [task('charge', { compensate: { id: 'refund' } }), sleep('s', DAY)]
  const id = await engine.launch(cancellable(steps, { compensate }), 'u1')
  await engine.serve()
  await stop(engine)
  expect((await engine.serve()).map((lease) => lease.step_id)).toEqual(served)
  expect((await engine.run(id)).status).toBe('cancelled')
})

test('a run that has ended listens no more', async () => {
  const engine = newEngine()
  await engine.launch(cancellable([task('a')]), 'u1')
  await engine.serve()
  expect((await stop(engine)).outcome).toBe('parked')
})

test('a start whose key cannot be rendered is refused', async () => {
  expect(await refusal(newEngine().launch(cancellable([task('a')])))).toMatchObject({ http: 400, field: 'input' })
})

test("a child's cancel_on cancels that child alone", async () => {
  const engine = newEngine()
  await engine.define('inner', { steps: [task('a')], cancel_on: [{ event: 'stop', key: 'k' }] })
  const id = await engine.launch([child('c', 'inner', CONTINUE)])
  await engine.publish({ event: 'stop' })
  expect((await engine.tree(id)).map(({ status }) => status)).toEqual(['succeeded', 'cancelled'])
})

test('cancel_on hears an event that was sent while its mailbox had not yet heard of the run', async () => {
  const engine = newEngine()
  const mend = engine.intercept('Mailbox.open', lost)
  const id = await engine.launch({ steps: [sleep('s', DAY)], cancel_on: [{ event: 'stop', key: 'k' }] })
  await engine.advance(SECOND)
  await engine.publish({ event: 'stop' })
  mend()
  await engine.advance(HOUR)
  expect((await engine.run(id)).status).toBe('cancelled')
})

test('two runs that listen late both hear it, and it stays for an ordinary wait', async () => {
  const engine = newEngine()
  const mend = engine.intercept('Mailbox.open', lost)
  const ids = await inTurn(range(2), () =>
    engine.launch({ steps: [sleep('s', DAY)], cancel_on: [{ event: 'go', key: 'k' }] }),
  )
  await engine.advance(SECOND)
  await engine.publish()
  mend()
  await engine.advance(HOUR)
  ids.push(await engine.launch([wait('w')]))
  expect(await engine.statuses(ids)).toEqual(['cancelled', 'cancelled', 'succeeded'])
})
