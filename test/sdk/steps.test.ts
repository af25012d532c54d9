import { setTimeout } from 'node:timers/promises'
import { RetryableError, StepFailure, workflow } from 'stepward'
import { expect, test } from 'vitest'
import { MAX_VALUE_BYTES } from '../../src/common/limits.ts'
import { aborted, eventually, runOneStep, serve, useEngine } from './harness.ts'

const connect = useEngine()

const runStep = (body, options?, limits?) => runOneStep(connect(), body, options, limits)

const circular = {}
circular.self = circular

test.each([
  ['undefined', undefined, null],
  ['a date', { at: new Date(0), gone: undefined }, { at: '1970-01-01T00:00:00.000Z' }],
  ['the largest text', 'é'.repeat(MAX_VALUE_BYTES / 2 - 1), 'é'.repeat(MAX_VALUE_BYTES / 2 - 1)],
])('an output of %s is stored', async (_name, output, stored) => {
  const { run } = await runStep(() => output)
  expect(run.status).toBe('succeeded')
  expect(run.output).toEqual(stored)
})

test.each([
  ['output.n is a bigint', { n: 1n }],
  ['output[1].total is NaN', [1, { total: Number.NaN }]],
  ['output.seen is of type Set', { seen: new Set() }],
  ['output.later is of type Promise', { later: Promise.resolve() }],
  ['output.file is of type Buffer', { file: Buffer.from('hi') }],
  ['is circular', circular],
  [`output is ${MAX_VALUE_BYTES + 1} bytes`, `${'é'.repeat(MAX_VALUE_BYTES / 2 - 1)}x`],
])('fails once, as invalid_input: %s', async (message, output) => {
  const { attempts } = await runStep(() => output, { retry: { maxAttempts: 3 } })
  expect(attempts).toMatchObject([{ error: { class: 'invalid_input', message: expect.stringContaining(message) } }])
})

