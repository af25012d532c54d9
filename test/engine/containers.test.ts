import { describe, expect, test } from 'vitest'
import { begin } from './core.ts'
import { CONTINUE, foreach, keysOf, loop, parallel, range, task, tries, when } from './nodes.ts'

const showing = (node, ...rest) => ({ steps: [node, ...rest], output: `\${steps.${node.id}}` })
const BOOM = { class: 'fatal', message: 'boom' }

describe('parallel', () => {
  test('offers every branch at once and ends with the last', () => {
    const core = begin(showing(parallel('p', [task('a'), task('b'), task('c', { when: when('input', 'eq', 1) })])))
    const leases = core.claim()
    expect(keysOf(leases)).toEqual(['p/a', 'p/b'])
    expect(core.complete(leases[1], 'B').run_status).toBe('running')
    core.complete(leases[0], 'A')
    expect(core.view().output).toMatchObject({
      status: 'succeeded',
      output: { a: 'A', b: 'B', c: null },
      a: { status: 'succeeded', output: 'A' },
      c: { status: 'skipped' },
    })
  })

  test('does not join when an optional branch fails while another is leased', () => {
    const core = begin(showing(parallel('p', [task('a', CONTINUE), task('b')]), task('after')))
    const [a, b] = core.claim()
    core.fail(a)
    expect(core.claim()).toEqual([])
    core.complete(b, 'B')
    expect(core.serve()).toEqual(['after'])
    expect(core.view()).toMatchObject({
      status: 'succeeded',
      output: { status: 'failed', output: { a: null, b: 'B' }, a: { status: 'failed', error: BOOM } },
    })
  })
})

const CONTAINERS = [
  { kind: 'parallel', make: (own, outer) => parallel('c', [task('a', own), task('b', own), task('d', own)], outer) },
  { kind: 'foreach', make: (own, outer) => foreach('c', task('a', own), outer) },
  { kind: 'loop', make: (own, outer) => loop('c', task('a', own), outer) },
]

describe.each(CONTAINERS)('a failed member of a $kind', ({ make }) => {
  test.each([
    { own: undefined, outer: undefined, status: 'failed', served: 0 },
    { own: undefined, outer: 'continue', status: 'succeeded', served: 3 },
    { own: 'continue', outer: undefined, status: 'succeeded', served: 3 },
    { own: 'continue', outer: 'fail_run', status: 'succeeded', served: 3 },
    { own: 'fail_run', outer: 'continue', status: 'failed', served: 0 },
  ])('with on_error $own inside $outer leaves the run $status', ({ own, outer, status, served }) => {
    const core = begin(showing(make({ on_error: own }, { on_error: outer }), task('after')), [1, 2, 3])
    core.fail(core.lease())
    expect(core.serve(() => 'ok')).toHaveLength(served)
    expect(core.view().status).toBe(status)
    if (status === 'failed') return expect(core.view().error).toContain('boom')
    const { output } = core.view()
    expect(output.status).toBe('failed')
    expect(output.outputs ?? Object.values(output.output)).toEqual([null, 'ok', 'ok'])
  })
})

describe.each(CONTAINERS.slice(0, 2))('a $kind that must fail the run', ({ make }) => {
  test('lets leased members finish, offers no more, then fails the run', () => {
    const core = begin([make({}, {})], [1, 2, 3])
    const [first, second] = core.claim(2)
    expect(core.fail(first).run_status).toBe('running')
    expect(core.claim()).toEqual([])
    expect(core.complete(second, 'kept').run_status).toBe('failed')
    expect(core.journal().find(({ kind }) => kind === 'step_finished').payload.output).toBe('kept')
  })

  test.each([
    { name: 'is lost', end: (core) => core.tick(30_000) },
    { name: 'asks for a retry', end: (core, lease) => core.fail(lease, 'retryable') },
    { name: 'is handed back', end: (core, lease) => core.report(lease, 'release') },
  ])('fails the run when the last leased member $name', ({ end }) => {
    const core = begin([make(tries(3, { initial_ms: 0 }), {})], [1, 2, 3])
    const [first, second] = core.claim(2)
    core.fail(first)
    end(core, second)
    expect(core.claim()).toEqual([])
    expect(core.view().status).toBe('failed')
  })
})

