import { describe, expect, test } from 'vitest'
import { DAY, HOUR, MINUTE, range, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { inTurn, lost, newEngine } from './engine.ts'

const waiting = (fields = {}, ...before) => ({ steps: [...before, wait('w', fields)], output: '${steps.w.output}' })
const outputs = async (engine, ids) => (await inTurn(ids, engine.run)).map(({ output }) => output)

describe('parking', () => {
  test('events sent before their waits are taken oldest first, once each', async () => {
    const engine = newEngine()
    const expires_at = new Date(engine.now() + DAY).toISOString()
    expect(await engine.publish({ payload: 1 })).toMatchObject({ outcome: 'parked', expires_at })
    await engine.publish({ payload: 2 })
    const ids = await inTurn(range(3), () => engine.launch(waiting()))
    await engine.advance(SECOND)
    expect(await outputs(engine, ids)).toEqual([1, 2, undefined])
  })

  test('accept_parked: false leaves a parked event for another wait, and takes a new one', async () => {
    const engine = newEngine()
    await engine.publish({ payload: 'old' })
    await engine.advance(1)
    const picky = await engine.launch(waiting({ accept_parked: false }))
    await engine.publish({ payload: 'new' })
    expect(await outputs(engine, [picky, await engine.launch(waiting())])).toEqual(['new', 'old'])
  })

  test('an event that beats the news of a wait to the mailbox does not count as parked', async () => {
    const engine = newEngine()
    engine.world.faults.carry = (call, deliver) => (call.from && call.to.kind === 'Mailbox' ? lost() : deliver())
    const id = await engine.launch(waiting({ accept_parked: false }))
    await engine.advance(SECOND)
    await engine.publish({ payload: 1 })
    engine.world.faults.carry = undefined
    await engine.advance(5 * MINUTE)
    expect((await engine.run(id)).output).toBe(1)
  })

  test.each([
    { name: 'a run begun just under a day later', beginsMs: DAY - SECOND, sleepsMs: 0, output: 1 },
    { name: 'a run begun just over a day later', beginsMs: DAY + SECOND, sleepsMs: 0 },
    { name: 'a wait opened within 30 days', beginsMs: 0, sleepsMs: 30 * DAY - SECOND, output: 1 },
    { name: 'a wait opened after 30 days', beginsMs: 0, sleepsMs: 30 * DAY + SECOND, output: 1 },
    { name: 'a wait opened after a year', beginsMs: DAY - SECOND, sleepsMs: 365 * DAY, output: 1 },
  ])('a parked event gives $output to $name', async ({ beginsMs, sleepsMs, output }) => {
    const engine = newEngine()
    await engine.publish({ payload: 1 })
    await engine.advance(beginsMs)
    const id = await engine.launch(waiting({}, sleep('s', sleepsMs)))
    await engine.advance(sleepsMs + SECOND)
    expect((await engine.run(id)).output).toBe(output)
  })

  test("a child begun days later takes an event from its root's time", async () => {
    const engine = newEngine()
    await engine.define('inner', waiting())
    const id = await engine.launch([sleep('s', 5 * DAY), { id: 'c', kind: 'subworkflow', definition: 'inner' }])
    await engine.publish()
    await engine.advance(5 * DAY + SECOND)
    expect((await engine.run(id)).status).toBe('succeeded')
  })

  test('a mailbox holds nothing, not even an alarm, once its events have expired', async () => {
    const engine = newEngine()
    await engine.publish({ event_id: 'e', payload: 1 })
    await engine.advance(31 * DAY)
    const [{ disk, alarmMs }] = engine.world.objects('Mailbox')
    expect([disk.keyed.size, disk.numbered.size, alarmMs]).toEqual([0, 0, undefined])
  })
})

describe('how long an event is kept', () => {
  test('it goes once the trees that could take it have ended', async () => {
    const engine = newEngine()
    await engine.launch([sleep('s', 45 * DAY)])
    await engine.publish({ payload: 'PARKED' })
    await engine.advance(2 * DAY)
    await engine.launch([sleep('later', 365 * DAY)])
    await engine.advance(40 * DAY)
    expect(engine.holders('PARKED')).toEqual(['Mailbox'])
    await engine.advance(20 * DAY)
    expect(engine.holders('PARKED')).toEqual([])
  })

  test('it stays while the Catalog is down', async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting({}, sleep('s', 31 * DAY)))
    await engine.publish({ payload: 1 })
    engine.intercept('Catalog.firstLive', lost)
    await engine.advance(31 * DAY + SECOND)
    expect((await engine.run(id)).output).toBe(1)
  })

  test('an event with no id is not dropped for a twin that is too old for the next run', async () => {
    const engine = newEngine()
    await engine.publish({ payload: 1 })
    await engine.advance(3 * DAY)
    expect((await engine.publish({ payload: 1 })).outcome).toBe('parked')
    const ids = await inTurn(range(2), () => engine.launch(waiting()))
    await engine.advance(SECOND)
    expect(await outputs(engine, ids)).toEqual([1, undefined])
  })
})

