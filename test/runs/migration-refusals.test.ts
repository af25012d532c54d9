import { describe, expect, test } from 'vitest'
import {
  CONTINUE,
  child,
  DAY,
  foreach,
  HOUR,
  loop,
  ONCE,
  parallel,
  sequence,
  sleep,
  task,
  undoable,
  wait,
  when,
} from '../engine/nodes.ts'
import { failing } from './driver.ts'
import { runWithVersions } from './migrating.ts'

const [a, b, z] = ['a', 'b', 'z'].map((id) => task(id))
const nap = sleep('nap', DAY)
const reading = (path) => task('z', { input: `\${${path}}` })
const each = (...steps) => foreach('f', sequence('s', steps), { over: 'input.list' })
const input = { list: [1, 2], other: [3] }

describe('once the tasks before the sleep or wait have ended', () => {
  test.each([
    ['a finished step is removed', [a, nap], [nap], 'a', 'a has ended, but is gone'],
    ['an open step is removed', [a, nap], [a], 'nap', 'nap is under way, but is gone'],
    ['a step changes its kind', [a, nap], [sleep('a', 1), nap], 'a', 'another kind or container'],
    ['a step changes its container', [a, nap], [sequence('s', [a]), nap], 'a', 'another kind or container'],
    ['a step of an item is removed', [each(a, b, nap)], [each(b, nap)], 'f[0]/a', 'is gone'],
    ['a step of an ended item is removed', [each(a, b), nap], [each(b), nap], 'f[0]/a', 'is gone'],
    ['a finished step moves ahead', [a, nap], [nap, a], 'nap', 'would come before'],
    ['a step that is owed moves behind', [nap, z], [z, nap], 'z', 'has yet to run'],
    ['a compensation is removed', [undoable('a'), nap], [a, nap], 'a', 'would lose its compensation'],
    [
      'a skipped step is read',
      [nap, z],
      [a, nap, reading('steps.a.output')],
      'z',
      'steps.a.output, but the run is past',
    ],
    [
      'a guard reads a skipped step',
      [nap, z],
      [a, nap, task('z', { when: when('steps.a.output.ok', 'eq', true) })],
      'z',
      'the run is past',
    ],
    [
      'a skipped step is read in an item',
      [each(nap, z)],
      [each(a, nap, reading('steps.a.output'))],
      'f[0]/z',
      'the run is past',
    ],
    [
      'a skipped branch is read',
      [parallel('p', [a]), nap, z],
      [parallel('p', [a, b]), nap, reading('steps.p.b.output')],
      'z',
      'the run is past',
    ],
    ['a result lacks a field', [a, nap, z], [a, nap, reading('steps.a.output.id')], 'z', 'no such value'],
    ['the input lacks a field', [nap, z], [nap, reading('input.coupon')], 'z', 'input.coupon, but this run has no'],
    [
      'a compensation reads what is not there',
      [undoable('a'), nap],
      [task('a', { compensate: { id: 'undo_a', input: '${steps.a.output.id}' } }), nap],
      'undo_a',
      'no such value',
    ],
    ['a wait changes its event', [wait('w')], [wait('w', { event: 'other' })], 'w', 'is waiting for go'],
    ['a foreach changes its array', [each(nap)], [{ ...each(nap), over: 'input.other' }], 'f', 'another array'],
    ['an ended foreach does', [each(a), nap], [{ ...each(a), over: 'input.other' }, nap], 'f', 'went over input.list'],
    [
      'a loop is past its new end',
      [loop('l', a, { interval_ms: HOUR })],
      [loop('l', a, { interval_ms: HOUR, max_iterations: 1 })],
      'l',
      'max_iterations (1)',
    ],
    [
      'a race would be over',
      [parallel('p', [a, nap])],
      [parallel('p', [a, nap], { ends_with: ['a'] })],
      'p',
      'already have ended with a',
    ],
    ['a live child gets another input', [child('c', 'leaf')], [child('c', 'leaf', { input: 1 })], 'c', 'another input'],
    [
      'a live child would miss a ceiling',
      [child('c', 'leaf')],
      { steps: [child('c', 'leaf')], limits: { max_steps: 9 } },
      'c',
      'no ceiling',
    ],
    [
      'the run is past max_steps',
      [a, b, nap],
      { steps: [a, b, nap], limits: { max_steps: 1 } },
      undefined,
      'max_steps (1)',
    ],
    ['the run is too old', [nap], { steps: [nap], limits: { run_timeout_ms: 1_000 } }, undefined, 'run_timeout_ms'],
    ['the input breaks the schema', [nap], { steps: [nap], input_schema: { required: ['id'] } }, undefined, 'id'],
    [
      'a cancel_on is removed',
      { steps: [nap], cancel_on: [{ event: 'e', key: 'k' }] },
      [nap],
      undefined,
      'cancel_on[0]',
    ],
  ])('%s', async (_, before, after, stepKey, reason) => {
    const { engine, refused } = await runWithVersions([before, after], { input, others: { leaf: [nap] } })
    await engine.serve()
    await engine.advance(2_000)
    expect(await refused()).toMatchObject({
      http: 409,
      step_keys: stepKey ? [stepKey] : [],
      message: expect.stringContaining(reason),
    })
  })
})

