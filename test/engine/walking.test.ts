import { describe, expect, test } from 'vitest'
import { begin, START_MS } from './core.ts'
import {
  CONTINUE,
  DAY,
  foreach,
  HOUR,
  loop,
  parallel,
  range,
  sleep,
  sleepUntil,
  task,
  tries,
  wait,
  when,
} from './nodes.ts'

const NEVER = { when: when('input.absent', 'exists') }

describe('data', () => {
  test.each(['${input.secret}', '$&', "$' $` $1", '${"${"}'])('an output of %s is not rendered again', (text) => {
    const steps = [task('a'), task('b', { input: ['${steps.a.output}', '<${steps.a.output}>'] })]
    const core = begin({ steps, output: '${steps.b.output}' }, { secret: 'hidden' })
    core.complete(core.lease(), text)
    core.serve()
    expect(core.view().output).toEqual([text, `<${text}>`])
  })

  test('a skipped step renders nothing, and its output reads as null or as no text', () => {
    const output = ['${steps.a.status}', '${steps.a.output}', '${steps.a.output.x}', '<${steps.a.output.x}>']
    const core = begin({ steps: [task('a', { ...NEVER, input: '/${input.typo}' })], output }, {})
    expect(core.view()).toMatchObject({ status: 'succeeded', output: ['skipped', null, null, '<>'], steps_used: 0 })
  })

  test.each([
    task('n'),
    sleep('n', DAY),
    sleepUntil('n', '${input.typo}'),
    wait('n', { key: '${input.typo}' }),
    parallel('n', [task('a')]),
    foreach('n', task('a')),
    loop('n', task('a')),
  ])('a false guard skips a $kind', (node) => {
    const core = begin({ steps: [{ ...node, ...NEVER }], output: '${steps.n.status}' }, {})
    expect(core.view().output).toBe('skipped')
    expect(core.journal().filter(({ kind }) => kind === 'step_skipped')).toHaveLength(1)
  })

  test("a typo inside text fails the step by name, but a succeeded step's error is no text", () => {
    const steps = [
      task('a'),
      task('b', { input: '<${steps.a.error.message}>' }),
      task('c', { input: '/${steps.a.output.id}/' }),
    ]
    const core = begin(steps)
    core.complete(core.lease(), {})
    const b = core.lease()
    expect(b.input).toBe('<>')
    core.complete(b)
    expect(core.view()).toMatchObject({ status: 'failed', error: expect.stringContaining('steps.a.output.id') })
  })

  test('an output template that cannot be rendered fails the run', () => {
    const core = begin({ steps: [sleep('s', 0)], output: 'to ${input.typo}' }, {})
    expect(core.view()).toMatchObject({ status: 'failed', error: expect.stringContaining('input.typo') })
  })

  test('state is merged shallowly, and prior holds the ended steps', () => {
    const core = begin([task('a'), task('b'), task('c')])
    core.complete(core.lease(), 1, { state: { kept: 1, deep: { x: 1 } } })
    core.complete(core.lease(), 2, { state: JSON.parse('{"deep":{"y":2},"__proto__":{"own":true}}') })
    const { state, prior } = core.lease()
    expect(JSON.stringify(state)).toBe('{"kept":1,"deep":{"y":2},"__proto__":{"own":true}}')
    expect(prior).toEqual({ a: { status: 'succeeded', output: 1 }, b: { status: 'succeeded', output: 2 } })
  })

  test.each([
    { output: 'stop', served: ['a'], statuses: ['succeeded', 'skipped', 'skipped'] },
    { output: 'go', served: ['a', 'b', 'f[0]'], statuses: ['succeeded', 'succeeded', 'succeeded'] },
  ])('end_when, after an output of $output', ({ output, served, statuses }) => {
    const steps = [task('a', { end_when: when('steps.a.output', 'eq', 'stop') }), task('b'), foreach('f', task('c'))]
    const core = begin({ steps, output: ['${steps.a.status}', '${steps.b.status}', '${steps.f.status}'] }, [1])
    expect(core.serve(() => output)).toEqual(served)
    expect(core.view()).toMatchObject({ status: 'succeeded', output: statuses, cursor: { construct: 'end' } })
  })

  test.each([
    { fields: CONTINUE, status: 'succeeded' },
    { fields: {}, status: 'failed' },
  ])('end_when after a failure with $fields leaves the run $status', ({ fields, status }) => {
    const core = begin([task('a', { ...fields, end_when: when('steps.a.status', 'eq', 'failed') }), task('b')])
    expect(core.fail(core.lease()).run_status).toBe(status)
  })
})

