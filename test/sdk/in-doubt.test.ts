import { once } from 'node:events'
import { createServer } from 'node:http'
import { RetryableError, StepFailure, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { stepErrorOf } from '../../src/sdk/execute/failure.ts'

const error = (members) => Object.assign(new Error('failed'), members)
const fetchFailed = (cause?) => new TypeError('fetch failed', { cause })
const reset = error({ code: 'ECONNRESET' })
const refused = error({ code: 'ECONNREFUSED' })
const connectTimeout = error({ code: 'ETIMEDOUT', syscall: 'connect' })
const cycle = error({})
cycle.cause = cycle

test.each([
  ['a timeout', true, new DOMException('late', 'TimeoutError')],
  ["the body's own abort", true, new DOMException('late', 'AbortError')],
  ['a reset', true, fetchFailed(reset)],
  ['a fetch that gives no reason', true, fetchFailed()],
  ['a 504', true, error({ response: { status: 504 } })],
  ['an earlier try that was reset', true, error({ errors: [reset, refused], lastError: refused })],
  ['a failure that says so', true, new StepFailure('unsure', { inDoubt: true })],
  ['a refused connection', false, fetchFailed(refused)],
  ['an unknown host', false, fetchFailed(error({ code: 'ENOTFOUND' }))],
  ['a bad certificate', false, fetchFailed(error({ code: 'CERT_HAS_EXPIRED' }))],
  ['no address connecting', false, fetchFailed(error({ code: 'ETIMEDOUT', errors: [connectTimeout, refused] }))],
  ['gRPC with no connection', false, error({ code: 14, message: '14 UNAVAILABLE: No connection established' })],
  ['a 503', false, error({ status: 503 })],
  ['a 408', false, error({ status: 408 })],
  ['a deadlock', false, error({ code: '40P01' })],
  ['a RetryableError', false, new RetryableError('again', { cause: reset })],
  ['a bug', false, new TypeError('x is not a function')],
  ['a cycle of causes', false, cycle],
])('%s is in doubt: %s', (_name, inDoubt, thrown) => {
  expect(stepErrorOf(thrown, { effect: 'at_most_once' }, 0).in_doubt).toBe(inDoubt || undefined)
})

async function dropConnection() {
  const server = createServer((request) => request.socket.destroy()).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  await fetch(`http://127.0.0.1:${server.address().port}`)
}

async function failedRun(flow) {
  const { client } = await createTestEngine({ workflows: [flow] })
  const run = await client.runs.wait((await client.runs.start(flow)).run_id)
  await expect(client.runs.retry(run.run_id)).rejects.toMatchObject({ status: 409 })
  return run
}

test.each([
  ['connection drops', dropConnection],
  ['result cannot be stored', () => new Map()],
])('a charge whose %s is shown in doubt, and no retry repeats it', async (_name, body) => {
  const charge = vi.fn(body)
  const run = await failedRun(
    workflow({ id: 'pay' })
      .step('charge', charge, { effect: 'at_most_once', retry: { maxAttempts: 3, anyThrow: true } })
      .compensate('refund', () => 0),
  )
  expect(run.compensations).toMatchObject([{ status: 'in_doubt' }])
  expect(charge).toHaveBeenCalledOnce()
})

test('a refund whose connection drops makes a retry a 409', async () => {
  await failedRun(
    workflow({ id: 'order' })
      .step('charge', () => 1)
      .compensate('refund', dropConnection)
      .step('ship', () => Promise.reject(new Error('no stock'))),
  )
})