test.each([
  ['input', { input: 2 }],
  ['effect', ONCE],
  ['pool', { pool: 'gpu' }],
  ['step_timeout_ms', { step_timeout_ms: 1_000 }],
])('the %s of a step cannot change while a worker has it, but can after a clean failure', async (field, change) => {
  const retry = { max_attempts: 2, initial_ms: HOUR }
  const { engine, refused, migrate } = await runWithVersions([
    [task('a', { retry })],
    [task('a', { retry, ...change })],
  ])
  const lease = await engine.lease()
  expect(await refused()).toMatchObject({ http: 409, step_keys: ['a'], message: expect.stringContaining(field) })
  await engine.fail(lease, 'retryable')
  expect((await migrate()).definition_version).toBe(2)
})

test('every step that does not fit is named at once', async () => {
  const { engine, refused } = await runWithVersions([[a, task('b', CONTINUE), nap], [z]])
  await engine.serve(failing('b'))
  expect((await refused()).step_keys).toEqual(['a', 'b', 'nap'])
})

test('a retry does not lose a result that it has yet to reach', async () => {
  const { engine, id } = await runWithVersions([
    [undoable('a'), b, z],
    [undoable('a'), z],
  ])
  await engine.serve(failing('z'))
  const retry = await engine.retry(id)
  await expect(engine.control(retry, 'migrate', { version: 2 })).rejects.toThrow('b is kept from the run')
})

test.each([
  [{ version: 9 }, 404, 'version 9'],
  [{ version: undefined }, 400, 'version'],
  [{ rename: { nope: 'x' } }, 400, 'version 1 has no step "nope"'],
  [{ rename: { a: 'nope' } }, 400, 'version 2 has no step "nope"'],
  [{ rename: { a: 'x', b: 'x' } }, 400, 'two steps'],
  [{ rename: { a: 'b' } }, 409, 'has used the id b'],
  [{ rename: { b: 'x' } }, 409, 'has used the id b'],
])('the request %j is refused', async (fields, http, reason) => {
  const { refused } = await runWithVersions([
    [a, b],
    [task('x'), b],
  ])
  expect(await refused(fields)).toMatchObject({ http, message: expect.stringContaining(reason) })
})

test('a run that is ending, or has ended, stays on its version', async () => {
  const { engine, id, refused } = await runWithVersions([
    [undoable('a'), nap],
    [undoable('a'), nap, z],
  ])
  await engine.serve()
  await engine.control(id, 'cancel')
  expect(await refused()).toMatchObject({ http: 409, message: expect.stringContaining('is ending') })
  await engine.serve()
  expect(await refused()).toMatchObject({ http: 409, run_status: 'cancelled' })
})