test.each([
  [new Error('plain'), [{ class: 'fatal', message: expect.stringMatching(/^plain \(not retried/) }]],
  ['a string', [{ class: 'fatal', message: expect.stringMatching(/^a string \(not retried/) }]],
  [Object.create(null), [{ class: 'fatal' }]],
  [new TypeError('a bug'), [{ class: 'fatal', details: { stack: expect.stringContaining('steps.test.ts') } }]],
  [
    new StepFailure('bad', { class: 'invalid_input', details: { a: 1 } }),
    [{ class: 'invalid_input', details: { a: 1 } }],
  ],
  [
    new StepFailure('odd', { class: 'unheard_of' }),
    [{ class: 'invalid_input', message: expect.stringContaining('class') }],
  ],
  [new RetryableError('soon', { retryAfterMs: 1.5 }), Array(2).fill({ class: 'retryable', retry_after_ms: 2 })],
  [new RetryableError('no header', { retryAfterMs: Number.NaN }), Array(2).fill({ class: 'retryable' })],
])('a throw is classed (%#)', async (thrown, errors) => {
  const { attempts } = await runStep(() => Promise.reject(thrown), { retry: { maxAttempts: 2, initialMs: 0 } })
  expect(attempts.map(({ error }) => error)).toMatchObject(errors)
})

test.each([
  ['state.file is of type Buffer', (ctx) => ctx.setState({ file: Buffer.from('hi') })],
  ['state is of type Map', (ctx) => ctx.setState(new Map([['a', 1]]))],
  ['setState takes an object', (ctx) => ctx.setState(['a'])],
  ['checkpoint[1] is undefined', (ctx) => ctx.saveCheckpoint([1, undefined])],
])('state and checkpoints are held to the same rule: %s', async (message, body) => {
  const { attempts } = await runStep(body, { retry: { maxAttempts: 3 } })
  expect(attempts).toMatchObject([{ error: { class: 'invalid_input', message: expect.stringContaining(message) } }])
})

test('a member of the state that is set to undefined does not keep its old value', async () => {
  const { client } = connect()
  const paging = workflow({ id: 'paging' })
    .step('first', (ctx) => ctx.setState({ cursor: 'page-2' }))
    .step('last', (ctx) => ctx.setState({ cursor: undefined }))
  await serve(client, paging)
  expect((await client.runs.startAndWait(paging)).state).toEqual({ cursor: null })
})

test("a retry gets the checkpoint and the key of the attempt before, and only a success's state is kept", async () => {
  const seen = []
  const { run } = await runStep(
    async ({ attempt, checkpoint, idempotencyKey, state, setState, saveCheckpoint }) => {
      seen.push({ attempt, checkpoint, idempotencyKey, state })
      setState({ [`attempt${attempt}`]: true })
      if (attempt > 0) return
      await Promise.all([saveCheckpoint({ page: 1 }), saveCheckpoint({ page: 2 })])
      throw new RetryableError('again')
    },
    { retry: { maxAttempts: 2, initialMs: 0 } },
  )
  const { idempotencyKey } = seen[0]
  expect(seen).toEqual([
    { attempt: 0, checkpoint: undefined, idempotencyKey, state: {} },
    { attempt: 1, checkpoint: { page: 2 }, idempotencyKey, state: {} },
  ])
  expect(run.state).toEqual({ attempt1: true })
})

test('spans that run at once keep their own parents, and each model is priced by itself', async () => {
  const call = (ctx, name, model, pauseMs) =>
    ctx.withSpan(name, async () => {
      await setTimeout(pauseMs)
      await ctx.withSpan(`${name}.call`, async (span) => {
        span.setModel(model, 'anthropic')
        span.setUsage({ inputTokens: 1, outputTokens: 1 })
        await setTimeout(10)
        span.setUsage({ inputTokens: 1_000, outputTokens: 100 })
        span.setOutput(circular)
      })
    })
  const { client, run, attempts } = await runStep(async (ctx) => {
    await Promise.all([
      call(ctx, 'a', 'claude-sonnet-4', 9),
      call(ctx, 'b', 'claude-sonnet-4', 1),
      call(ctx, 'c', 'claude-opus-4', 5),
    ])
    await ctx.withSpan('broken', () => Promise.reject(new Error('no'))).catch(() => undefined)
    ctx.setUsage({ costUsd: 1 })
  })
  const { spans } = await client.runs.trace(run.run_id)
  const named = (name) => spans.filter((span) => span.name === name)
  for (const name of ['a', 'b', 'c']) {
    expect(named(name)).toMatchObject([{ parent_span_id: attempts[0].span_id, status: 'ok' }])
    expect(named(`${name}.call`)).toMatchObject([
      { parent_span_id: named(name)[0].span_id, kind: 'model', status: 'ok' },
    ])
  }
  expect(named('broken')).toMatchObject([{ parent_span_id: attempts[0].span_id, status: 'error' }])
  expect(run.cost_usd).toBeCloseTo(2 * 0.0045 + 0.0225 + 1, 9)
})

test('a thousand spans travel in several items, and all arrive', async () => {
  const { client, run, items } = await runStep(async (ctx) => {
    for (let index = 0; index < 1_000; index++) await ctx.withSpan('tick', () => index)
  })
  expect(Math.max(...items.map(({ spans = [] }) => spans.length))).toBeLessThanOrEqual(100)
  let ticks = 0
  for (let cursor: string | undefined, more = true; more; ) {
    const { spans, page } = await client.runs.trace(run.run_id, { cursor })
    ticks += spans.filter(({ name }) => name === 'tick').length
    cursor = page.next_cursor
    more = page.has_more
  }
  expect(ticks).toBe(1_000)
})

test('a cost ceiling aborts a body in the middle, and the throw is not reported', async () => {
  const { run, items } = await runStep(
    (ctx) =>
      ctx.withSpan('stream', (span) => {
        span.setUsage({ costUsd: 2 })
        return aborted(ctx.signal)
      }),
    {},
    { maxCostUsd: 1 },
  )
  expect(run).toMatchObject({ status: 'failed', error_code: 'max_cost_usd', cost_usd: 2 })
  expect(new Set(items.map(({ type }) => type))).toEqual(new Set(['heartbeat']))
})

test('usage that is no number fails the step rather than pass as free', async () => {
  const { run } = await runStep((ctx) => ctx.setUsage({ model: 'm', inputTokens: Number.NaN }))
  expect(run.error).toContain('inputTokens must be a whole number of at least 0; got NaN')
})

test('a step timeout aborts the body, and the engine retries it', async () => {
  const reasons = []
  const { run, attempts } = await runStep(
    (ctx) =>
      ctx.attempt > 0 ||
      aborted(ctx.signal).finally(() => {
        reasons.push(ctx.signal.reason.name)
      }),
    { stepTimeoutMs: 500, retry: { maxAttempts: 5, initialMs: 0 } },
  )
  expect([run.output, attempts[0].status, reasons]).toEqual([true, 'timed_out', ['TimeoutError']])
})

test('a cancel aborts the body, and no checkpoint can be saved after it', async () => {
  const { client } = connect()
  const began = Promise.withResolvers()
  const stuck = workflow({ id: 'stuck' }).step('hang', (ctx) => {
    began.resolve(ctx)
    return aborted(ctx.signal)
  })
  await serve(client, stuck, { heartbeatMs: 20 })
  const { run_id } = await client.runs.start(stuck)
  const ctx = await began.promise
  await client.runs.cancel(run_id)
  await eventually(() => expect(ctx.signal.aborted).toBe(true))
  await expect(ctx.saveCheckpoint(1)).rejects.toBe(ctx.signal.reason)
})
