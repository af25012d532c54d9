import { describe, expect, test } from 'vitest'
import { begin } from './core.ts'
import { LEASE_MS, ONCE, task, tries } from './nodes.ts'

const RETRIES = tries(3, { initial_ms: 0 })
const REPORTS = [
  { type: 'started', fields: {} },
  { type: 'heartbeat', fields: {} },
  { type: 'complete', fields: { output: 'late' } },
  { type: 'fail', fields: { error: { class: 'fatal', message: 'late' } } },
]

describe('at_least_once', () => {
  test('a lease is lost at its expiry, and a heartbeat moves that', () => {
    const core = begin([task('a')])
    const lease = core.lease()
    core.tick(LEASE_MS - 1)
    expect(core.report(lease, 'heartbeat').reclaimed).toBe(false)
    core.tick(LEASE_MS - 1)
    expect(core.claim()).toEqual([])
    core.tick(1)
    expect(core.lease()).toMatchObject({ attempt: 0 })
    expect(core.view().steps_used).toBe(1)
  })

  test.each([
    { losses: 9, status: 'running' },
    { losses: 10, status: 'failed' },
  ])('$losses losses in a row leave the run $status', ({ losses, status }) => {
    const core = begin([task('a')])
    for (let lost = 0; lost < losses; lost++) {
      expect(core.lease().attempt).toBe(0)
      core.tick(LEASE_MS)
    }
    expect(core.view().status).toBe(status)
  })

  test('a late heartbeat reclaims the attempt', () => {
    const core = begin([task('a')])
    const lease = core.lease()
    core.tick(2 * LEASE_MS)
    expect(core.report(lease, 'heartbeat').reclaimed).toBe(true)
    expect(core.claim()).toEqual([])
  })

  test('step_timeout_ms runs from the lease, heartbeats or not, and is retried', () => {
    const core = begin([task('a', { step_timeout_ms: 500, ...tries(2, { initial_ms: 0 }) })])
    core.tick(10_000)
    const lease = core.lease()
    expect(lease.deadline_ms).toBe(500)
    core.tick(499)
    expect(core.report(lease, 'heartbeat')).toHaveProperty('expires_at')
    core.tick(1)
    expect(core.complete(lease)).toMatchObject({ reason: 'fenced', attempt_status: 'timed_out' })
    expect(core.lease().attempt).toBe(1)
    core.tick(500)
    expect(core.view()).toMatchObject({ status: 'failed', error: expect.stringContaining('step_timeout_ms') })
  })
})

describe.each(REPORTS)('a late $type', ({ type, fields }) => {
  test('counts while the attempt has no newer lease', () => {
    const core = begin([task('a')])
    const lease = core.lease()
    core.tick(5 * LEASE_MS)
    expect(core.report(lease, type, fields)).not.toHaveProperty('error')
  })

  test('is fenced by a newer lease, even one of the same worker, before and after that one reports', () => {
    const core = begin({ steps: [task('a'), task('b')], output: '${steps.a.output}' })
    const old = core.lease()
    core.tick(LEASE_MS)
    const fresh = core.lease()
    const fenced = { error: 'conflict', reason: 'fenced', attempt: 0, run_status: 'running' }
    expect(core.report(old, type, fields)).toMatchObject({ ...fenced, attempt_status: 'leased' })
    core.complete(fresh, 'fresh')
    expect(core.report(old, type, fields)).toMatchObject({ ...fenced, attempt_status: 'succeeded' })
    core.serve()
    expect(core.view().output).toBe('fresh')
  })

  test('after its own result is already_applied, even once the run has ended', () => {
    const core = begin([task('a')])
    const lease = core.lease()
    core.complete(lease)
    expect(core.report(lease, type, fields)).toMatchObject({ reason: 'already_applied', run_status: 'succeeded' })
  })

  test('after a cancel is run_terminal', () => {
    const core = begin([task('a')])
    const lease = core.lease()
    core.apply({ type: 'stop', stop: 'cancel' })
    expect(core.report(lease, type, fields)).toMatchObject({ reason: 'run_terminal', run_status: 'cancelled' })
  })
})

test('a failure sent twice spends one attempt', () => {
  const core = begin([task('a', RETRIES)])
  const lease = core.lease()
  core.fail(lease, 'retryable')
  expect(core.fail(lease, 'retryable')).toMatchObject({ reason: 'already_applied', attempt_status: 'failed' })
  expect(core.lease().attempt).toBe(1)
})

describe('at_most_once', () => {
  const MOVES = {
    start: (core, lease) => core.report(lease, 'started'),
    beat: (core, lease) => core.report(lease, 'heartbeat'),
    release: (core, lease) => core.report(lease, 'release'),
    complete: (core, lease) => core.complete(lease),
    retryable: (core, lease) => core.fail(lease, 'retryable'),
    unservable: (core, lease) => core.fail(lease, 'unservable'),
    lapse: (core) => core.tick(LEASE_MS),
    'two minutes': (core) => core.tick(120_000),
    'one second': (core) => core.tick(1_000),
  }

  test.each([
    { moves: 'lapse', status: 'running', offered: [0] },
    { moves: 'beat, lapse', status: 'running', offered: [0] },
    { moves: 'unservable', status: 'running', offered: [0] },
    { moves: 'lapse, start, complete', status: 'succeeded' },
    { moves: 'start, start, complete', status: 'succeeded' },
    { moves: 'start, lapse', status: 'running' },
    { moves: 'start, lapse, complete', status: 'succeeded' },
    { moves: 'start, lapse, beat, lapse, complete', status: 'succeeded' },
    { moves: 'start, lapse, two minutes', status: 'failed' },
    { moves: 'start, lapse, two minutes, complete', status: 'failed' },
    { moves: 'start, retryable', status: 'running', offered: [1] },
    { moves: 'start, unservable', status: 'failed' },
    { moves: 'start, release', status: 'running', offered: [0] },
    { moves: 'complete', status: 'running' },
    { moves: 'complete, start, complete', status: 'succeeded' },
    { moves: 'complete, lapse', status: 'running' },
    { moves: 'complete, lapse, two minutes', status: 'failed' },
    { moves: 'lapse, complete', status: 'running' },
    { moves: 'complete, unservable', status: 'failed' },
    { moves: 'one second', timeout: 1_000, status: 'running', offered: [1] },
    { moves: 'start, one second', timeout: 1_000, status: 'failed' },
    { moves: 'complete, one second', timeout: 1_000, status: 'failed' },
  ])('$moves: the run is $status', ({ moves, timeout, status, offered = [] }) => {
    const core = begin([task('a', { ...ONCE, ...RETRIES, step_timeout_ms: timeout })])
    const lease = core.lease()
    for (const move of moves.split(', ')) MOVES[move](core, lease)
    expect(core.claim(9, { worker_id: 'other' }).map(({ attempt }) => attempt)).toEqual(offered)
    expect(core.view().status).toBe(status)
  })

  test('an attempt that has evidently run is not requeued by a release', () => {
    const core = begin([task('a', ONCE)])
    const lease = core.lease()
    expect(core.complete(lease)).toMatchObject({ error: 'conflict', reason: 'not_started' })
    core.report(lease, 'release')
    expect(core.claim()).toEqual([])
  })
})
