import { setTimeout } from 'node:timers/promises'
import { RetryableError, WaitTimeoutError, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test, vi } from 'vitest'

const DAY_MS = 86_400_000

const invoice = workflow<{ id: string }>({ id: 'invoice' })
  .waitFor('payment', { event: 'paid', key: '${input.id}', timeoutMs: 7 * DAY_MS, onTimeout: 'continue' })
  .step('remind', () => 'sent', { retry: { maxAttempts: 3, backoff: 'fixed', initialMs: 3_600_000, maxMs: DAY_MS } })
  .output(['${steps.payment.status}', '${steps.remind.output}'])

const lifetimeMs = (run: { created_at: string; ended_at?: string }) =>
  Date.parse(run.ended_at ?? '') - Date.parse(run.created_at)

test('a seven-day wait and hourly retries pass without waiting', async () => {
  const engine = await createTestEngine({ workflows: [invoice] })
  engine.replace(invoice, 'remind', (ctx) => {
    if (ctx.attempt < 2) throw new RetryableError('relay busy')
    return 'at last'
  })
  const run = await engine.client.runs.startAndWait(invoice, { id: 'i-1' })
  expect(run.output).toEqual(['timed_out', 'at last'])
  expect(lifetimeMs(run)).toBe(7 * DAY_MS + 2 * 3_600_000)
  expect((await engine.attempts(run.run_id, 'remind')).map(({ status }) => status)).toEqual([
    'failed',
    'failed',
    'succeeded',
  ])
})

test.each([
  { afterMs: 7 * DAY_MS - 1, status: 'succeeded' },
  { afterMs: 7 * DAY_MS + 1, status: 'timed_out' },
])('an event after $afterMs ms leaves the wait $status', async ({ afterMs, status }) => {
  const engine = await createTestEngine({ workflows: [invoice], now: '2031-05-01T09:00:00Z' })
  const { run_id, created_at } = await engine.client.runs.start(invoice, { id: 'i-1' })
  await engine.advance(afterMs)
  expect(engine.now().getTime()).toBe(Date.parse(created_at) + afterMs)
  await engine.client.events.publish({ event: 'paid', key: 'i-1' })
  expect((await engine.client.runs.wait(run_id)).output).toEqual([status, 'sent'])
})

test('a body that awaits real I/O keeps its lease, and advance waits for it', async () => {
  const body = vi.fn(() => setTimeout(30, 'done'))
  const slow = workflow({ id: 'slow' }).step('work', body, { pool: 'gpu' }).sleep('rest', { ms: DAY_MS })
  const engine = await createTestEngine({ workflows: [slow] })
  const { run_id } = await engine.client.runs.start(slow)
  await engine.advance()
  expect(await engine.attempts(run_id, 'work')).toMatchObject([{ status: 'succeeded', output: 'done' }])
  expect(body).toHaveBeenCalledOnce()
})

test.each([
  { effect: 'at_least_once', calls: 2, status: 'succeeded' },
  { effect: 'at_most_once', calls: 1, status: 'failed' },
] as const)('a lost lease runs an $effect body $calls times', async ({ effect, calls, status }) => {
  const body = vi.fn(() => 'charged')
  const charge = workflow({ id: 'charge' }).step('card', body, { effect, retry: { maxAttempts: 3 } })
  const engine = await createTestEngine({ workflows: [charge] })
  engine.loseLease(charge, 'card')
  const { run_id } = await engine.client.runs.start(charge)
  expect(await engine.client.runs.wait(run_id)).toMatchObject({ status })
  expect(body).toHaveBeenCalledTimes(calls)
})

test('a lost lease is not reported as a failure, and a throw is', async () => {
  const body = vi.fn().mockReturnValueOnce('lost').mockRejectedValue(new Error('declined'))
  const charge = workflow({ id: 'charge' }).step('card', body)
  const onStepFailure = vi.fn()
  const engine = await createTestEngine({ workflows: [charge], worker: { onStepFailure } })
  engine.loseLease(charge, 'card')
  await engine.client.runs.wait((await engine.client.runs.start(charge)).run_id)
  expect(onStepFailure.mock.calls).toMatchObject([[{ stepKey: 'card', error: { message: 'declined' } }]])
})

test('a replaced body stands in for every version that the engine serves', async () => {
  const versions = [1, 2].map((version) =>
    workflow({ id: 'w', version })
      .step('a', () => 0)
      .output(['${steps.a.output}', version]),
  )
  const engine = await createTestEngine({ workflows: versions })
  engine.replace(versions[1], 'a', (ctx) => ctx.version * 10)
  expect((await engine.client.runs.startAndWait(versions[0])).output).toEqual([10, 1])
  expect((await engine.client.runs.startAndWait(versions[1])).output).toEqual([20, 2])
})

test('a body can take virtual time, and meets its timeout in it', async () => {
  const report = workflow({ id: 'report' }).step('build', () => 0, {
    stepTimeoutMs: 600_000,
    retry: { maxAttempts: 2 },
  })
  const engine = await createTestEngine({ workflows: [report] })
  engine.replace(report, 'build', (ctx) => engine.sleep(ctx, ctx.attempt === 0 ? DAY_MS : 300_000))
  const run = await engine.client.runs.startAndWait(report)
  expect(await engine.attempts(run.run_id)).toMatchObject([{ status: 'timed_out' }, { status: 'succeeded' }])
  expect(lifetimeMs(run)).toBe(600_000 + 1_000 + 300_000)
})

test("the clock does not jump over a wait's own timeout", async () => {
  const engine = await createTestEngine({ workflows: [invoice] })
  const { run_id, created_at } = await engine.client.runs.start(invoice, { id: 'i-1' })
  await expect(engine.client.runs.wait(run_id, { timeoutMs: DAY_MS })).rejects.toThrow(WaitTimeoutError)
  expect(engine.now().getTime()).toBe(Date.parse(created_at) + DAY_MS)
})

test('a schedule ticks as the clock is advanced', async () => {
  const body = vi.fn()
  const nightly = workflow({ id: 'nightly' }).step('run', body)
  const engine = await createTestEngine({ workflows: [nightly] })
  await engine.client.schedules.put('nightly', { definitionId: 'nightly', cron: '0 3 * * *' })
  await engine.advance(5 * DAY_MS)
  expect(body).toHaveBeenCalledTimes(5)
})

test('a wait that can never end says so', async () => {
  const engine = await createTestEngine({ workflows: [invoice] })
  const unserved = workflow({ id: 'unserved' }).step('work', () => 0)
  await expect(engine.client.runs.startAndWait(unserved)).rejects.toThrow('would never end')
})

test('an unknown step is named, beside those that exist', async () => {
  const engine = await createTestEngine({ workflows: [invoice] })
  expect(() => engine.replace(invoice, 'remnid', () => 0)).toThrow('no step invoice/remnid; it serves invoice/remind')
})

test('stop aborts a body that is still running', async () => {
  const aborted = vi.fn()
  const long = workflow({ id: 'long' }).step('work', (ctx): Promise<void> => engine.sleep(ctx, DAY_MS).catch(aborted))
  const engine = await createTestEngine({ workflows: [long] })
  await engine.client.runs.start(long)
  await engine.advance(1_000)
  await engine.stop()
  expect(aborted).toHaveBeenCalledOnce()
})