describe('a double click', () => {
  const click = (engine, event_id, payload = 'yes') => engine.publish({ event_id, payload })
  const laterRunGets = async (engine) => {
    await engine.advance(20 * HOUR)
    const id = await engine.launch(waiting())
    await engine.advance(SECOND)
    return (await engine.run(id)).output
  }

  test.each([
    { name: 'the same payload at once', afterMs: SECOND, payload: 'yes', promisedMs: 0 },
    { name: 'the same payload after five minutes', afterMs: 5 * MINUTE + SECOND, payload: 'yes', promisedMs: DAY },
    { name: 'another payload', afterMs: SECOND, payload: 'no', promisedMs: 5 * MINUTE },
    { name: 'another payload after five minutes', afterMs: 5 * MINUTE + SECOND, payload: 'no', promisedMs: DAY },
  ])('$name is for runs that begin within $promisedMs ms', async ({ afterMs, payload, promisedMs }) => {
    const engine = newEngine()
    await engine.launch(waiting())
    await click(engine, 'a')
    await engine.advance(afterMs)
    const expires_at = new Date(engine.now() + promisedMs).toISOString()
    expect(await click(engine, 'b', payload)).toMatchObject({ outcome: 'parked', expires_at })
    expect(await laterRunGets(engine)).toBe(promisedMs === DAY ? payload : undefined)
  })

  test('before the wait opens approves only the run that takes the first', async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting({}, sleep('s', HOUR)))
    await click(engine, 'a')
    await engine.advance(SECOND)
    expect((await click(engine, 'b')).expires_at).toBe(new Date(engine.now()).toISOString())
    await engine.advance(HOUR)
    expect([(await engine.run(id)).output, await laterRunGets(engine)]).toEqual(['yes', undefined])
  })

  test('with payloads that differ, before any run, approves one run and not one that begins hours later', async () => {
    const engine = newEngine()
    await inTurn(['a', 'b', 'c'], (name) => click(engine, name, name))
    const id = await engine.launch(waiting())
    await engine.advance(SECOND)
    expect([(await engine.run(id)).output, await laterRunGets(engine)]).toEqual(['a', undefined])
  })

  test.each(['event', 'signal'])('of an %s does not end the wait of a retry that waits again', async (kind) => {
    const engine = newEngine()
    const id = await engine.launch([
      wait('paid'),
      task('record', { compensate: { id: 'refund' } }),
      task('ship'),
      wait('later', { when: { path: 'input.never', op: 'exists' } }),
    ])
    await inTurn(['a', 'b'], (event_id) =>
      kind === 'event' ? click(engine, event_id) : engine.signal(id, { event_id }),
    )
    await engine.serve(failing('ship'))
    await engine.advance(HOUR)
    expect((await engine.run(await engine.retry(id, { from_step: 'paid' }))).waiting_on.step_key).toBe('paid')
  })

  test('is kept for a tree that had begun', async () => {
    const engine = newEngine()
    const id = await engine.launch(waiting({}, wait('first'), sleep('s', DAY)))
    await inTurn(['a', 'b'], (event_id) => click(engine, event_id))
    await engine.advance(DAY + SECOND)
    expect((await engine.run(id)).output).toBe('yes')
  })
})

test('an event whose run did not answer is not called delivered', async () => {
  const engine = newEngine()
  const id = await engine.launch(waiting())
  const mend = engine.intercept('Run.deliver', lost)
  expect((await engine.publish({ payload: 1 })).outcome).toBe('parked')
  mend()
  await engine.advance(MINUTE)
  expect((await engine.run(id)).output).toBe(1)
})

describe('duplicates', () => {
  test.each([
    { afterMs: 0, again: { payload: 2 }, outcome: 'duplicate' },
    { afterMs: 30 * DAY - SECOND, again: {}, outcome: 'duplicate' },
    { afterMs: 30 * DAY + SECOND, again: {}, outcome: 'delivered' },
    { afterMs: 0, again: { key: 'other' }, outcome: 'parked' },
  ])('an event_id repeated after $afterMs ms with $again is $outcome', async ({ afterMs, again, outcome }) => {
    const engine = newEngine()
    const id = await engine.launch(waiting({ timeout_ms: 90 * DAY }, wait('first')))
    await engine.publish({ event_id: 'e' })
    await engine.advance(afterMs)
    expect(await engine.publish({ event_id: 'e', ...again })).toMatchObject({ outcome, event_id: 'e' })
    expect((await engine.run(id)).status).toBe(outcome === 'delivered' ? 'succeeded' : 'running')
  })

  test.each([
    { name: 'its twin is still parked', steps: [task('a')], afterMs: DAY, outcome: 'duplicate' },
    { name: 'another payload is parked', steps: [task('a')], payload: { a: 9 }, outcome: 'parked' },
    { name: 'its twin was just taken', steps: [wait('a')], afterMs: 5 * MINUTE - SECOND, outcome: 'duplicate' },
    { name: 'its twin was taken long ago', steps: [wait('a')], afterMs: 5 * MINUTE + SECOND, outcome: 'parked' },
    { name: 'a wait is open', steps: [wait('a'), wait('b')], outcome: 'delivered' },
  ])('with no id, when $name, an event is $outcome', async ({ steps, afterMs = 0, payload, outcome }) => {
    const engine = newEngine()
    await engine.launch(steps)
    await engine.publish({ payload: { a: 1, b: 2 } })
    await engine.advance(afterMs)
    expect((await engine.publish({ payload: payload ?? { b: 2, a: 1 } })).outcome).toBe(outcome)
  })

  test.each(['', null, {}, [1]])('an event with key %j is refused', async (key) => {
    expect(await refusal(newEngine().publish({ key }))).toMatchObject({ http: 400, field: 'key' })
  })
})

test('a duplicate with no id is answered with the id of the event that it repeats', async () => {
  const engine = newEngine()
  const { event_id } = await engine.publish()
  expect(await engine.publish()).toEqual({ outcome: 'duplicate', event_id })
})
