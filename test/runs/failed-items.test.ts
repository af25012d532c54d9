import { describe, expect, test } from 'vitest'
import {
  CONTINUE,
  child,
  foreach,
  keysOf,
  loop,
  ONCE,
  parallel,
  range,
  sequence,
  task,
  undoable,
  wait,
  when,
} from '../engine/nodes.ts'
import { failing, idempotencyKeys, refusal } from './driver.ts'
import { newEngine } from './engine.ts'

const ITEMS = { failed_items: true }
const TOLERANT = { tolerate: { count: 10 } }
const reads = (id, path, fields = {}) => task(id, { input: `\${${path}}`, ...fields })
const dryRun = (engine, id, request = {}) => engine.control(id, 'retry', { ...request, dry_run: true })

test('six bad records of 350 run again, with the step that reads them and no other', async () => {
  const engine = newEngine()
  const steps = [
    task('fetch'),
    foreach('each', task('x'), TOLERANT),
    reads('report', 'steps.each.errors.length'),
    task('bill'),
  ]
  const old = await engine.launch({ steps, output: ['${steps.report.output}', '${steps.each.outputs[7]}'] }, range(350))
  const bad = [7, 20, 99, 255, 256, 349].map((index) => `each[${index}]`)
  const first = idempotencyKeys(await engine.serve(failing(...bad)))
  expect(await engine.run(old)).toMatchObject({ status: 'succeeded', output: [6, null] })
  const preview = await dryRun(engine, old, ITEMS)
  expect(preview).toEqual({ keeps: expect.any(Array), repeats: [...bad, 'report'], undone: [], in_doubt: [] })
  expect(preview.keeps).toHaveLength(346)
  const id = await engine.retry(old, ITEMS)
  const again = idempotencyKeys(await engine.serve())
  expect(Object.keys(again)).toEqual([...bad, 'report'])
  expect(again['each[7]']).toBe(first['each[7]'])
  expect(again.report).not.toBe(first.report)
  expect(await engine.run(id)).toMatchObject({ status: 'succeeded', output: [0, 7] })
  expect(await refusal(engine.control(id, 'retry', ITEMS))).toMatchObject({
    http: 409,
    message: expect.stringContaining('no item or branch of it failed'),
  })
})

const each = (fields = {}) => foreach('each', task('x'), { ...TOLERANT, ...fields })
const page = sequence(
  'page',
  [task('fetch', { input: ['${steps.page.output.cursor ?? 0}', 1] }), each({ over: 'steps.fetch.output' })],
  { output: { cursor: '${steps.fetch.output[1]}', failed: '${steps.each.errors}' } },
)

test.each([
  {
    name: 'a later page reads only the cursor',
    steps: [loop('pages', page), reads('last', 'steps.pages.output.failed'), reads('all', 'steps.pages.outputs')],
    fails: ['pages[1]/page/each[0]'],
    again: ['pages[1]/page/each[0]', 'all'],
  },
  {
    name: 'a reader of another branch',
    steps: [
      parallel('p', [task('a'), task('b')], CONTINUE),
      reads('of_a', 'steps.p.a.output'),
      reads('of_b', 'steps.p.output.b'),
    ],
    fails: ['p/b'],
    again: ['p/b', 'of_b'],
  },
  {
    name: 'a second foreach over the outputs, and a reader of a reader',
    steps: [each(), foreach('next', task('y'), { over: 'steps.each.outputs' }), reads('z', 'steps.next.outputs')],
    fails: ['each[1]'],
    again: ['each[1]', 'next[1]', 'z'],
  },
  {
    name: 'a guard that is asked again',
    steps: [
      each(),
      task('clean', { when: when('steps.each.errors.length', 'eq', 0) }),
      task('once', { when: when('steps.each.errors.length', 'lt', 3) }),
    ],
    fails: ['each[1]'],
    again: ['each[1]', 'clean'],
  },
  {
    name: 'an item begins at its first step',
    steps: [foreach('each', sequence('s', [task('load'), task('push')]), TOLERANT)],
    fails: ['each[2]/push'],
    again: ['each[2]/load', 'each[2]/push'],
  },
  {
    name: 'an outer item that failed only by an inner one',
    steps: [foreach('outer', sequence('s', [task('load'), foreach('inner', task('x'), { concurrency: 1 })]), TOLERANT)],
    fails: ['outer[0]/inner[1]'],
    again: ['outer[0]/inner[1]', 'outer[0]/inner[2]'],
  },
  {
    name: 'a failure that is in no item stays',
    steps: [task('optional', CONTINUE), each()],
    fails: ['optional', 'each[0]'],
    again: ['each[0]'],
  },
  {
    name: 'a run that failed also goes on',
    steps: [each(), task('z')],
    fails: ['each[0]', 'z'],
    again: ['each[0]', 'z'],
  },
])('$name', async ({ steps, fails, again }) => {
  const engine = newEngine()
  const old = await engine.launch(steps, range(3))
  const before = keysOf(await engine.serve(failing(...fails)))
  const { repeats } = await dryRun(engine, old, ITEMS)
  const id = await engine.retry(old, ITEMS)
  expect(keysOf(await engine.serve())).toEqual(again)
  expect(repeats).toEqual(again.filter((key) => before.includes(key)))
  expect((await engine.run(id)).status).toBe('succeeded')
})

