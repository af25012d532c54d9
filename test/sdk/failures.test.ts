import { once } from 'node:events'
import { createServer } from 'node:http'
import { APICallError, RetryError } from 'ai'
import { ApiError, RetryableError, StepFailure, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import Stripe from 'stripe'
import { expect, onTestFinished, test, vi } from 'vitest'
import { stepErrorOf } from '../../src/sdk/execute/failure.ts'

const NOW = Date.parse('2027-01-01T00:00:00Z')
const errorOf = (thrown, lease = {}) => stepErrorOf(thrown, { effect: 'at_least_once', ...lease }, NOW)
const error = (members) => Object.assign(new Error('failed'), members)
const modelCall = (statusCode, responseHeaders?) =>
  new APICallError({ message: 'no', url: 'u', requestBodyValues: { prompt: 'private' }, statusCode, responseHeaders })
const retries = (...errors) => new RetryError({ message: 'gave up', reason: 'maxRetriesExceeded', errors })
const cycle = error({})
cycle.cause = cycle

async function listen(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close().closeAllConnections())
  await once(server, 'listening')
  return server.address().port
}

async function attemptsOf(body, options = {}) {
  const flow = workflow({ id: 'flow' }).step('call', body, { retry: { maxAttempts: 2 }, ...options })
  const engine = await createTestEngine({ workflows: [flow] })
  const run = await engine.client.runs.wait((await engine.client.runs.start(flow)).run_id)
  return { run, attempts: await engine.attempts(run.run_id) }
}

test.each([
  ['a socket code', error({ code: 'ECONNRESET' })],
  ['a cause of a cause', error({ cause: error({ cause: error({ code: 'EAI_AGAIN' }) }) })],
  ['every address refused', new AggregateError([error({ code: 'ECONNREFUSED' }), error({ code: 'ENETUNREACH' })])],
  ["a request's own timeout", new DOMException('late', 'TimeoutError')],
  ['PostgreSQL restarting', error({ code: '57P01' })],
  ["pg's lost connection", new Error('Connection terminated unexpectedly')],
  ["OpenAI's 429", error({ status: 429 })],
  ["OpenAI's timeout", new (class APIConnectionTimeoutError extends Error {})()],
  ["axios's 502", error({ response: { status: 502 } })],
  ["AWS's 503", error({ $metadata: { httpStatusCode: 503 } })],
  ["AWS's throttling", error({ name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } })],
  ['a thrown response', new Response('', { status: 408 })],
  ["the AI SDK's flag", modelCall(529)],
  ["the AI SDK's last try", retries(modelCall(500), modelCall(429))],
  ["Cloudflare's flag", error({ retryable: true })],
  ["Google's 503", error({ code: 503 })],
  ["gRPC's UNAVAILABLE", error({ code: 14, message: '14 UNAVAILABLE: Connection dropped' })],
  ["D1's lost connection", new Error('D1_ERROR: Network connection lost.')],
  ['Prisma starting up', error({ errorCode: 'P1001' })],
  ["ioredis's lost connection", new Error('Connection is closed.')],
  ['a busy SQLite', error({ code: 'SQLITE_BUSY' })],
  ['a wrapped RetryableError', error({ cause: new RetryableError('busy') })],
])('%s is retryable, but not for an at_most_once step', (_name, thrown) => {
  expect(errorOf(thrown).class).toBe('retryable')
  expect(errorOf(thrown, { effect: 'at_most_once' }).class).toBe('fatal')
})

test.each([
  ['a bug', new TypeError('x is not a function')],
  ['null', null],
  ['a missing file', error({ code: 'ENOENT' })],
  ['an exit code', error({ code: 14 })],
  ['a broken constraint', error({ code: '23505' })],
  ['a declined card', error({ statusCode: 402, cause: error({ code: 'ECONNRESET' }) })],
  ['an abort', new DOMException('stop', 'AbortError')],
  ['a last try that was refused', retries(modelCall(500), modelCall(401))],
  ['an overloaded object', error({ retryable: true, overloaded: true })],
  ['a bug among outages', new AggregateError([error({ status: 503 }), new TypeError('bug')])],
  ['a cycle of causes', cycle],
])('%s is fatal, unless the step retries any throw', (_name, thrown) => {
  expect(errorOf(thrown).class).toBe('fatal')
  expect(errorOf(thrown, { retry_any_throw: true }).class).toBe('retryable')
})

test('a class that the body names is kept', () => {
  const thrown = new StepFailure('give up', { cause: error({ status: 503 }) })
  expect(errorOf(thrown, { retry_any_throw: true }).class).toBe('fatal')
})

test.each([
  [error({ status: 429, headers: new Headers({ 'retry-after': '7' }) }), 7_000],
  [error({ response: { status: 503, headers: { 'Retry-After': 'Fri, 01 Jan 2027 00:01:00 GMT' } } }), 60_000],
  [retries(modelCall(429, { 'retry-after': '1', 'retry-after-ms': '250.5' })), 251],
  [new RetryableError('busy', { cause: modelCall(429, { 'retry-after': '2' }) }), 2_000],
  [modelCall(429, { 'retry-after': 'soon' }), undefined],
  [modelCall(429, { 'retry-after': '-5' }), undefined],
])('the wait that is asked for is passed on (%#)', (thrown, delayMs) => {
  expect(errorOf(thrown).retry_after_ms).toBe(delayMs)
})

