import { describe, expect, test } from 'vitest'
import { begin } from './core.ts'
import {
  CONTINUE,
  fail,
  foreach,
  keysOf,
  loop,
  MINUTE,
  parallel,
  range,
  sequence,
  sleep,
  task,
  undoable,
  wait,
  when,
} from './nodes.ts'

const failingAt =
  (...keys) =>
  ({ step_key }) =>
    keys.includes(step_key) ? new Error('boom') : step_key
const undoneIn = (core) => core.view().compensations?.map(({ step_key, status }) => `${step_key} ${status}`)

describe('a race', () => {
  const race = (...others) => parallel('race', [wait('paid'), ...others], { ends_with: ['paid'] })

  test('a reminder repeats until the wait ends', () => {
    const reminder = loop('nag', sequence('turn', [sleep('pause', MINUTE), task('mail')]), { max_iterations: 9 })
    const core = begin({ steps: [race(reminder)], output: ['${steps.race.output}', '${steps.race.nag.status}'] })
    core.tick(MINUTE)
    expect(core.serve()).toEqual(['race/nag[0]/turn/mail'])
    core.signal({ payload: 'card' })
    expect([core.view().output, core.dueInMs()]).toEqual([[{ paid: 'card', nag: null }, 'skipped'], Infinity])
  })

  test('a stopped wait is closed and takes no event, and a held attempt is fenced', () => {
    const core = begin([race(wait('other', { event: 'stop' }), task('work')), task('next')])
    const lease = core.lease()
    core.signal()
    expect(core.effects.at(-1)).toMatchObject({ action: 'close', waitId: 'race/other' })
    expect(core.apply({ type: 'event', delivery: { waitId: 'race/other', event: 'stop', uid: 'u', payload: 1 } })).toBe(
      'refused',
    )
    expect([core.complete(lease).reason, core.serve()]).toEqual(['fenced', ['next']])
  })

  test('the loser is undone, newest first, before the run goes on, and not again when the run fails', () => {
    const core = begin([race(sequence('trip', [undoable('car'), undoable('hotel'), task('mail')])), task('next')])
    core.complete(core.lease(), 'car 1')
    const hotel = core.lease()
    core.signal()
    expect(core.claim()).toEqual([])
    core.complete(hotel, 'room 2')
    core.reload()
    const undone = []
    core.serve(({ step_key, input }) => (step_key === 'next' ? new Error('boom') : undone.push([step_key, input])))
    expect(undone).toEqual([
      ['race/trip/hotel/undo_hotel', 'room 2'],
      ['race/trip/car/undo_car', 'car 1'],
    ])
    expect([core.view().status, undoneIn(core)]).toEqual([
      'failed',
      ['race/trip/hotel succeeded', 'race/trip/car succeeded'],
    ])
  })

  test('the next round does not read what a stopped branch got done', () => {
    const loser = sequence('loser', [task('a', { input: '${steps.a.output}' }), sleep('s', MINUTE)])
    const core = begin([loop('l', race(loser))])
    core.complete(core.lease(), 'half done')
    core.signal()
    expect(core.lease()).toMatchObject({ step_key: 'l[1]/race/loser/a', input: null })
  })

  test('of two that succeed in one report, the second is undone', () => {
    const core = begin([parallel('race', [undoable('a'), undoable('b')], { ends_with: ['a', 'b'] })])
    core.apply({
      type: 'exchange',
      items: core
        .claim()
        .reverse()
        .map(({ lease_id }) => ({ lease_id, type: 'complete' })),
    })
    expect([core.serve(), core.steps()[0].branch, core.view().status]).toEqual([['race/a/undo_a'], 'b', 'succeeded'])
  })
})

describe('tolerate', () => {
  const sync = (tolerate) => ({
    steps: [foreach('f', sequence('s', [undoable('write'), task('check')]), { tolerate, concurrency: 1 })],
    output: { outputs: '${steps.f.outputs}', errors: '${steps.f.errors}' },
  })

  test('a failed item is undone and listed, and the node succeeds', () => {
    const core = begin(sync({ count: 1 }), range(2))
    expect(core.serve(failingAt('f[0]/check'))).toEqual([
      'f[0]/write',
      'f[0]/check',
      'f[0]/write/undo_write',
      'f[1]/write',
      'f[1]/check',
    ])
    expect(core.view().output).toEqual({
      outputs: [null, 'f[1]/check'],
      errors: [{ index: 0, class: 'fatal', message: 'boom' }],
    })
  })

  test.each([
    { tolerate: { count: 1 }, status: 'failed' },
    { tolerate: { count: 2 }, status: 'succeeded' },
    { tolerate: { percent: 19 }, status: 'failed' },
    { tolerate: { percent: 20 }, status: 'succeeded' },
  ])('two of ten under $tolerate leave the run $status', ({ tolerate, status }) => {
    const core = begin(sync(tolerate), range(10))
    core.serve(failingAt('f[2]/check', 'f[4]/check'))
    expect([core.view().status, undoneIn(core).length]).toEqual([status, status === 'failed' ? 5 : 2])
  })

  test('an item that waited for its compensation counts before one that fails later in the same report', () => {
    const write = task('write', { compensate: { id: 'undo', when_unknown: true } })
    const core = begin([foreach('f', write, { tolerate: { count: 1 } })], range(2))
    const [first, second] = core.claim()
    core.fail(first, 'fatal', { in_doubt: true })
    const undone = { lease_id: core.lease().lease_id, type: 'complete' }
    const failed = { lease_id: second.lease_id, type: 'fail', error: { class: 'fatal', message: 'boom' } }
    core.apply({ type: 'exchange', items: [undone, failed] })
    expect(core.view()).toMatchObject({ status: 'failed', failed_step: 'f[1]' })
  })
})