describe('foreach', () => {
  test('gives each body its item, and keeps outputs and errors in item order', () => {
    const core = begin(showing(foreach('f', task('a', CONTINUE))), ['x', null, 'z', 0])
    const leases = core.claim()
    expect(leases.map(({ step_key, input }) => [step_key, input])).toEqual([
      ['f[0]', 'x'],
      ['f[1]', null],
      ['f[2]', 'z'],
      ['f[3]', 0],
    ])
    expect(new Set(leases.map((lease) => lease.idempotency_key)).size).toBe(4)
    for (const index of [3, 2, 1, 0]) index % 2 ? core.fail(leases[index]) : core.complete(leases[index], index)
    const outputs = [0, null, 2, null]
    const errors = [1, 3].map((index) => ({ index, ...BOOM }))
    expect(core.view().output).toMatchObject({ status: 'failed', outputs, output: outputs, errors })
  })

  test('reads item and index in its body, and skips an item by guard', () => {
    const body = task('a', { input: '${index}:${item.n}', when: when('item.n', 'gt', 1) })
    const core = begin(showing(foreach('f', body)), [{ n: 1 }, { n: 2 }])
    core.serve()
    expect(core.view().output).toMatchObject({ status: 'succeeded', outputs: [null, '1:2'], errors: [] })
  })

  test.each([
    { name: '[]', items: [], result: { status: 'succeeded', outputs: [] } },
    { name: 'null', items: null, message: /input\.items/ },
    { name: 'a missing path', items: undefined, message: /input\.items/ },
    { name: 'an object', items: { length: 0 }, message: /array/ },
    { name: 'a string', items: 'abc', message: /array/ },
    { name: '501 items', items: range(501), message: /501.*500|500.*501/ },
    { name: 'more than max_items', items: range(3), max_items: 2, message: /max_items/ },
  ])('over $name leases nothing', ({ items, max_items, result, message }) => {
    const core = begin(showing(foreach('f', task('a'), { over: 'input.items', max_items, ...CONTINUE })), { items })
    expect(core.claim()).toEqual([])
    expect(core.view().output).toMatchObject(
      result ?? { status: 'failed', error: { class: 'invalid_input', message: expect.stringMatching(message) } },
    )
  })

  test('has no bound on concurrency by default', () => {
    expect(begin([foreach('f', task('a'), { max_items: 3_000 })], range(3_000)).claim(5_000)).toHaveLength(3_000)
  })

  test('a completion sent twice frees one slot', () => {
    const core = begin([foreach('f', task('a'), { concurrency: 2 })], range(9))
    const leases = core.claim()
    expect(leases).toHaveLength(2)
    core.complete(leases[0])
    core.complete(leases[0])
    expect(keysOf(core.claim())).toEqual(['f[2]'])
  })

  test('an item that waits to retry keeps its slot', () => {
    const core = begin([foreach('f', task('a', tries(2)), { concurrency: 1 })], range(2))
    core.fail(core.lease(), 'retryable')
    expect(core.claim()).toEqual([])
    core.tick(1_000)
    expect(core.serve()).toEqual(['f[0]', 'f[1]'])
  })

  test('an item whose input cannot be rendered fails alone', () => {
    const core = begin(showing(foreach('f', task('a', { input: '/${item.id}' }), CONTINUE)), [{}, { id: 7 }])
    core.serve()
    expect(core.view().output).toMatchObject({ outputs: [null, '/7'], errors: [{ index: 0, class: 'invalid_input' }] })
  })

  test('skips 100,000 items without a worker', () => {
    const body = task('a', { when: when('item', 'eq', 99_999) })
    const core = begin([foreach('f', body, { max_items: 100_000 })], range(100_000))
    // It yields between batches, so that no commit is huge.
    while (core.dueInMs() < Infinity) core.tick(core.dueInMs())
    expect(core.serve()).toEqual(['f[99999]'])
    expect(core.view().status).toBe('succeeded')
  })
})

describe('loop', () => {
  const counting = task('a', { input: { round: '${iter.index}', last: '${steps.a.output}' } })

  test('runs one round at a time, each reading the one before', () => {
    const core = begin(showing(loop('l', counting)))
    const first = core.claim()
    expect(first).toMatchObject([{ step_key: 'l[0]/a', input: { round: 0, last: null } }])
    core.complete(first[0], 'zero')
    const second = core.lease()
    expect(second).toMatchObject({ step_key: 'l[1]/a', input: { round: 1, last: 'zero' } })
    expect(second.idempotency_key).not.toBe(first[0].idempotency_key)
    core.complete(second, 'one')
    core.serve(() => 'two')
    expect(core.view().output).toMatchObject({ status: 'succeeded', outputs: ['zero', 'one', 'two'], output: 'two' })
  })

  test.each([
    { until: when('steps.a.output', 'gte', 0), rounds: 1, status: 'succeeded' },
    { until: when('iter.index', 'eq', 1), rounds: 2, status: 'succeeded' },
    { until: when('steps.a.output', 'eq', 9), rounds: 3, status: 'succeeded' },
    { until: when('steps.a.output', 'eq', 9), on_max: 'fail', rounds: 3, status: 'failed' },
    { until: when('steps.a.output', 'eq', 2), on_max: 'fail', rounds: 3, status: 'succeeded' },
  ])('until $until, on_max $on_max: $status after $rounds', ({ until, on_max, rounds, status }) => {
    const core = begin([loop('l', counting, { until, on_max })])
    expect(core.serve(({ input }) => input.round)).toHaveLength(rounds)
    expect(core.view().status).toBe(status)
  })

  test('interval_ms pauses between rounds only', () => {
    const core = begin([loop('l', counting, { max_iterations: 2, interval_ms: 500 })])
    expect(core.serve()).toEqual(['l[0]/a'])
    expect(core.view().waiting_on).toMatchObject({ reason: 'interval', until: '2027-01-01T00:00:00.500Z' })
    core.tick(499)
    expect(core.serve()).toEqual([])
    core.tick(1)
    expect(core.serve()).toEqual(['l[1]/a'])
    expect(core.view().status).toBe('succeeded')
  })
})
