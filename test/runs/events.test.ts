import { describe, expect, test } from 'vitest'
import { CONTINUE, DAY, HOUR, MINUTE, range, SECOND, task, wait } from '../engine/nodes.ts'
import { doubled, inTurn, lost, newEngine, once, replyLost } from './engine.ts'

const waiting = (fields = {}, ...before) => ({ steps: [...before, wait('w', fields)], output: '${steps.w.output}' })
const outputs = async (engine, ids) => (await inTurn(ids, engine.run)).map(({ output }) => output)

describe('addressing', () => {
  test('an event ends the wait for its project, name and key, with its payload', async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting())
    const { waits, run } = await engine.detail(id)
    const expires_at = new Date(Date.parse(run.created_at) + HOUR).toISOString()
    expect(waits).toEqual([{ run_id: id, step_key: 'w', event: 'go', key: 'k', expires_at }])
    for (const other of [{ project: 'other' }, { event: 'stop' }, { key: 'K' }]) {
      expect((await engine.publish(other)).outcome).toBe('parked')
    }
    expect(await engine.publish({ payload: [1], event_id: 'e1' })).toEqual({ outcome: 'delivered', event_id: 'e1' })
    expect(await engine.detail(id)).toMatchObject({ run: { status: 'succeeded', output: [1] }, waits: [], timers: [] })
  })

  test.each([
    [123, '123'],
    ['123', 123],
    [true, 'true'],
    [0, '0'],
    ['a/b ☃', 'a/b ☃'],
  ])('a wait for key %j takes an event with key %j', async (input, key) => {
    const engine = newEngine()
    await engine.launch(waiting({ key: '${input}' }), input)
    expect((await engine.publish({ key })).outcome).toBe('delivered')
  })

  test.each([
    { key: '${input.id}', input: {} },
    { key: 'order-${input.id}', input: {} },
    { key: 'order-${input.id}', input: { id: null } },
    { key: '${input.id}', input: { id: '' } },
    { key: '${input.id}', input: { id: {} } },
    { key: '${input.id}', input: { id: [1] } },
  ])('two runs whose key $key meets $input fail, and share no wait', async ({ key, input }) => {
    const engine = newEngine()
    const ids = await inTurn(range(2), () => engine.launch(waiting({ key }), input))
    expect(await engine.statuses(ids)).toEqual(['failed', 'failed'])
    expect((await engine.detail(ids[0])).attempts).toMatchObject([{ error: { class: 'invalid_input' } }])
  })

  test('each event goes to the one wait that expires soonest', async () => {
    const engine = newEngine()
    const ids = await inTurn([3, 1, 2], (hours) => engine.launch(waiting({ timeout_ms: hours * HOUR })))
    await engine.publish({ payload: 'first' })
    await engine.publish({ payload: 'second' })
    expect(await outputs(engine, ids)).toEqual([undefined, 'first', 'second'])
  })

  test('a broadcast goes to every open wait, and to no later one', async () => {
    const engine = newEngine()
    const ids = await inTurn(range(3), () => engine.launch(waiting()))
    expect((await engine.publish({ payload: 'all', broadcast: true })).outcome).toBe('delivered')
    ids.push(await engine.launch(waiting()))
    expect(await outputs(engine, ids)).toEqual(['all', 'all', 'all', undefined])
  })

  test.each([
    { others: 1, outcome: 'delivered' },
    { others: 0, outcome: 'parked' },
  ])('when its wait has just ended, with $others more open, an event is $outcome', async ({ others, outcome }) => {
    const engine = newEngine()
    const ended = await engine.launch(waiting({ timeout_ms: MINUTE }))
    const open = await inTurn(range(others), () => engine.launch(waiting()))
    engine.world.faults.carry = (call, deliver) => (call.from?.name === ended ? lost() : deliver())
    await engine.control(ended, 'cancel')
    expect((await engine.publish({ payload: 1 })).outcome).toBe(outcome)
    expect((await engine.run(open[0] ?? (await engine.launch(waiting())))).output).toBe(1)
  })

  test('fifty events sent at once reach fifty waits, one each', async () => {
    const engine = newEngine()
    await engine.define('one', waiting())
    const ids = await inTurn(range(50), () => engine.start('one'))
    for (const payload of range(50)) engine.watch(engine.open.publish({ payload }))
    await engine.advance(SECOND)
    expect((await outputs(engine, ids)).sort((a, b) => a - b)).toEqual(range(50))
  })
})