test('a foreach over the errors is for those that fail this time', async () => {
  const engine = newEngine()
  const old = await engine.launch([each(), foreach('dead', task('y'), { over: 'steps.each.errors' })], range(3))
  await engine.serve(failing('each[0]', 'each[2]'))
  const id = await engine.retry(old, ITEMS)
  expect((await engine.serve(failing('each[2]'))).at(-1)).toMatchObject({ step_key: 'dead[0]', input: { index: 2 } })
  await engine.retry(id, ITEMS)
  expect(keysOf(await engine.serve())).toEqual(['each[2]'])
})

test('in a failed item, only a step that was undone gets a new idempotency key', async () => {
  const engine = newEngine()
  const item = sequence('s', [task('mail'), undoable('charge'), task('ship')])
  const old = await engine.launch([foreach('each', item, TOLERANT)], range(2))
  const first = idempotencyKeys(await engine.serve(failing('each[1]/ship')))
  expect((await dryRun(engine, old, ITEMS)).undone).toEqual(['each[1]/charge'])
  await engine.retry(old, ITEMS)
  const again = await engine.serve()
  expect(again.map(({ step_key, idempotency_key }) => [step_key, idempotency_key === first[step_key]])).toEqual([
    ['each[1]/mail', true],
    ['each[1]/charge', false],
    ['each[1]/ship', true],
  ])
})

test('an at_most_once step of a failed item must be settled, and is then marked in every later retry', async () => {
  const engine = newEngine()
  const old = await engine.launch(
    [foreach('each', sequence('s', [task('pay', ONCE), task('x')]), TOLERANT), task('z')],
    [0],
  )
  await engine.serve(failing('each[0]/x'))
  const { http, ...refused } = await refusal(engine.control(old, 'retry', ITEMS))
  expect([http, refused.step_keys]).toEqual([409, ['each[0]/pay']])
  expect((await dryRun(engine, old, ITEMS)).refusal).toEqual(refused)
  const second = await engine.retry(old, { ...ITEMS, outputs: { 'each[0]/pay': 'paid' } })
  expect(keysOf(await engine.serve())).toEqual(['each[0]/x'])
  const third = await engine.retry(second, { from_step: 'z' })
  for (const id of [second, third]) {
    const { attempts } = await engine.detail(id)
    expect(keysOf(attempts.filter(({ settled }) => settled))).toEqual(['each[0]/pay'])
  }
})

test('a branch that failed in a race which another won does not run again', async () => {
  const engine = newEngine()
  const old = await engine.launch([parallel('race', [task('a'), wait('b')], { ...CONTINUE, ends_with: ['a', 'b'] })])
  await engine.serve(failing('race/a'))
  await engine.publish()
  expect((await refusal(engine.control(old, 'retry', ITEMS))).message).toContain('no item or branch')
})

