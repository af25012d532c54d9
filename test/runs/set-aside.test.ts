import { afterEach, expect, test, vi } from 'vitest'
import * as templates from '../../src/definition/template.ts'
import * as core from '../../src/engine/index.ts'
import {
  child,
  DAY,
  foreach,
  HOUR,
  keysOf,
  MINUTE,
  parallel,
  SECOND,
  sequence,
  sleep,
  task,
  undoable,
} from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { inTurn, newEngine } from './engine.ts'

vi.mock('../../src/definition/template.ts', { spy: true })
vi.mock('../../src/engine/index.ts', { spy: true })
afterEach(() => vi.resetAllMocks())

const { render } = await vi.importActual('../../src/definition/template.ts')
const BUGGY = [undoable('a'), sleep('s', MINUTE), task('b', { input: 'trips the bug' })]

function engineWithBug() {
  vi.mocked(templates.render).mockImplementation((template, scope) => {
    if (template === 'trips the bug') throw new TypeError('a bug')
    return render(template, scope)
  })
  return newEngine()
}

function mend(engine) {
  vi.resetAllMocks()
  engine.world.deploy({}, 'mended')
  engine.restart()
}

/** A run whose alarm met a bug in the engine. */
async function setAside(steps = BUGGY) {
  const engine = engineWithBug()
  await engine.define('buggy', BUGGY)
  const id = await engine.launch(steps)
  await engine.advance(SECOND)
  await engine.serve()
  await engine.advance(MINUTE)
  expect(engine.world.logged.splice(0)).toMatchObject([{ message: 'a bug' }])
  return { engine, id }
}

test('it says why, is not tried again and again, and goes on after a deploy', async () => {
  const { engine, id } = await setAside()
  const waiting_on = { reason: 'set_aside', message: expect.stringContaining('TypeError: a bug') }
  expect([(await engine.detail(id)).run, ...(await engine.list())]).toMatchObject([{ waiting_on }, { waiting_on }])
  expect((await refusal(engine.control(id, 'pause'))).http).toBe(503)
  expect((await engine.costOf(() => engine.advance(DAY))).requests).toBeLessThan(60)
  mend(engine)
  await engine.advance(HOUR)
  await engine.serve()
  expect((await engine.run(id)).status).toBe('succeeded')
})

test('it can be cancelled, says what was not undone, and can be erased', async () => {
  const { engine, id } = await setAside()
  expect(await engine.control(id, 'cancel')).toMatchObject({
    status: 'cancelled',
    compensations: [{ step_key: 'a', status: 'failed' }],
  })
  expect((await engine.delete(`/runs/${id}`)).erased).toBe(1)
})

test("its parent's cancel ends it too", async () => {
  const { engine, id } = await setAside([child('c', 'buggy')])
  await engine.control(id, 'cancel')
  expect(await engine.tree(id)).toMatchObject([{ status: 'cancelled' }, { status: 'cancelled' }])
  expect((await engine.run(id)).compensations).toMatchObject([{ step_key: 'c/a', status: 'failed' }])
})

const ONE = { concurrency: { key: 'db', max: 1 } }

test('it keeps the slot of a step only while a lease may be using it, and asks again after a deploy', async () => {
  const engine = engineWithBug()
  const limited = ['x', 'y'].map((id) => task(id, { concurrency: { key: 'db', max: 2 } }))
  const id = await engine.launch([parallel('p', [...limited, sequence('q', BUGGY.slice(1))])])
  await engine.lease({ lease_ms: 5 * MINUTE })
  await engine.launch([foreach('each', task('other', { concurrency: { key: 'db', max: 2 } }))], [1, 2])
  await engine.advance(2 * MINUTE)
  expect(engine.world.logged.splice(0)).toMatchObject([{ message: 'a bug' }])
  const claim = () => engine.claim({ lease_ms: 30 * MINUTE })
  const leases = await claim()
  await engine.advance(10 * MINUTE)
  leases.push(...(await claim()))
  expect(keysOf(leases)).toEqual(['each[0]', 'each[1]'].map((key) => expect.stringContaining(key)))
  mend(engine)
  await engine.run(id)
  expect(keysOf(await engine.serve())).toEqual(['p/q/b'])
  await inTurn(leases, engine.complete)
  await engine.serve()
  expect((await engine.run(id)).status).toBe('succeeded')
})

test('a deadlock that it is part of is found once it goes on', async () => {
  const engine = engineWithBug()
  const again = child('again', 'walk', { version: 'latest' })
  const steps = [parallel('both', [again, sequence('buggy', [sleep('s', SECOND), BUGGY[2]])])]
  await engine.define('walk', { steps, limits: { concurrency: { max: 1 } } })
  const id = await engine.start('walk')
  await engine.advance(MINUTE)
  expect(engine.world.logged.splice(0)).toMatchObject([{ message: 'a bug' }])
  await engine.advance(5 * MINUTE)
  mend(engine)
  await engine.advance(HOUR + 2 * MINUTE)
  expect((await engine.run(id)).error).toContain('deadlock')
})

test('it lets the runs behind it in line pass, and asks for its slot again after a deploy', async () => {
  const engine = newEngine()
  await engine.define('flow', { steps: [task('a')], limits: ONE })
  const ids = await inTurn([0, 1, 2], (input) => engine.start('flow', input))
  const lease = await engine.lease()
  vi.mocked(core.transition).mockImplementationOnce(() => {
    throw new TypeError('a bug')
  })
  expect((await engine.detail(ids[1])).run.waiting_on.reason).toBe('set_aside')
  engine.world.logged.length = 0
  await engine.complete(lease)
  expect((await engine.serve()).map(({ input }) => input)).toEqual([2])
  mend(engine)
  await engine.advance(2 * HOUR)
  expect((await engine.serve()).map(({ input }) => input)).toEqual([1])
})
