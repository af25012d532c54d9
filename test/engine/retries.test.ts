import { expect, test } from 'vitest'
import { begin } from './core.ts'
import { CONTINUE, DAY, LEASE_MS, task, tries } from './nodes.ts'

function expectOfferedAfter(core, delayMs) {
  if (delayMs > 0) {
    core.tick(delayMs - 1)
    expect(core.claim()).toEqual([])
    core.tick(1)
  }
  const lease = core.lease()
  expect(lease).toBeDefined()
  return lease
}

test.each([
  { name: 'doubles from a second by default', policy: {}, delays: [1_000, 2_000, 4_000] },
  { name: 'stops at a minute by default', policy: { initial_ms: 25_000 }, delays: [25_000, 50_000, 60_000, 60_000] },
  { name: 'stops at max_ms', policy: { initial_ms: 100, max_ms: 250 }, delays: [100, 200, 250] },
  { name: 'can be fixed', policy: { backoff: 'fixed', initial_ms: 70 }, delays: [70, 70, 70] },
  { name: 'can be nothing', policy: { initial_ms: 0 }, delays: [0, 0] },
  { name: 'can pass 2^31 ms', policy: { initial_ms: 30 * DAY, max_ms: 90 * DAY }, delays: [30 * DAY, 60 * DAY] },
  { name: 'yields to a longer retry_after_ms', policy: {}, after: 90_000, delays: [90_000, 90_000] },
  { name: 'outlasts a shorter retry_after_ms', policy: {}, after: 5, delays: [1_000, 2_000] },
])('the backoff $name', ({ policy, after, delays }) => {
  const core = begin([task('a', tries(delays.length + 1, policy))])
  let lease = core.lease()
  for (const [attempt, delayMs] of delays.entries()) {
    expect(lease.attempt).toBe(attempt)
    expect(core.fail(lease, 'retryable', { retry_after_ms: after }).attempts_left).toBe(delays.length - attempt)
    lease = expectOfferedAfter(core, delayMs)
  }
  expect(core.fail(lease, 'retryable')).toEqual({ run_status: 'failed', next: 'idle', attempts_left: 0 })
})

test.each([
  { initial_ms: 1_000, delayMs: 60_000 },
  { initial_ms: 0, delayMs: 0 },
])('at attempt 1,100 a backoff from $initial_ms ms is $delayMs ms', ({ initial_ms, delayMs }) => {
  const core = begin([task('a', tries(2_000, { initial_ms }))])
  for (let attempt = 0; attempt < 1_100; attempt++) {
    core.fail(core.lease(), 'retryable')
    core.tick(delayMs)
  }
  core.fail(core.lease(), 'retryable')
  expect(expectOfferedAfter(core, delayMs).attempt).toBe(1_101)
})

test.each([
  { errorClass: 'retryable', fields: {}, status: 'failed' },
  { errorClass: 'retryable', fields: tries(2), status: 'running' },
  { errorClass: 'fatal', fields: tries(2), status: 'failed' },
  { errorClass: 'invalid_input', fields: tries(2), status: 'failed' },
  { errorClass: 'cancelled', fields: tries(2), status: 'failed' },
  { errorClass: 'unservable', fields: {}, status: 'running' },
])('$errorClass with $fields leaves the run $status', ({ errorClass, fields, status }) => {
  const core = begin([task('a', fields)])
  expect(core.fail(core.lease(), errorClass).run_status).toBe(status)
  const why =
    errorClass === 'fatal' && fields.retry ? expect.stringMatching(/^boom \(not retried: the error is fatal/) : 'boom'
  expect(core.view().error).toEqual(status === 'failed' ? why : undefined)
})

test('unservable hands the same attempt to another worker, and not back to the same one for a minute', () => {
  const core = begin([task('a')])
  core.fail(core.lease({ worker_id: 'old' }), 'unservable')
  expect(core.lease({ worker_id: 'old' })).toBeUndefined()
  const second = core.lease({ worker_id: 'new' })
  expect(second.attempt).toBe(0)
  core.fail(second, 'unservable')
  core.tick(60_000)
  expect(core.complete(core.lease({ worker_id: 'old' })).run_status).toBe('succeeded')
  expect(core.view().steps_used).toBe(1)
})

test('on_error continue marks the step failed, and later steps can read why', () => {
  const core = begin({ steps: [task('a', CONTINUE), task('b', { input: '${steps.a}' })], output: '${steps.b.output}' })
  expect(core.fail(core.lease())).toEqual({ run_status: 'running', next: 'claim', attempts_left: 0 })
  core.serve()
  expect(core.view()).toMatchObject({
    status: 'succeeded',
    output: { status: 'failed', error: { class: 'fatal', message: 'boom' } },
  })
})

test('the idempotency key and the last checkpoint pass to each later attempt, and to no other step', () => {
  const core = begin([task('a', tries(3, { initial_ms: 0 })), task('b')])
  const first = core.lease()
  core.report(first, 'heartbeat', { checkpoint: { page: 1 } })
  core.report(first, 'heartbeat', { checkpoint: { page: 2 } })
  core.report(first, 'heartbeat')
  core.fail(first, 'retryable')
  const same = { idempotency_key: first.idempotency_key, checkpoint: { page: 2 } }
  expect(core.lease()).toMatchObject({ attempt: 1, ...same })
  core.tick(LEASE_MS)
  const third = core.lease()
  expect(third).toMatchObject({ attempt: 1, ...same })
  core.complete(third)
  const next = core.lease()
  expect(next.checkpoint).toBeUndefined()
  expect(next.idempotency_key).not.toBe(first.idempotency_key)
})
