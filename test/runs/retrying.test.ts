import { describe, expect, test } from 'vitest'
import {
  CONTINUE,
  child,
  DAY,
  foreach,
  HOUR,
  keysOf,
  LEASE_MS,
  loop,
  ONCE,
  parallel,
  range,
  SECOND,
  sleep,
  task,
  wait,
} from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { inTurn, newEngine } from './engine.ts'

const ABC = [task('a'), task('b'), task('c')]
const idempotencyKeys = (leases) => Object.fromEntries(leases.map((lease) => [lease.step_key, lease.idempotency_key]))

async function retry(engine, id, options = {}) {
  const { run_id } = await engine.control(id, 'retry', options)
  await engine.advance(SECOND)
  return run_id
}

test('a retry keeps what succeeded, pays for none of it again, and leaves the old run as it was', async () => {
  const engine = newEngine()
  const steps = [task('a'), wait('w'), sleep('s', HOUR), task('b'), task('c')]
  const output = ['${input}', '${steps.a.output}', '${steps.w.output}']
  const old = await engine.launch({ steps, output }, 'in', { correlation: { user_id: 'u' } })
  await engine.complete(await engine.lease(), 'A', { state: { n: 1 }, usage: { cost_usd: 5 } })
  await engine.publish({ payload: 'W' })
  await engine.advance(HOUR)
  const [failed] = await engine.serve(failing('b'))
  const before = [await engine.detail(old), await engine.journal(old)]
  const id = await retry(engine, old)
  const served = await engine.serve()
  expect(served).toMatchObject([
    { step_key: 'b', attempt: 0, state: { n: 1 }, idempotency_key: failed.idempotency_key },
    { step_key: 'c' },
  ])
  expect(await engine.run(id)).toMatchObject({
    output: ['in', 'A', 'W'],
    cost_usd: 0,
    retry_of: old,
    correlation: { user_id: 'u' },
  })
  expect([await engine.detail(old), await engine.journal(old)]).toEqual(before)
})

test('a run has one retry, even when asked at once; the retry has its own, with the first key', async () => {
  const engine = newEngine()
  const old = await engine.launch(ABC)
  const keys = idempotencyKeys(await engine.serve(failing('b')))
  const racing = range(5).map(() => engine.watch(engine.open.control(old, 'retry')))
  await engine.advance(SECOND)
  const second = await retry(engine, old)
  expect(new Set(racing.map(({ answer }) => answer.run_id))).toEqual(new Set([second]))
  expect(keysOf(await engine.serve(failing('b')))).toEqual(['b'])
  await retry(engine, second)
  expect(await engine.serve()).toMatchObject([{ step_key: 'b', idempotency_key: keys.b }, { step_key: 'c' }])
})

test.each([
  { node: parallel('n', [task('x'), task('y')]), fails: 'n/x', again: ['n/x'], output: { x: [0, 1, 2], y: [0, 1, 2] } },
  { node: foreach('n', task('x')), fails: 'n[1]', again: ['n[1]'], output: [0, 1, 2] },
  { node: loop('n', task('x', { input: '${iter.index}' })), fails: 'n[1]/x', again: ['n[1]/x', 'n[2]/x'], output: 2 },
  { node: child('n', 'inner'), fails: 'b', again: ['b', 'c'], output: [0, 1, 2] },
])('inside a $node.kind only $again run again', async ({ node, fails, again, output }) => {
  const engine = newEngine()
  await engine.define('inner', { steps: ABC, output: '${steps.a.output}' })
  const old = await engine.launch({ steps: [node], output: '${steps.n.output}' }, range(3))
  const keys = idempotencyKeys(await engine.serve(failing(fails)))
  const id = await retry(engine, old)
  const served = await engine.serve()
  expect(keysOf(served)).toEqual(again)
  expect(served[0].idempotency_key).toBe(keys[fails])
  expect((await engine.run(id)).output).toEqual(output)
})

test('a retry of a long foreach runs only the item that failed', async () => {
  const engine = newEngine()
  const steps = [foreach('f', task('a'), { max_items: 3_000 })]
  const old = await engine.launch({ steps, output: '${steps.f.outputs}' }, range(3_000))
  await engine.serve(failing('f[2999]'))
  const id = await retry(engine, old)
  expect(keysOf(await engine.serve())).toEqual(['f[2999]'])
  expect((await engine.run(id)).output).toEqual(range(3_000))
})

test('a failure that the run had moved past stays as it ended', async () => {
  const engine = newEngine()
  const old = await engine.launch({ steps: [task('a', CONTINUE), task('b')], output: '${steps.a.status}' })
  await engine.serve(failing('a', 'b'))
  const id = await retry(engine, old)
  expect(keysOf(await engine.serve())).toEqual(['b'])
  expect((await engine.run(id)).output).toBe('failed')
})

test('from_step runs that step and the rest again, with the state as it was then', async () => {
  const engine = newEngine()
  const old = await engine.launch(ABC)
  await engine.serve(({ step_key }) => ({ state: { last: step_key } }))
  expect((await refusal(retry(engine, old))).http).toBe(409)
  expect(await refusal(retry(engine, old, { from_step: 'typo' }))).toMatchObject({ http: 400, field: 'from_step' })
  await retry(engine, old, { from_step: 'b' })
  expect(await engine.serve()).toMatchObject([{ step_key: 'b', state: { last: 'a' } }, { step_key: 'c' }])
})