describe('in child runs', () => {
  const failsFor = (tenant, stepKey) => (lease) =>
    JSON.stringify(lease.input).includes(tenant) ? failing(stepKey)(lease) : { output: lease.input }

  test.each([
    {
      name: 'a child that succeeded',
      fields: TOLERANT,
      fails: 'each[1]',
      again: ['each[1]'],
      repeats: ['t[1]/each[1]'],
    },
    {
      name: 'a child that its item failed',
      fields: {},
      fails: 'each[1]',
      again: ['each[1]', 'z'],
      repeats: ['t[1]/each[1]'],
    },
    {
      name: 'a child that is itself the failed item',
      ...{ fields: {}, fails: 'z', again: ['load', 'each[0]', 'each[1]', 'z'] },
      repeats: ['t[1]/load', 't[1]/each[0]', 't[1]/each[1]', 't[1]/z'],
    },
  ])('$name', async ({ fields, fails, again, repeats }) => {
    const engine = newEngine()
    await engine.define('tenant', [task('load'), foreach('each', task('x'), fields), task('z')])
    const old = await engine.launch(
      [foreach('t', child('c', 'tenant'), TOLERANT)],
      [
        ['a1', 'a2'],
        ['b1', 'b2'],
      ],
    )
    const first = (await engine.serve(failsFor('b', fails))).map(({ idempotency_key }) => idempotency_key)
    const preview = await dryRun(engine, old, ITEMS)
    expect(preview.repeats).toEqual(['t[1]', ...repeats])
    expect(preview.keeps).toContain('t[0]')
    const id = await engine.retry(old, ITEMS)
    const served = await engine.serve()
    expect(keysOf(served)).toEqual(again)
    expect(first).toContain(served[0].idempotency_key)
    expect((await refusal(engine.control(id, 'retry', ITEMS))).message).toContain('no item or branch')
  })
})

test('children that ended with no failed item are not asked, so a run may have any number of them', async () => {
  const engine = newEngine()
  await engine.define('tenant', [each()])
  const requestsFor = async (tenants) => {
    const old = await engine.launch([foreach('t', child('c', 'tenant'))], [[1, 2], ...range(tenants).map(() => [1])])
    await engine.serve(failing('each[1]'))
    await engine.advance(600_000)
    return (await engine.costOf(() => dryRun(engine, old, ITEMS))).requests
  }
  expect(await requestsFor(20)).toBe(await requestsFor(1))
})

describe('a dry run', () => {
  test('changes nothing, and is refused once the run has its retry', async () => {
    const engine = newEngine()
    const old = await engine.launch([task('a'), undoable('b'), task('c'), task('d')])
    await engine.serve(failing('c'))
    expect(await dryRun(engine, old)).toEqual({ keeps: ['a'], repeats: ['b', 'c'], undone: ['b'], in_doubt: [] })
    expect(await engine.list()).toHaveLength(1)
    const run_id = await engine.retry(old, { idempotency_key: 'mine' })
    expect(await refusal(dryRun(engine, old))).toMatchObject({ http: 409, run_id })
    expect(await engine.retry(old, { idempotency_key: 'mine' })).toBe(run_id)
    expect(await refusal(engine.control(old, 'retry', { idempotency_key: 'other' }))).toMatchObject({
      http: 409,
      run_id,
    })
  })

  test('names a step whose worker was lost as in doubt', async () => {
    const engine = newEngine()
    const old = await engine.launch([task('pay', ONCE)])
    await engine.send(await engine.lease(), 'started')
    await engine.advance(600_000)
    expect(await dryRun(engine, old)).toMatchObject({ in_doubt: ['pay'], refusal: { step_keys: ['pay'] } })
    expect(await dryRun(engine, old, { outputs: { pay: 1 } })).toEqual({
      keeps: ['pay'],
      repeats: [],
      undone: [],
      in_doubt: [],
    })
  })

  test('keeps only what the chosen version has a place for', async () => {
    const engine = newEngine()
    await engine.define('flow', [task('a'), task('b'), task('gone'), task('c')])
    const old = await engine.start('flow')
    await engine.serve(failing('c'))
    await engine.define('flow', [task('a'), wait('b'), task('c')])
    expect(await dryRun(engine, old, { version: 2, force: true })).toMatchObject({ keeps: ['a'], repeats: ['b', 'c'] })
  })

  test('by filter passes over runs with no failed item, and counts the keys that it does not list', async () => {
    const engine = newEngine()
    await engine.define('flow', [each()])
    const old = await engine.start('flow', range(60))
    await engine.serve(failing('each[3]'))
    await engine.start('flow', [])
    await engine.control(await engine.start('flow', [1]), 'cancel')
    await engine.advance(60_000)
    const request = { definition_id: 'flow', ...ITEMS }
    const { runs, previews } = await engine.post('/runs/retry', { ...request, dry_run: true })
    expect([runs, previews]).toMatchObject([[], [{ run_id: old, repeats: ['each[3]'], omitted: { keeps: 9 } }]])
    expect(await engine.post('/runs/retry', request)).toMatchObject({ runs: [{ retry_of: old }], refused: [] })
  })
})
