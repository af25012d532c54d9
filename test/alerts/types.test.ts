import { describe, expect, test } from 'vitest'
import { child, DAY, foreach, MINUTE, parallel, range, SECOND, sleep, task, undoable, wait } from '../engine/nodes.ts'
import { failing } from '../runs/driver.ts'
import { doubled, once, replyLost } from '../runs/engine.ts'
import { ALL, engineWithReceiver, expectSigned, incidentsOf, total } from './engine.ts'

const types = (engine) => engine.messages().map(({ type }) => type)

describe('the end of a run', () => {
  test('a failure has its ids and its redacted error, is signed, and holds no input or output', async () => {
    const engine = engineWithReceiver()
    await engine.alert(ALL)
    const id = await engine.launch([task('a', { input: '${input}' }), task('b')], 'PRIVATE', {
      correlation: { user_id: 'PRIVATE' },
    })
    const error = { class: 'fatal', message: 'no mail for ann@example.com', details: 'PRIVATE' }
    await engine.serve(({ step_key, input }) => (step_key === 'b' ? { error } : { output: input }))
    await engine.advance(SECOND)
    const { ended_at, error: whole } = await engine.run(id)
    expect(engine.messages()).toEqual([
      {
        type: 'run.failed',
        timestamp: expect.any(String),
        project: 'default',
        alert: 'ops',
        count: 1,
        data: {
          at: ended_at,
          run_id: id,
          root_run_id: id,
          definition_id: 'flow_1',
          definition_version: 1,
          step_key: 'b',
          error: whole.replace('ann@example.com', '[redacted]'),
          error_code: 'step_failed',
        },
        others: [],
      },
    ])
    expectSigned(engine.receiver.calls[0])
    expect(engine.receiver.calls[0].body).not.toContain('PRIVATE')
  })

  test.each([
    { type: ['run.succeeded'], steps: [sleep('nap', SECOND)] },
    { type: ['run.timed_out'], steps: { steps: [wait('w')], limits: { run_timeout_ms: SECOND } } },
    { type: [], steps: [wait('w')], cancel: true },
  ])('$type reaches an alert that was made while the run was live', async ({ type, steps, cancel }) => {
    const engine = engineWithReceiver()
    const id = await engine.launch(steps)
    await engine.alert(ALL)
    if (cancel) await engine.control(id, 'cancel')
    await engine.advance(5 * SECOND)
    expect(types(engine)).toEqual(type)
  })

  test('an alert hears only of its types, definitions and project, and of nothing from before it', async () => {
    const engine = engineWithReceiver()
    await engine.failRun()
    await engine.alert(['run.failed'], { definitions: ['flow_1', 'flow_3', 'flow_4', 'flow_5'] })
    await engine.failRun()
    await engine.failRun('boom', { project: 'other' })
    await engine.launch([sleep('nap', 1)])
    const id = await engine.failRun()
    await engine.advance(10 * MINUTE)
    await engine.sweep()
    await engine.advance(MINUTE)
    expect(incidentsOf(engine.messages())).toMatchObject([{ run_id: id }])
  })

  test('a step that was not undone is told once, by the run that it belongs to', async () => {
    const engine = engineWithReceiver()
    await engine.alert(['compensation.failed'])
    await engine.define('inner', [undoable('charge'), undoable('fine'), task('ship')])
    const root = await engine.launch([child('c', 'inner')])
    await engine.serve(failing('ship', 'undo_charge', 'charge/undo_charge'))
    await engine.advance(5 * SECOND)
    const [, { run_id }] = await engine.tree(root)
    expect(incidentsOf(engine.messages())).toMatchObject([
      { run_id, parent_run_id: root, step_key: 'charge', compensation: 'undo_charge', in_doubt: false, error: 'boom' },
    ])
  })

  test.each([
    { name: 'arrives', fault: (deliver) => deliver() },
    { name: 'is doubled', fault: doubled },
    { name: 'loses its reply', fault: replyLost },
  ])('a compensation that fails is told while the run goes on, and once, if its summary $name', async ({ fault }) => {
    const engine = engineWithReceiver()
    await engine.alert(['compensation.failed'])
    const held = wait('hold', { timeout_ms: DAY })
    const branch = { id: 'try', kind: 'sequence', steps: [undoable('charge'), task('ship')], on_error: 'continue' }
    await engine.launch([undoable('book'), branch, held])
    const told = () => incidentsOf(engine.messages()).map(({ compensation }) => compensation)
    await engine.serve(({ step_key }) => {
      if (step_key.endsWith('undo_charge')) engine.intercept('Catalog.store', once(fault))
      return /ship|undo/.test(step_key) ? { error: { class: 'fatal', message: 'boom' } } : {}
    })
    await engine.advance(5 * SECOND)
    expect(told()).toEqual(['undo_charge'])
    await engine.advance(DAY)
    await engine.serve(() => ({ error: { class: 'fatal', message: 'boom' } }))
    await engine.advance(5 * SECOND)
    expect(told()).toEqual(['undo_charge', 'undo_book'])
    expect(engine.holders('not-undone/')).toEqual([])
  })

  test('a step in doubt counts as not undone', async () => {
    const engine = engineWithReceiver()
    await engine.alert(['compensation.failed'])
    await engine.launch([undoable('charge', { step_timeout_ms: SECOND })])
    await engine.send(await engine.lease(), 'started')
    await engine.advance(2 * MINUTE)
    expect(incidentsOf(engine.messages())).toMatchObject([{ step_key: 'charge', in_doubt: true }])
  })

  test('a spent budget is told beside the failure, without its key', async () => {
    const engine = engineWithReceiver()
    await engine.alert(ALL)
    const budget = { key: '${input}', max_usd: 1, per_ms: DAY }
    await engine.launch({ steps: [task('a'), task('b')], limits: { budget } }, 'PRIVATE')
    await engine.serve(() => ({ usage: { cost_usd: 2 } }))
    await engine.advance(5 * SECOND)
    expect(types(engine).sort()).toEqual(['budget.spent', 'run.failed'])
    expect(JSON.stringify(engine.messages())).not.toContain('PRIVATE')
  })
})