test('a sequence that fails under continue is undone', () => {
  const core = begin([sequence('s', [undoable('a'), fail('no', 'bad')], CONTINUE), task('next')])
  expect(core.serve()).toEqual(['s/a', 's/a/undo_a', 'next'])
})

test('a wait is undone too', () => {
  const core = begin([wait('paid', { compensate: { id: 'refund', input: '${steps.paid.output}' } }), fail('no', 'bad')])
  core.signal({ payload: 'charge 1' })
  expect(core.claim()).toMatchObject([{ step_key: 'refund', input: 'charge 1' }])
})

test('a cancel without compensation gives up an undo that is under way', () => {
  const core = begin([sequence('s', [undoable('a'), undoable('b'), fail('no', 'bad')], CONTINUE)])
  for (const _ of range(2)) core.complete(core.lease())
  core.lease()
  core.apply({ type: 'stop', stop: 'abandon' })
  expect([core.view().status, undoneIn(core), core.claim()]).toEqual(['cancelled', ['s/b failed'], []])
})

describe('on_failure', () => {
  const report = task('report', {
    input: ['${run.error}', '${run.error_code}', '${run.failed_step}', '${steps.later.status}'],
  })
  const body = (limits = {}) => ({
    steps: [undoable('a'), task('b'), task('later')],
    on_failure: sequence('handle', [wait('ack'), report]),
    limits,
  })

  test('runs after the compensations, and cannot change the status', () => {
    const core = begin(body())
    expect(core.serve(failingAt('b'))).toEqual(['a', 'b', 'undo_a'])
    expect(core.view()).toMatchObject({
      status: 'running',
      ending_as: 'failed',
      waiting_on: { step_key: 'handle/ack' },
    })
    core.signal()
    const lease = core.lease()
    core.fail(lease, 'fatal', { message: 'worse' })
    expect([lease.input, core.view()]).toMatchObject([
      ['boom', 'step_failed', 'b', 'skipped'],
      { status: 'failed', error: 'boom' },
    ])
  })

  test.each([
    { limits: { max_steps: 1 }, status: 'failed' },
    { limits: { run_timeout_ms: MINUTE }, status: 'timed_out' },
  ])('is outside $limits', ({ limits, status }) => {
    const core = begin(body(limits))
    core.complete(core.lease())
    core.tick(MINUTE)
    core.signal()
    expect([core.serve(), core.view().status]).toEqual([['undo_a', 'handle/report'], status])
  })

  test('does not run after a cancel', () => {
    const core = begin(body())
    core.apply({ type: 'stop', stop: 'cancel' })
    expect([keysOf(core.claim()), core.view().status]).toEqual([[], 'cancelled'])
  })
})

test('a sequence that fails in its own output under continue is undone', () => {
  const booking = sequence('s', [undoable('a')], { ...CONTINUE, output: 'ref ${steps.a.output.typo}' })
  expect(begin([booking, task('next')]).serve()).toEqual(['s/a', 's/a/undo_a', 'next'])
})

describe('a container that waits for what workers hold', () => {
  test('has already failed those around it, so no other branch wins', () => {
    const checks = parallel('checks', [task('fraud'), task('slow')])
    const core = begin([parallel('race', [checks, task('ok')], { ends_with: ['ok'] }), task('pay')])
    const [fraud, slow, ok] = [core.lease(), core.lease(), core.lease()]
    core.fail(fraud, 'fatal')
    core.complete(ok)
    expect(core.serve()).toEqual([])
    core.complete(slow)
    expect(core.view()).toMatchObject({ status: 'failed', failed_step: 'race/checks/fraud' })
  })

  test.each([
    { tolerate: undefined, more: 0 },
    { tolerate: { count: 1 }, more: 6 },
  ])('lets an outer foreach go on only within its tolerance, $tolerate', ({ tolerate, more }) => {
    const invoices = foreach('invoices', task('charge'), { over: 'item' })
    const core = begin([foreach('customers', invoices, { concurrency: 2, tolerate })], Array(4).fill([1, 2]))
    const [first, held] = [core.lease(), core.lease()]
    core.fail(first, 'fatal')
    expect(core.serve()).toHaveLength(more)
    core.complete(held)
    expect(core.view().status).toBe(tolerate ? 'succeeded' : 'failed')
  })

  test('has already ended the run, if an end_when held in it', () => {
    const inner = parallel('in', [undoable('held'), task('done', { end_when: when('input', 'eq', 1) })])
    const core = begin([parallel('top', [inner, task('x')], { ends_with: ['x'] }), task('charge')], 1)
    const [held, done, x] = [core.lease(), core.lease(), core.lease()]
    core.complete(done)
    expect(core.complete(x).reason).toBe('fenced')
    core.complete(held)
    expect([core.serve(), core.view().status]).toEqual([['top/in/held/undo_held'], 'succeeded'])
  })
})
