import { describe, expect, test } from 'vitest'
import { begin } from './core.ts'
import {
  CONTINUE,
  choose,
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
  wait,
  when,
} from './nodes.ts'

/** Serves a run to its end, putting it through JSON before every step. */
function finish(definition, input, outputOf = ({ input }) => input) {
  const core = begin(definition, input)
  const served = core.serve((lease) => {
    core.reload()
    return outputOf(lease)
  })
  return { ...core.view(), served, core }
}

describe('keys and paths', () => {
  test('a key is the path to its step', () => {
    const body = sequence('order', [
      task('pick'),
      parallel('ship', [task('label'), loop('poll', task('check'), { max_iterations: 1 })]),
    ])
    expect(finish([foreach('orders', body)], [1]).served).toEqual([
      'orders[0]/pick',
      'orders[0]/ship/label',
      'orders[0]/ship/poll[0]/check',
    ])
  })

  test("a node reads its own item's earlier steps, and outer items by name", () => {
    const line = task('line', {
      input: '${items.orders.id}-${item}-${index}-${steps.pick.output.id}-${steps.first.output}',
    })
    const order = sequence('order', [task('pick'), foreach('lines', line, { over: 'item.lines' })])
    const definition = {
      steps: [task('first', { input: 'x' }), foreach('orders', order)],
      output: '${steps.orders.outputs}',
    }
    const input = [
      { id: 'A', lines: ['p', 'q'] },
      { id: 'B', lines: ['r'] },
    ]
    expect(finish(definition, input).output).toEqual([['A-p-0-A-x', 'A-q-1-A-x'], ['B-r-0-B-x']])
  })

  test('a loop passes a cursor on through the round before, and until reads the round just ended', () => {
    const round = sequence('round', [
      task('fetch', { input: '${steps.store.output ?? 0}' }),
      task('store', { input: '${steps.fetch.output}' }),
    ])
    const definition = {
      steps: [loop('pages', round, { max_iterations: 9, until: when('steps.store.output', 'gte', 30) })],
      output: '${steps.pages.outputs}',
    }
    expect(finish(definition, {}, ({ step_id, input }) => (step_id === 'fetch' ? input + 10 : input)).output).toEqual([
      10, 20, 30,
    ])
  })

  test('sixteen levels deep', () => {
    const deepest = range(15).reduce(
      (inner, level) => (level % 2 ? sequence(`s${level}`, [inner]) : foreach(`f${level}`, inner)),
      task('leaf'),
    )
    const { output, served } = finish({ steps: [deepest], output: '${steps.f14.output}' }, [7])
    expect([output, served]).toEqual([[[[[[[[[7]]]]]]]], [expect.stringMatching(/^f14\[0\]\/f12\[0\].*f0\[0\]$/)]])
  })
})

describe('sequence, switch and fail', () => {
  const skipped = task('b', { when: when('input.never', 'exists') })
  test.each([
    { name: 'its last step that ran', node: sequence('s', [task('a', { input: 1 }), skipped]), output: 1 },
    {
      name: 'its template',
      node: sequence('s', [task('a', { input: 1 })], { output: { got: '${steps.a.output}' } }),
      output: { got: 1 },
    },
    { name: 'null if none ran', node: sequence('s', [skipped]), output: null },
  ])("a sequence's output is $name", ({ node, output }) => {
    expect(finish({ steps: [node], output: '${steps.s.output}' }, {}).output).toEqual(output)
  })

  const route = choose('route', [
    task('big', { when: when('input.n', 'gt', 100), input: 'B' }),
    task('some', { when: when('input.n', 'gt', 0), input: 'S' }),
  ])
  test.each([
    { n: 500, output: ['succeeded', 'big', 'B'] },
    { n: 5, output: ['succeeded', 'some', 'S'] },
    { n: 0, output: ['skipped', null, null] },
  ])('a switch on $n gives $output', ({ n, output }) => {
    const result = finish(
      { steps: [route], output: ['${steps.route.status}', '${steps.route.branch}', '${steps.route.output}'] },
      { n },
    )
    expect([result.output, result.served.length]).toEqual([output, Number(n > 0)])
  })

  test('a failure at depth fails the run and is named', () => {
    const result = finish([foreach('f', sequence('s', [fail('no', 'bad ${item}'), task('after')]))], ['x'])
    expect(result).toMatchObject({
      status: 'failed',
      error: 'bad x',
      error_code: 'step_failed',
      failed_step: 'f[0]/no',
      served: [],
    })
  })

  test('continue on a sequence ends it at the failure, and the run goes on', () => {
    const definition = {
      steps: [sequence('s', [fail('no', 'bad'), task('inside')], CONTINUE), task('next')],
      output: '${steps.s.error.message}',
    }
    expect(finish(definition, {})).toMatchObject({ output: 'bad', served: ['next'] })
  })

  test('end_when inside an item ends the run, which succeeds with what is done', () => {
    const item = sequence('s', [task('look', { end_when: when('steps.look.output', 'eq', 'found') }), task('note')])
    const definition = {
      steps: [foreach('f', item, { concurrency: 1 }), task('last')],
      output: ['${steps.f.outputs}', '${steps.last.status}'],
    }
    expect(finish(definition, ['no', 'found', 'no'])).toMatchObject({
      output: [['no', 'found'], 'skipped'],
      served: ['f[0]/look', 'f[0]/note', 'f[1]/look'],
    })
  })
})