describe.each(['before', 'after'])('a schedule that was put %s the alert', (order) => {
  async function scheduled(on, steps) {
    const engine = engineWithReceiver()
    await engine.define('job', steps)
    if (order === 'after') await engine.alert(on)
    await engine.put('/schedules/nightly', { definition_id: 'job', cron: '*/2 * * * *' })
    if (order === 'before') await engine.alert(on)
    return engine
  }

  test('tells of a skipped tick, and of the run in its way', async () => {
    const engine = await scheduled(['schedule.skipped'], [wait('w')])
    await engine.advance(4 * MINUTE + SECOND)
    const [{ run_id }] = await engine.list()
    expect(incidentsOf(engine.messages())).toMatchObject([
      { schedule_id: 'nightly', definition_id: 'job', run_id, scheduled_for: '2027-01-01T00:04:00.000Z' },
    ])
  })

  test('tells of a run that failed, and of a tick that could start none', async () => {
    const engine = await scheduled(['schedule.failed'], [wait('w', { timeout_ms: SECOND })])
    await engine.advance(3 * MINUTE)
    await engine.define('job', { steps: [task('a')], input_schema: { type: 'object', required: ['day'] } })
    await engine.advance(2 * MINUTE)
    expect(incidentsOf(engine.messages())).toMatchObject([
      { schedule_id: 'nightly', run_id: expect.any(String), error_code: 'wait_timed_out' },
      { schedule_id: 'nightly', error: expect.stringContaining('day') },
    ])
  })
})

describe('what is unclaimed', () => {
  const SOON = { unclaimed_after_ms: MINUTE }

  test('runs that no worker serves are told once, by default after five minutes', async () => {
    const engine = engineWithReceiver()
    await engine.define('job', [task('a', { pool: 'gpu' })])
    await engine.alert(['step.unclaimed'])
    for (const index of range(120)) await engine.start('job', null, { fairness_key: `k${index % 3}` })
    await engine.advance(5 * MINUTE - SECOND)
    expect(engine.messages()).toEqual([])
    await engine.advance(30 * MINUTE)
    const data = { step_key: 'a', pool: 'gpu', error: expect.stringContaining('no worker of the pool gpu') }
    expect(engine.messages()).toMatchObject([{ type: 'step.unclaimed', count: 120, data }])
    const later = await engine.start('job')
    engine.restart()
    await engine.advance(8 * MINUTE)
    expect(engine.messages()).toMatchObject([{}, { count: 1, data: { run_id: later } }])
  })

  test('a branch with no worker is not hidden by one that runs, and a paused run is left alone', async () => {
    const engine = engineWithReceiver()
    const id = await engine.launch([parallel('both', [task('a'), task('b', { pool: 'gpu' })])])
    await engine.lease({ lease_ms: 10 * MINUTE })
    await engine.control(await engine.launch([task('a')]), 'pause')
    await engine.alert(['step.unclaimed'], SOON)
    await engine.advance(3 * MINUTE)
    expect(incidentsOf(engine.messages())).toMatchObject([{ run_id: id, step_key: 'both/b' }])
  })

  test('a wide run is told of only once its workers stop', async () => {
    const engine = engineWithReceiver()
    await engine.alert(['step.unclaimed'], SOON)
    await engine.launch([foreach('each', task('a'), { concurrency: 2 })], range(50))
    for (const _ of range(15)) {
      await engine.complete(await engine.lease())
      await engine.advance(10 * SECOND)
    }
    expect(engine.messages()).toEqual([])
    await engine.advance(10 * MINUTE)
    expect(total(engine.messages())).toBe(1)
  })

  test('an event that no run takes is told once, without its key or payload', async () => {
    const engine = engineWithReceiver()
    await engine.alert(['event.unclaimed'], SOON)
    await engine.publish({ event: 'paid', key: 'PRIVATE', payload: 'PRIVATE' })
    await engine.publish()
    await engine.advance(30 * SECOND)
    await engine.launch([wait('w')])
    await engine.advance(10 * MINUTE)
    const { events } = await engine.get('/events')
    expect(incidentsOf(engine.messages())).toEqual([
      { at: events[0].parked_at, event: 'paid', parked_event_id: events[0].id },
    ])
  })
})
