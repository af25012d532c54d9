import { afterEach, expect, test, vi } from 'vitest'
import * as templates from '../../src/definition/template.ts'
import { child, DAY, HOUR, MINUTE, SECOND, sleep, task, undoable } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { newEngine } from './engine.ts'

vi.mock('../../src/definition/template.ts', { spy: true })
afterEach(() => vi.resetAllMocks())

const { render } = await vi.importActual('../../src/definition/template.ts')
const BUGGY = [undoable('a'), sleep('s', MINUTE), task('b', { input: 'trips the bug' })]

/** A run whose alarm met a bug in the engine. */
async function setAside(steps = BUGGY) {
  vi.mocked(templates.render).mockImplementation((template, scope) => {
    if (template === 'trips the bug') throw new TypeError('a bug')
    return render(template, scope)
  })
  const engine = newEngine()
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
  vi.resetAllMocks()
  engine.world.deploy({}, 'mended')
  engine.restart()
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
