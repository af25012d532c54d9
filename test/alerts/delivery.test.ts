import { describe, expect, test } from 'vitest'
import { alertsOf } from '../../src/server/alerts/client.ts'
import { FREE_PLAN } from '../../src/testing/memory/index.ts'
import { DAY, fail, HOUR, MINUTE, range, SECOND, task, wait } from '../engine/nodes.ts'
import { down, redirect, silent } from '../push/engine.ts'
import { doubled, inTurn, lost, once, replyLost } from '../runs/engine.ts'
import { ALL, engineWithReceiver, expectSigned, incidentsOf, status, total, URL_OF_RECEIVER } from './engine.ts'

async function alerted(variables = {}) {
  const engine = engineWithReceiver(variables, { limits: FREE_PLAN })
  await engine.alert(['run.failed'])
  return engine
}

describe('a receiver in trouble', () => {
  test.each([
    { answer: down, failure: 'could not be reached' },
    { answer: silent, failure: 'did not answer within 10 s' },
    { answer: status(500), failure: 'answered HTTP 500' },
    { answer: redirect, failure: 'answered with a redirect' },
  ])('that $failure gets the same message until it is back', async ({ answer, failure }) => {
    const engine = await alerted()
    const { receiver } = engine
    receiver.answer = answer
    await engine.failRun()
    await engine.advance(MINUTE)
    const failing = { status: 'failing', failure: expect.stringContaining(failure), pending: 1 }
    expect(await engine.get('/alerts/ops')).toMatchObject(failing)
    engine.restart()
    receiver.answer = status(202)
    await engine.advance(HOUR)
    expect(new Set(receiver.calls.map(({ id, body }) => id + body)).size).toBe(1)
    for (const call of receiver.calls) expectSigned(call)
    expect(await engine.deliveries()).toMatchObject([{ id: receiver.calls[0].id, status: 'delivered' }])
    expect(await engine.get('/alerts/ops')).toMatchObject({ status: 'ok', pending: 0 })
  })

  test('gets one try at a time for a day, and then what it is owed is listed as given up', async () => {
    const engine = await alerted()
    engine.receiver.answer = status(503)
    for (const _ of range(10)) {
      await engine.failRun()
      await engine.advance(2 * MINUTE)
    }
    await engine.advance(DAY - 21 * MINUTE)
    expect(await engine.deliveries('?status=given_up')).toEqual([])
    await engine.advance(HOUR)
    const givenUp = { status: 'given_up', failure: 'The receiver answered HTTP 503.' }
    expect(await engine.deliveries('?status=given_up')).toMatchObject(Array(10).fill(givenUp))
    expect(engine.receiver.calls.length).toBeLessThan(350)
    expect(engine.world.objects().filter(({ alarmMs }) => alarmMs)).toEqual([])
  })

  test('that refuses one message still gets the next at once, and a new address gets what is pending', async () => {
    const engine = await alerted()
    engine.receiver.answer = ({ url, body }) => status(url === URL_OF_RECEIVER && body.includes('odd') ? 400 : 200)()
    await engine.failRun('odd')
    await engine.advance(HOUR)
    await engine.failRun()
    await engine.advance(SECOND)
    expect(await engine.deliveries()).toMatchObject([{ status: 'delivered' }, { status: 'pending' }])
    await engine.alert(['run.failed'], { url: 'https://mended.test/' })
    expect(await engine.deliveries('?status=pending')).toEqual([])
  })

  test('that hangs holds up no run, erasure or other alert', async () => {
    const engine = await alerted()
    for (const index of range(8)) await engine.alert(['run.failed'], {}, `hangs-${index}`)
    await engine.alert(['run.failed'], { url: 'https://well.test/' }, 'well')
    engine.receiver.answer = ({ url }) => (url === URL_OF_RECEIVER ? silent() : status(200)())
    await engine.failRun()
    await engine.advance(2 * SECOND)
    const id = await engine.failRun()
    await engine.advance(SECOND)
    const before = engine.now()
    expect(await engine.delete(`/runs/${id}`)).toMatchObject({ erased: 1 })
    expect(engine.now()).toBe(before)
    expect(engine.receiver.calls.filter(({ url }) => url !== URL_OF_RECEIVER)).toHaveLength(2)
  })
})