test.each([
  { version: undefined, served: ['b', 'c'] },
  { version: 2, served: ['fix', 'c'] },
])('with version $version it runs $served', async ({ version, served }) => {
  const engine = newEngine()
  const old = await engine.launch(ABC)
  await engine.serve(failing('b'))
  await engine.define('flow_1', [task('a'), task('fix'), task('c')])
  await retry(engine, old, { version })
  expect(keysOf(await engine.serve())).toEqual(served)
})

test('a run that has not ended, and a child, cannot be retried', async () => {
  const engine = newEngine()
  await engine.define('inner', ABC)
  const id = await engine.launch([child('c', 'inner')])
  expect((await refusal(retry(engine, id))).http).toBe(409)
  const [{ run_id }] = await engine.serve(failing('a'))
  expect(await refusal(retry(engine, run_id))).toMatchObject({ http: 409, message: expect.stringContaining(id) })
})

test('a timed-out run gets a fresh deadline, and its wait opens again', async () => {
  const engine = newEngine()
  const old = await engine.launch({ steps: [wait('w', { timeout_ms: 9 * DAY })], limits: { run_timeout_ms: DAY } })
  await engine.advance(2 * DAY)
  const id = await retry(engine, old)
  await engine.publish()
  expect(await engine.statuses([old, id])).toEqual(['timed_out', 'succeeded'])
})

test('a compensated step runs again, with a new key', async () => {
  const engine = newEngine()
  const old = await engine.launch([task('a'), task('b', { compensate: { id: 'undo' } }), task('c')])
  const keys = idempotencyKeys(await engine.serve(failing('c')))
  await retry(engine, old)
  const again = idempotencyKeys(await engine.serve())
  expect(again).toEqual({ b: expect.not.stringContaining(keys.b), c: keys.c })
})

test('a step that was compensated inside a child runs again too', async () => {
  const engine = newEngine()
  await engine.define('inner', [task('a', { compensate: { id: 'undo' } }), task('b')])
  const old = await engine.launch([child('c', 'inner')])
  const keys = idempotencyKeys(await engine.serve(failing('b')))
  await retry(engine, old)
  expect(idempotencyKeys(await engine.serve())).toEqual({ a: expect.not.stringContaining(keys.a), b: keys.b })
})

describe.each([
  {
    place: 'the run',
    steps: [task('pay', ONCE), task('after', { input: '${steps.pay.output}' })],
    key: 'pay',
    top: 'pay',
  },
  {
    place: 'a child',
    steps: [child('c', 'inner'), task('after', { input: '${steps.c.output}' })],
    key: 'c/pay',
    top: 'c',
  },
])('an at_most_once step in $place', ({ steps, key, top }) => {
  async function started() {
    const engine = newEngine()
    await engine.define('inner', { steps: [task('pay', ONCE)], output: '${steps.pay.output}' })
    const old = await engine.launch(steps)
    const lease = await engine.lease()
    await engine.send(lease, 'started')
    return { engine, old, lease }
  }

  test.each([
    { name: 'was lost', end: ({ engine }) => engine.advance(3 * LEASE_MS) },
    { name: 'was cancelled midway', end: ({ engine, old }) => engine.control(old, 'cancel') },
    {
      name: 'succeeded',
      from_step: top,
      end: ({ engine, lease }) => engine.complete(lease).then(() => engine.serve()),
    },
  ])('that $name runs again only by force', async ({ end, from_step }) => {
    const { engine, old, lease } = await started()
    await end({ engine, old, lease })
    const answer = await refusal(retry(engine, old, { from_step }))
    expect(answer).toMatchObject({ http: 409, message: expect.stringMatching(/pay.*force|force.*pay/) })
    expect(await engine.claim()).toEqual([])
    await retry(engine, old, { from_step, force: true })
    expect(keysOf(await engine.serve())).toEqual(['pay', 'after'])
  })

  test('that reported its own failure needs no force', async () => {
    const { engine, old, lease } = await started()
    await engine.fail(lease)
    await retry(engine, old)
    expect(keysOf(await engine.serve())).toEqual(['pay', 'after'])
  })

  test('can be settled by hand', async () => {
    const { engine, old } = await started()
    await engine.advance(3 * LEASE_MS)
    expect((await refusal(retry(engine, old, { outputs: { typo: 1, [key]: 1 } }))).http).toBe(400)
    await retry(engine, old, { outputs: { [key]: 'paid' } })
    expect(await engine.serve()).toMatchObject([{ step_key: 'after', input: 'paid' }])
  })
})

test('runs are cancelled and retried in bulk, by the filters of a list', async () => {
  const engine = newEngine()
  await engine.define('flow', ABC)
  const ids = await inTurn(['x', 'y', 'x'], (release) => engine.start('flow', null, { correlation: { release } }))
  await engine.post('/runs/cancel', { release: 'x' })
  expect(await engine.statuses(ids)).toEqual(['cancelled', 'running', 'cancelled'])
  await engine.advance(SECOND)
  const { runs } = await engine.post('/runs/retry', { status: 'cancelled' })
  expect(runs.map((run) => run.retry_of).sort()).toEqual([ids[0], ids[2]].sort())
})