describe('sleeping', () => {
  test.each([
    { node: sleep('s', 1), ms: 1 },
    { node: sleep('s', 2 ** 31 + 1), ms: 2 ** 31 + 1 },
    { node: sleep('s', 3_650 * DAY), ms: 3_650 * DAY },
    { at: '2027-01-01T03:00:00+02:00', ms: HOUR },
    { at: '2027-01-01 01:00:00.000000000z', ms: HOUR },
    { at: START_MS + 5, ms: 5 },
    { at: '2027-01-02', ms: DAY },
    { at: '2027-01-02', zone: 'Asia/Tokyo', ms: 15 * HOUR },
    { at: '2027-01-01T09:00:00', zone: 'America/New_York', ms: 14 * HOUR },
    { at: '9999-12-31', ms: Date.UTC(9999, 11, 31) - START_MS },
  ])('until $at $zone takes $ms ms', ({ node, at, zone, ms }) => {
    const core = begin([node ?? sleepUntil('s', '${input}', { time_zone: zone })], at)
    expect(core.dueInMs()).toBe(ms)
    core.tick(ms - 1)
    expect(core.view()).toMatchObject({ status: 'running', waiting_on: { reason: 'sleep' } })
    core.tick(1)
    expect(core.view().status).toBe('succeeded')
    expect(core.dueInMs()).toBe(Infinity)
  })

  test.each([sleep('s', 0), sleepUntil('s', '2001-01-01')])('a $kind with no time left is due at once', (node) => {
    expect(begin([node]).view().status).toBe('succeeded')
  })

  test.each(['2027-02-30', '03/04/2027', 1_800_000_000, '2027-01-01T09:00:00', null])('until %s fails', (at) => {
    const core = begin({ steps: [sleepUntil('s', '${input.at}', CONTINUE)], output: '${steps.s}' }, { at })
    expect(core.view().output).toMatchObject({ status: 'failed', error: { class: 'invalid_input' } })
  })
})

describe('ceilings hold whatever on_error says', () => {
  test.each([
    { name: 'steps', steps: range(4).map((n) => task(`s${n}`, CONTINUE)) },
    { name: 'rounds', steps: [loop('l', task('a'), { max_iterations: 4, ...CONTINUE })] },
    { name: 'items', steps: [foreach('f', task('a'), { concurrency: 1, ...CONTINUE })] },
  ])('max_steps allows exactly that many $name', ({ steps }) => {
    const [enough, short] = [4, 3].map((max_steps) => begin({ steps, limits: { max_steps } }, range(4)))
    expect([enough.serve().length, short.serve().length]).toEqual([4, 3])
    expect(enough.view().status).toBe('succeeded')
    expect(short.view()).toMatchObject({ status: 'failed', error_code: 'max_steps', steps_used: 3 })
    expect(short.view().error).toContain('max_steps')
  })

  test('max_steps counts retries', () => {
    const core = begin({ steps: [task('a', tries(9, { initial_ms: 0 }))], limits: { max_steps: 2 } })
    core.fail(core.lease(), 'retryable')
    expect(core.fail(core.lease(), 'retryable').run_status).toBe('failed')
  })

  test.each([task('a', CONTINUE), sleep('s', 90 * DAY), wait('w', { timeout_ms: 90 * DAY, on_timeout: 'continue' })])(
    'run_timeout_ms above 2^31 ends a run at a $kind',
    (node) => {
      const core = begin({ steps: [node], limits: { run_timeout_ms: 30 * DAY } })
      core.tick(30 * DAY - 1)
      expect(core.view().status).toBe('running')
      core.tick(1)
      expect(core.view()).toMatchObject({ status: 'timed_out', error: expect.stringContaining('run_timeout_ms') })
    },
  )

  test('a result that comes after the deadline, before any alarm, is too late', () => {
    const core = begin({ steps: [task('a')], limits: { run_timeout_ms: 10 } })
    const lease = core.lease()
    core.tick(10)
    expect(core.complete(lease)).toMatchObject({ reason: 'run_terminal', run_status: 'timed_out' })
  })

  test('a run that has stored more than 1 GiB fails', () => {
    const core = begin([task('a', CONTINUE)])
    core.apply({ type: 'tick' }, 2 ** 30)
    expect(core.view().status).toBe('running')
    core.apply({ type: 'tick' }, 2 ** 30 + 1)
    expect(core.view()).toMatchObject({ status: 'failed', error: expect.stringContaining(`${2 ** 30}`) })
  })
})

test('a cancel after the last completion changes nothing', () => {
  const core = begin([task('a')])
  core.serve()
  const [view, journal] = [core.view(), core.journal()]
  core.apply({ type: 'stop', stop: 'cancel' })
  expect([core.view(), core.journal()]).toEqual([view, journal])
})