describe('a flood', () => {
  test('of failed runs is counted exactly, and names some from each definition', async () => {
    const engine = await alerted({ STEPWARD_SHARDS: '2' })
    await engine.define('job', [fail('stop', 'boom')])
    for (const _ of range(3)) await engine.post('/runs/batch', { runs: Array(100).fill({ definition_id: 'job' }) })
    const rare = await engine.failRun()
    await engine.advance(MINUTE)
    expect(total(engine.messages())).toBe(301)
    expect(incidentsOf(engine.messages()).map(({ run_id }) => run_id)).toContain(rare)
    expect(engine.messages().length).toBeLessThanOrEqual(2)
  })

  test.each([
    { overMs: 10 * SECOND, most: 4 },
    { overMs: 10 * MINUTE, most: 8 },
  ])('of 10,000 in $overMs ms makes up to $most messages, and the next failure is told at once', async (flood) => {
    const engine = await alerted()
    const incidents = Array(50).fill({ type: 'run.failed', at: '2027-01-01T00:00:00.000Z' })
    for (const serial of range(200)) {
      const report = { feed: { id: 'flood', erasures: 0 }, entries: [[serial + 1, incidents]] }
      await alertsOf(engine.world.platform, 'default').report(report)
      await engine.advance(flood.overMs / 200)
    }
    await engine.advance(MINUTE)
    expect(total(engine.messages())).toBe(10_000)
    expect(engine.messages().length).toBeLessThanOrEqual(flood.most)
    const run_id = await engine.failRun()
    await engine.advance(SECOND)
    expect(engine.messages().at(-1)).toMatchObject({ count: 1, data: { run_id } })
  })

  /** Reports 50 failures every three seconds for ten minutes. */
  async function floodOf(engine, definitionAt, afterEach = async (_serial) => {}) {
    for (const serial of range(200)) {
      const incidents = range(50).map((n) => ({ type: 'run.failed', at: '', definition_id: definitionAt(serial, n) }))
      const report = { feed: { id: 'flood', erasures: 0 }, entries: [[serial + 1, incidents]] }
      await alertsOf(engine.world.platform, 'default').report(report)
      await engine.advance(3 * SECOND)
      await afterEach(serial)
    }
    await engine.advance(MINUTE)
  }

  test("of one definition does not hold up or hide another's failure", async () => {
    const engine = await alerted()
    await floodOf(
      engine,
      () => 'noisy',
      async (serial) => {
        if (serial !== 100) return
        const run_id = await engine.failRun()
        await engine.advance(2 * SECOND)
        expect(engine.messages().at(-1).data).toMatchObject({ run_id })
      },
    )
    expect(total(engine.messages())).toBe(10_001)
  })

  test.each([
    { name: 'at once', definitionAt: (serial, n) => `d${serial}_${n}`, most: 8 },
    { name: 'in turn', definitionAt: (serial) => `d${Math.floor(serial / 2)}`, most: 15 },
  ])('of many definitions $name makes up to $most messages', async ({ definitionAt, most }) => {
    const engine = await alerted()
    await floodOf(engine, definitionAt)
    expect(total(engine.messages())).toBe(10_000)
    expect(engine.messages().length).toBeLessThanOrEqual(most)
  })
})

describe('faults in the engine', () => {
  const faults = Object.entries({ lost, replyLost, doubled })
  const calls = ['Catalog.store', 'Alerts.report', 'Relay.post']
  test.each(calls.flatMap((call) => faults.map(([name, fault]) => ({ call, name, fault }))))(
    'a failure is told once although $call is $name',
    async ({ call, fault }) => {
      const engine = await alerted()
      await engine.launch([task('a')])
      const lease = await engine.lease()
      engine.intercept(call, once(fault))
      await engine.fail(lease)
      await engine.advance(5 * SECOND)
      expect(total(engine.messages())).toBe(1)
    },
  )

  test('a put that could not tell the Catalog says so, and is finished all the same', async () => {
    const engine = engineWithReceiver()
    await engine.launch([wait('w', { timeout_ms: MINUTE })])
    engine.intercept('Catalog.subscribe', once(lost))
    await expect(engine.alert(['run.failed'])).rejects.toThrow('unavailable')
    await engine.advance(2 * MINUTE)
    expect(total(engine.messages())).toBe(1)
  })

  test('the sweep brings in the runs of shards that were added since, whatever their clocks say', async () => {
    const engine = engineWithReceiver({}, { clockOffsetsMs: [5 * SECOND, 0, -5 * SECOND] })
    await engine.alert(['run.failed'])
    engine.world.deploy({ STEPWARD_SHARDS: '4' })
    engine.restart()
    await engine.advance(SECOND)
    await inTurn(range(12), () => engine.failRun())
    await engine.advance(5 * MINUTE)
    expect(total(engine.messages())).toBeLessThan(12)
    for (const _ of range(2)) {
      await engine.sweep()
      await engine.advance(5 * MINUTE)
    }
    expect(total(engine.messages())).toBe(12)
  })
})

