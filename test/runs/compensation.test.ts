import { expect, test } from 'vitest'
import {
  CONTINUE,
  child,
  DAY,
  foreach,
  HOUR,
  keysOf,
  LEASE_MS,
  parallel,
  SECOND,
  sleep,
  task,
  tries,
} from '../engine/nodes.ts'
import { failing } from './driver.ts'
import { newEngine } from './engine.ts'

const undoable = (id, fields = {}) => task(id, { compensate: { id: `undo_${id}`, ...fields } })

test.each([
  { status: 'failed', end: (engine, lease) => engine.fail(lease) },
  { status: 'timed_out', end: (engine) => engine.advance(HOUR) },
  { status: 'cancelled', end: (engine, lease) => engine.control(lease.run_id, 'cancel') },
])('before a run ends $status, its steps are undone one at a time, newest first', async ({ status, end }) => {
  const engine = newEngine()
  const steps = [undoable('a', { input: '${steps.a.output}' }), undoable('b'), task('c'), undoable('d')]
  const id = await engine.launch({ steps, limits: { run_timeout_ms: HOUR, max_steps: 3 } }, 'in')
  await engine.complete(await engine.lease(), 'A')
  await engine.complete(await engine.lease(), 'B')
  await end(engine, await engine.lease())
  for (const [step_key, input] of [
    ['undo_b', 'in'],
    ['undo_a', 'A'],
  ]) {
    expect(await engine.run(id)).toMatchObject({ status: 'running', ending_as: status })
    const leases = await engine.claim()
    expect(leases).toMatchObject([{ step_key, input }])
    engine.restart()
    await engine.complete(leases[0])
  }
  const compensations = ['b', 'a'].map((step_key) => ({
    step_key,
    compensation: `undo_${step_key}`,
    status: 'succeeded',
  }))
  expect(await engine.run(id)).toMatchObject({ status, compensations })
})

test.each([
  { name: 'a run that succeeds', steps: [undoable('a')], fails: [], undone: [] },
  { name: 'the step that failed', steps: [undoable('a'), undoable('b')], fails: ['b'], undone: ['undo_a'] },
  {
    name: 'a failure passed over',
    steps: [{ ...undoable('a'), ...CONTINUE }, task('b')],
    fails: ['a', 'b'],
    undone: [],
  },
  { name: 'items', steps: [foreach('f', undoable('a'))], fails: ['f[1]'], undone: ['f[2]/undo_a', 'f[0]/undo_a'] },
  { name: 'branches', steps: [parallel('p', [task('a'), undoable('b')])], fails: ['p/a'], undone: ['p/b/undo_b'] },
  { name: 'a child that had succeeded', steps: [child('c', 'inner'), task('b')], fails: ['b'], undone: [] },
  {
    name: 'a child with its own undoing',
    steps: [child('c', 'inner', { compensate: { id: 'undo_c' } }), task('b')],
    fails: ['b'],
    undone: ['undo_c'],
  },
  {
    name: 'a child that failed',
    steps: [undoable('a'), child('c', 'inner')],
    fails: ['y'],
    undone: ['undo_x', 'undo_a'],
  },
])('with $name, $undone are run', async ({ steps, fails, undone }) => {
  const engine = newEngine()
  await engine.define('inner', [undoable('x'), task('y')])
  const id = await engine.launch(steps, [1, 2, 3])
  expect(keysOf(await engine.serve(failing(...fails))).filter((key) => key.includes('undo'))).toEqual(undone)
  expect((await engine.run(id)).status).toBe(fails.length > 0 ? 'failed' : 'succeeded')
})

test("an item's compensation reads its item and its own output", async () => {
  const engine = newEngine()
  await engine.launch(
    [foreach('f', undoable('a', { input: '${index} ${item} ${steps.a.output}' })), task('z')],
    ['p', 'q'],
  )
  const served = await engine.serve((lease) =>
    lease.step_id === 'a' ? { output: lease.input.toUpperCase() } : failing('z')(lease),
  )
  expect(served.slice(-2).map(({ input }) => input)).toEqual(['1 q Q', '0 p P'])
})

test('a compensation has its own retries; one that fails is shown, and the rest go on', async () => {
  const engine = newEngine()
  const id = await engine.launch([undoable('a'), undoable('b', tries(2, { initial_ms: 0 })), task('c')])
  const served = await engine.serve((lease) =>
    lease.step_id === 'undo_b' ? { error: { class: 'retryable', message: 'busy' } } : failing('c')(lease),
  )
  expect(keysOf(served).slice(3)).toEqual(['undo_b', 'undo_b', 'undo_a'])
  expect(await engine.run(id)).toMatchObject({
    error: 'boom',
    compensations: [{ status: 'failed', error: { message: 'busy' } }, { status: 'succeeded' }],
  })
})

test.each([
  { name: 'succeeds is undone', end: (engine, lease) => engine.complete(lease), served: ['undo_a'] },
  { name: 'fails is not retried', end: (engine, lease) => engine.fail(lease, 'retryable'), served: [] },
  { name: 'is lost is not run again', end: (engine) => engine.advance(LEASE_MS), served: [] },
])('a step that is leased at the cancel and $name', async ({ end, served }) => {
  const engine = newEngine()
  const id = await engine.launch([{ ...undoable('a'), ...tries(3, { initial_ms: 0 }) }, task('b')])
  const lease = await engine.lease()
  await engine.control(id, 'cancel')
  await end(engine, lease)
  expect(keysOf(await engine.serve())).toEqual(served)
  expect((await engine.run(id)).status).toBe('cancelled')
})

test.each([
  { cancels: [{}], served: ['undo_x', 'undo_a'] },
  { cancels: [{}, {}], served: ['undo_x', 'undo_a'] },
  { cancels: [{ compensate: false }], served: [] },
  { cancels: [{}, { compensate: false }], served: [] },
])('cancels of $cancels on a tree run $served', async ({ cancels, served }) => {
  const engine = newEngine()
  await engine.define('inner', [undoable('x'), sleep('s', DAY)])
  const id = await engine.launch([undoable('a'), child('c', 'inner')])
  await engine.serve()
  for (const body of cancels) await engine.control(id, 'cancel', body)
  await engine.advance(SECOND)
  expect(keysOf(await engine.serve())).toEqual(served)
  expect((await engine.tree(id)).map(({ status }) => status)).toEqual(['cancelled', 'cancelled'])
})

test("a child is undone even when its root's ceiling is what ended it", async () => {
  const engine = newEngine()
  await engine.define('inner', [undoable('x'), task('y')])
  const id = await engine.launch({ steps: [undoable('a'), child('c', 'inner')], limits: { max_steps: 2 } })
  expect(keysOf(await engine.serve())).toEqual(['a', 'x', 'undo_x', 'undo_a'])
  expect((await engine.run(id)).error_code).toBe('max_steps')
})