describe('timeouts', () => {
  test.each([
    { fields: {}, run: { status: 'failed', error_code: 'wait_timed_out' } },
    { fields: CONTINUE, run: { status: 'succeeded', output: 'timed_out' } },
    { fields: { on_timeout: 'continue' }, run: { status: 'succeeded', output: 'timed_out' } },
    { fields: { timeout_ms: 2 ** 31 + 1 }, run: { status: 'failed' } },
  ])('a wait with $fields times out on time', async ({ fields, run }) => {
    const engine = newEngine()
    const id = await engine.launch({ steps: [wait('w', fields)], output: '${steps.w.status}' })
    await engine.advanceTo((await engine.detail(id)).waits[0].expires_at, -1)
    expect((await engine.run(id)).status).toBe('running')
    await engine.advance(1)
    expect(await engine.detail(id)).toMatchObject({ run, attempts: [{ kind: 'wait', status: 'timed_out' }] })
  })

  test("a timed-out wait does not swallow the next wait's event", async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting({}, wait('early', { timeout_ms: SECOND, on_timeout: 'continue' })))
    await engine.advance(2 * SECOND)
    expect((await engine.publish({ payload: 'late' })).outcome).toBe('delivered')
    expect((await engine.run(id)).output).toBe('late')
  })

  test('an event acknowledged before the deadline wins, though it reaches the run long after', async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting({ timeout_ms: MINUTE }))
    const mend = engine.intercept('Run.deliver', lost)
    await engine.publish({ payload: 'in time' })
    await engine.advance(10 * MINUTE)
    mend()
    await engine.advance(HOUR)
    expect(await engine.run(id)).toMatchObject({ status: 'succeeded', output: 'in time' })
  })

  test('an event sent after the deadline, before a late alarm, is kept for the next wait', async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting({ timeout_ms: MINUTE }))
    engine.world.faults.alarm = (_, fire) => engine.world.clock.after(30 * SECOND, fire)
    await engine.advance(MINUTE + SECOND)
    expect((await engine.publish({ payload: 1 })).outcome).toBe('parked')
    await engine.advance(MINUTE)
    expect(await engine.statuses([id, await engine.launch(waiting())])).toEqual(['failed', 'succeeded'])
  })

  test.each([lost, replyLost, doubled])('a delivery that is $name ends exactly one wait', async (fault) => {
    const engine = newEngine()
    const ids = [await engine.launch(waiting()), await engine.launch(waiting({ timeout_ms: DAY }))]
    engine.intercept('Run.deliver', once(fault))
    await engine.publish({ payload: 1 })
    await engine.advance(MINUTE)
    expect(await outputs(engine, ids)).toEqual([1, undefined])
  })
})

test('a broadcast reaches 300 waits', async () => {
  const engine = newEngine()
  await engine.define('one', [wait('w')])
  await engine.post('/runs/batch', { runs: range(300).map(() => ({ definition_id: 'one' })) })
  await engine.publish({ broadcast: true })
  await engine.advance(2 * SECOND)
  expect(await engine.list('status=succeeded')).toHaveLength(300)
})

test('an event sent as soon as a step is acknowledged finds the next wait open', async () => {
  const engine = newEngine()
  await engine.launch([task('a'), wait('w', { accept_parked: false })])
  const lease = await engine.lease()
  const receipt = engine.watch(engine.open.complete(lease).then(() => engine.open.publish()))
  await engine.advance(SECOND)
  expect(receipt.answer.outcome).toBe('delivered')
})

test('a broadcast to more waits than one reply carries reaches them all with no timer', async () => {
  const engine = newEngine()
  await engine.define('flow', [wait('w')])
  const ids = await inTurn(range(120), () => engine.start('flow'))
  await engine.publish({ broadcast: true })
  expect(new Set(await engine.statuses(ids))).toEqual(new Set(['succeeded']))
})