describe('rendered fields', () => {
  test('give a sleep, a timeout, a pool and a ceiling their values', () => {
    const steps = [
      sleep('s', '${input.ms}'),
      task('a', { pool: '${input.pool}' }),
      wait('w', { timeout_ms: '${input.ms}' }),
    ]
    const core = begin({ steps, limits: { max_cost_usd: '${input.usd}' } }, { ms: MINUTE, pool: 'gpu', usd: 2 })
    expect([core.dueInMs(), core.view().max_cost_usd]).toEqual([MINUTE, 2])
    core.tick(MINUTE)
    expect(core.claim()).toEqual([])
    core.complete(core.lease({ pools: ['gpu'] }))
    expect(core.dueInMs()).toBe(MINUTE)
  })

  test('are held to their bounds', () => {
    expect(begin([sleep('s', '${input.ms}')], { ms: -1 }).view()).toMatchObject({
      error_code: 'invalid_input',
      error: expect.stringContaining('ms: ${input.ms}'),
    })
    expect(() => begin({ steps: [task('a')], limits: { max_cost_usd: '${input.usd}' } }, { usd: 'lots' })).toThrow(
      'limits.max_cost_usd',
    )
  })
})

describe('items that wait hold up no others', () => {
  test.each([
    { name: 'an event', first: wait('w'), settle: () => {} },
    {
      name: 'a worker of a later step',
      first: sequence('s', [task('a'), task('b', { pool: 'slow' })]),
      settle: (core) => core.serve(),
    },
    { name: 'a rate', first: task('a', { rate: { key: 'k', max: 1, per_ms: MINUTE } }), settle: () => {} },
  ])('600 that wait for $name', ({ first, settle }) => {
    const body = choose('c', [{ ...first, when: when('index', 'lt', 600) }, task('other', { pool: 'other' })])
    const core = begin([foreach('f', body, { max_items: 601 })], range(601))
    settle(core)
    for (const _ of range(5)) core.tick(0)
    expect(keysOf(core.claim(9, { pools: ['other'] }))).toEqual(['f[600]/other'])
  })
})

test('a signal for several open waits must name one', () => {
  const core = begin({ steps: [foreach('f', wait('w'))], output: '${steps.f.outputs}' }, [1, 2])
  expect(core.signal().body).toMatchObject({ error: 'conflict', waits: [{ step_key: 'f[0]' }, { step_key: 'f[1]' }] })
  core.signal({ stepKey: 'f[1]', payload: 'second' })
  expect(core.signal({ stepKey: 'f[1]' }).body.field).toBe('step_key')
  core.signal({ payload: 'first' })
  expect(core.view().output).toEqual(['first', 'second'])
})

test('the state does not grow with the rounds that have ended', () => {
  const sizeAfter = (rounds) => {
    const core = begin(
      [loop('l', sequence('s', [foreach('f', task('a')), wait('w')]), { max_iterations: 999 })],
      [1, 2],
    )
    for (const _ of range(rounds)) {
      core.serve()
      core.signal()
    }
    return Object.values(core.run.tables).reduce((sum, table) => sum + table.size, 0)
  }
  expect(sizeAfter(512) - sizeAfter(256)).toBe(2)
})

test('signals that no wait will take make room for those that one will', () => {
  const turn = sequence('turn', [wait('message'), wait('stop', { event: 'stop', accept_parked: false })])
  const core = begin([task('first'), loop('chat', turn)])
  for (const n of range(1_001)) expect(core.signal({ id: `s${n}`, event: 'stop' }).outcome).toBe('parked')
  expect(core.signal({ id: 'message' }).outcome).toBe('parked')
})