test('a dropped connection is tried again, and the attempt and the log say why it failed', async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => log.mockRestore())
  let requests = 0
  const port = await listen((request, response) => (requests++ === 0 ? request.socket.destroy() : response.end('ok')))
  const { run, attempts } = await attemptsOf(async () => (await fetch(`http://127.0.0.1:${port}`)).text())
  expect(attempts).toMatchObject([
    { error: { class: 'retryable', details: { name: 'TypeError', cause: { code: 'UND_ERR_SOCKET' } } } },
    { output: 'ok' },
  ])
  expect(log).toHaveBeenCalledOnce()
  expect(log.mock.calls[0][0]).toContain(
    `step call of flow (${run.run_id}, attempt 0) failed as retryable: fetch failed`,
  )
  expect(log.mock.calls[0][0]).toMatch(/Caused by: SocketError.*\n +at .*UND_ERR_SOCKET/s)
})

test("Stripe's own errors are told apart, and its Retry-After is waited out", async () => {
  const statuses = [429, 402]
  const port = await listen((_request, response) => {
    response.writeHead(statuses.shift(), { 'retry-after': '90' }).end('{"error":{"message":"no","code":"some_code"}}')
  })
  const stripe = new Stripe('sk_test_1', { host: '127.0.0.1', port, protocol: 'http', maxNetworkRetries: 0 })
  const { run, attempts } = await attemptsOf(() => stripe.charges.create({}), { retry: { maxAttempts: 5 } })
  expect(attempts.map(({ error }) => [error.class, error.details.code])).toEqual([
    ['retryable', 'some_code'],
    ['fatal', 'some_code'],
  ])
  expect(Date.parse(run.ended_at) - Date.parse(run.created_at)).toBe(90_000)
})

test("an error's text cannot drive the terminal or begin a line of the log", async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => log.mockRestore())
  await attemptsOf(() => Promise.reject('a\u001b[2J\nstepward: b'))
  expect(log.mock.calls[0][0]).toMatch(/: a \[2J\n {2}stepward: b$/)
})

test('the log hides credentials, in causes too', async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => log.mockRestore())
  const cause = error({ url: 'https://api.test/v1?key=hunter3' })
  await attemptsOf(() => Promise.reject(new Error('no postgres://app:hunter2@db/x', { cause })))
  expect(log.mock.calls[0][0]).toContain('postgres://app:[redacted]@db/x')
  expect(log.mock.calls[0][0]).not.toContain('hunter')
})

test.each([
  [error({ code: 'E_QUOTA', limit: 5n }), { code: 'E_QUOTA', limit: '5', stack: expect.stringContaining('failures.') }],
  [error({ cause: 'declined' }), { cause: 'declined' }],
  [
    { status: 409, reason: 'row locked' },
    { status: 409, reason: 'row locked' },
  ],
  [new AggregateError([new Error('host a down')]), { errors: [{ message: 'host a down' }] }],
  [cycle, { cause: '[shown above]' }],
  [new RetryableError('busy', { cause: new Error('429') }), { name: 'RetryableError', cause: { message: '429' } }],
  [new StepFailure('no', { details: { id: 1 }, cause: new Error('why') }), { id: 1, cause: { message: 'why' } }],
  [Object.defineProperty(error({ id: 1 }), 'code', { get: () => JSON.parse('{') }), { id: 1, code: '[unreadable]' }],
])('details hold what was thrown (%#)', (thrown, details) => {
  expect(errorOf(thrown).details).toMatchObject(details)
})

test('details leave out the request and its credentials, and stay small', () => {
  const page = 'x'.repeat(1e6)
  const thrown = error({
    cause: modelCall(400),
    config: { data: 'private' },
    response: { headers: { 'set-cookie': 'private' }, data: Array(1e4).fill(Array(1e4).fill(page)) },
  })
  const text = JSON.stringify(errorOf(thrown).details)
  expect(text).toContain('"statusCode":400')
  expect(text).not.toContain('private')
  expect(text.length).toBeLessThan(50_000)
})

test("another copy's errors are recognised, and a subclass matches only its own", async () => {
  vi.resetModules()
  const copy = await import('stepward')
  expect(copy.StepFailure).not.toBe(StepFailure)
  expect(errorOf(new copy.StepFailure('bad', { class: 'invalid_input' })).class).toBe('invalid_input')
  const retryable = new copy.RetryableError('busy')
  expect([StepFailure, RetryableError, ApiError].map((type) => retryable instanceof type)).toEqual([true, true, false])
  expect(new copy.ApiError(404, { error: 'not_found', message: '' }) instanceof ApiError).toBe(true)

  class Declined extends StepFailure {}
  expect([new Declined(''), retryable, null].map((value) => value instanceof Declined)).toEqual([true, false, false])
})
