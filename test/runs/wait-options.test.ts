import { describe, expect, test } from 'vitest'
import { HOUR, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { newEngine } from './engine.ts'

describe('a list of events', () => {
  const EITHER = {
    steps: [wait('w', { event: ['paid', 'failed'] })],
    output: ['${steps.w.event}', '${steps.w.output}'],
  }

  test.each(['paid', 'failed'])('%s ends the wait and is named', async (event) => {
    const engine = newEngine()
    const id = await engine.launch(EITHER)
    expect((await engine.run(id)).waiting_on).toMatchObject({ reason: 'event', event: ['paid', 'failed'], key: 'k' })
    await engine.publish({ event, payload: 1 })
    expect((await engine.run(id)).output).toEqual([event, 1])
    expect((await engine.publish({ event: event === 'paid' ? 'failed' : 'paid' })).outcome).toBe('parked')
  })

  test.each([
    ['paid', 'failed'],
    ['failed', 'paid'],
  ])('of parked %s and then %s, the first counts and the other stays', async (...events) => {
    const engine = newEngine()
    for (const event of events) {
      await engine.publish({ event, payload: 1 })
      await engine.advance(SECOND)
    }
    for (const event of events) {
      const id = await engine.launch(EITHER)
      await engine.advance(SECOND)
      expect((await engine.run(id)).output).toEqual([event, 1])
    }
  })

  test('of two sent at once, one is used and the other stays', async () => {
    const engine = newEngine()
    const first = await engine.launch(EITHER)
    const calls = ['paid', 'failed'].map((event) => engine.watch(engine.open.publish({ event })))
    await engine.advance(SECOND)
    expect(calls.map(({ answer }) => answer.outcome).sort()).toEqual(['delivered', 'parked'])
    const second = await engine.launch(EITHER)
    expect([(await engine.run(first)).output[0], (await engine.run(second)).output[0]].sort()).toEqual([
      'failed',
      'paid',
    ])
  })

  test('a signal names its event too, and a timeout names none', async () => {
    const engine = newEngine()
    const id = await engine.launch(EITHER)
    await engine.signal(id, { event: 'failed', payload: 1 })
    const late = await engine.launch({ ...EITHER, steps: [{ ...EITHER.steps[0], on_timeout: 'continue' }] })
    await engine.advance(HOUR)
    expect([(await engine.run(id)).output, (await engine.run(late)).output]).toEqual([
      ['failed', 1],
      [null, null],
    ])
  })
})

describe('timeout_at', () => {
  test.each([
    { at: '2027-01-01T00:10:00Z', expires: '2027-01-01T00:10:00.000Z' },
    { at: '2027-01-01T01:20:00', time_zone: 'Europe/Paris', expires: '2027-01-01T00:20:00.000Z' },
    { at: '2028-01-01', expires: '2027-01-01T01:00:00.000Z' },
  ])('$at gives a deadline of $expires', async ({ at, time_zone, expires }) => {
    const engine = newEngine()
    const id = await engine.launch([wait('w', { timeout_at: '${input}', time_zone })], at)
    expect((await engine.detail(id)).waits[0].expires_at).toBe(expires)
    await engine.advanceTo(expires)
    expect((await engine.run(id)).error_code).toBe('wait_timed_out')
  })

  test.each([
    { at: '2020-01-01', code: 'wait_timed_out' },
    { at: 'soon', code: 'invalid_input' },
    { at: null, code: 'invalid_input' },
  ])('$at ends the wait at once as $code', async ({ at, code }) => {
    const engine = newEngine()
    const id = await engine.launch([wait('w', { timeout_at: '${input.at}' })], { at })
    expect((await engine.run(id)).error_code).toBe(code)
  })

  test('an event that came before a deadline now past still counts', async () => {
    const engine = newEngine()
    const id = await engine.launch([sleep('s', HOUR), wait('w', { timeout_at: '2027-01-01T00:30:00Z' })])
    await engine.publish()
    await engine.advance(2 * HOUR)
    expect((await engine.run(id)).status).toBe('succeeded')
  })
})

describe.each(['publish', 'signal'])('accept_since, by %s', (way) => {
  const approve = (engine, id, payload) =>
    way === 'signal' ? engine.signal(id, { payload }) : engine.publish({ payload })

  test.each([
    { name: 'ignores what came before that step, and takes what came during it', during: true, output: 'fresh' },
    { name: 'keeps waiting when all came before', during: false },
  ])('$name', async ({ during, output }) => {
    const engine = newEngine()
    const steps = [task('first'), task('second'), wait('w', { accept_since: 'second' })]
    const id = await engine.launch({ steps, output: '${steps.w.output}' })
    await approve(engine, id, 'stale')
    await engine.advance(SECOND)
    await engine.complete(await engine.lease())
    await engine.advance(SECOND)
    if (during) await approve(engine, id, 'fresh')
    await engine.serve()
    expect((await engine.run(id)).output).toBe(output)
  })
})