describe('erasure', () => {
  test.each([
    { where: "the Catalog's feed", waitMs: 0, answer: status(200) },
    { where: 'a group', waitMs: 0, answer: status(200), isSecond: true },
    { where: 'a pending message', waitMs: MINUTE, answer: down },
    { where: 'a message that was given up', waitMs: 2 * DAY, answer: down },
    { where: 'a message that was delivered', waitMs: MINUTE, answer: status(200) },
  ])("takes a run's error out of $where, and leaves its id", async ({ waitMs, answer, isSecond }) => {
    const engine = await alerted()
    engine.receiver.answer = answer
    if (isSecond) await engine.failRun().then(() => engine.advance(200))
    const run_id = await engine.failRun('PRIVATE', { correlation: { user_id: 'ann' } })
    await engine.advance(isSecond ? 200 : waitMs)
    expect(engine.holders('PRIVATE').includes('Alerts')).toBe(waitMs > 0 || isSecond === true)
    await engine.delete('/subjects/ann')
    expect(engine.holders('PRIVATE')).toEqual([])
    engine.receiver.calls.length = 0
    await engine.advance(10 * MINUTE)
    expect(JSON.stringify(engine.receiver.calls)).not.toContain('PRIVATE')
    expect((await engine.deliveries())[0].message.data).toMatchObject({ run_id, erased: true })
  })

  test('is not undone by a report that it overtook', async () => {
    const engine = await alerted()
    engine.intercept(
      'Alerts.report',
      once((deliver) => engine.world.clock.sleep(10 * SECOND).then(deliver)),
    )
    const id = await engine.failRun('PRIVATE')
    await engine.advance(SECOND)
    await engine.delete(`/runs/${id}`)
    await engine.advance(MINUTE)
    expect(engine.holders('PRIVATE')).toEqual([])
    expect(incidentsOf(engine.messages())).toMatchObject([{ run_id: id, erased: true }])
  })

  test('of a run whose end the Catalog had not heard of does not hide its failure', async () => {
    const engine = await alerted()
    const id = await engine.launch([task('a')])
    const lease = await engine.lease()
    engine.intercept('Catalog.store', once(lost))
    await engine.fail(lease)
    await engine.delete(`/runs/${id}`)
    await engine.advance(MINUTE)
    expect(incidentsOf(engine.messages())).toMatchObject([{ run_id: id, erased: true }])
  })
})

describe('the cost', () => {
  /** Gives rise to most kinds of incident, and returns the calls that had to do with alerts. */
  async function alertCallsOfTrouble(engine) {
    const calls = []
    engine.world.faults.carry = ({ to, message = '' }, deliver) => {
      if (to.kind === 'Alerts' || /"method":"(subscribe|offersMade|entriesSince)"/.test(message)) calls.push(message)
      return deliver()
    }
    await engine.define('job', [task('a')])
    await engine.put('/schedules/s', { definition_id: 'job', cron: '* * * * *' })
    await engine.publish()
    await engine.delete(`/runs/${await engine.failRun()}`)
    await engine.failRun()
    await engine.advance(10 * MINUTE)
    await engine.sweep()
    return calls
  }

  test('with no alerts is no call and no row', async () => {
    const engine = engineWithReceiver({ STEPWARD_SHARDS: '2' })
    expect(await alertCallsOfTrouble(engine)).toEqual([])
    expect(engine.world.objects('Alerts')).toEqual([])
    expect(engine.holders('alerts')).toEqual([])
  })

  test('ends with the last alert, which leaves no secret behind', async () => {
    const engine = engineWithReceiver()
    await engine.define('job', [task('a')])
    await engine.put('/schedules/s', { definition_id: 'job', cron: '* * * * *' })
    await engine.alert(ALL)
    await engine.advance(10 * MINUTE)
    await engine.delete('/alerts/ops')
    await engine.advance(10 * MINUTE)
    await engine.sweep()
    expect(engine.holders('whsec_')).toEqual([])
    // A schedule that is put still asks.
    expect((await alertCallsOfTrouble(engine)).map((call) => JSON.parse(call).method)).toEqual([
      'subscription',
      'subscribe',
    ])
  })

  test('of a run that succeeds is the same with an alert on failures', async () => {
    const costs = await inTurn([false, true], async (hasAlert) => {
      const engine = engineWithReceiver()
      await engine.define('job', [task('a')])
      if (hasAlert) await engine.alert(['run.failed'])
      const run = () => engine.start('job').then(() => engine.serve().then(() => engine.advance(MINUTE)))
      await run()
      const { requests, rowsWritten } = await engine.costOf(run)
      return { requests, rowsWritten }
    })
    expect(costs[1]).toEqual(costs[0])
  })
})
