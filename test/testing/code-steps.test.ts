import { setTimeout } from 'node:timers/promises'
import { RetryableError, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test, vi } from 'vitest'

const HOUR_MS = 3_600_000

const child = workflow({ id: 'child' }).sleep('rest', { ms: HOUR_MS })
const retry = { maxAttempts: 2, initialMs: HOUR_MS, maxMs: HOUR_MS }
const failsOnce = ({ attempt }) => attempt > 0 || Promise.reject(new RetryableError('busy'))

async function start(body, prepare = (_engine, _parent) => {}) {
  const parent = workflow({ id: 'parent' })
    .agent('chat', (ctx) => body(ctx, engine))
    .output('${steps.chat.output}')
  const engine = await createTestEngine({ workflows: [parent, child], worker: { onStepFailure: () => {} } })
  prepare(engine, parent)
  const { run_id, created_at } = await engine.client.runs.start(parent)
  return { engine, run_id, elapsedMs: () => engine.now() - Date.parse(created_at) }
}

test.each([
  ['a sleep', (ctx) => ctx.sleep('rest', { ms: HOUR_MS })],
  ['a wait', (ctx) => ctx.waitFor('ask', { event: 'answer', timeoutMs: HOUR_MS }).catch(() => null)],
  ['a child', (ctx) => ctx.subworkflow('other', { definition: child })],
  ['a backoff', (ctx) => ctx.step('flaky', failsOnce, { retry })],
  ["a slow step, by the step's context", (ctx, engine) => ctx.step('slow', (step) => engine.sleep(step, HOUR_MS))],
  ["a slow step, by the body's context", (ctx, engine) => ctx.step('slow', () => engine.sleep(ctx, HOUR_MS))],
])('an hour in %s passes without waiting', async (_name, body) => {
  const { engine, run_id, elapsedMs } = await start(body)
  expect(await engine.client.runs.wait(run_id)).toMatchObject({ status: 'succeeded' })
  expect(Math.round(elapsedMs() / 60_000)).toBe(60)
})

test('a step that awaits real I/O holds the clock, beside an open sleep too', async () => {
  const work = vi.fn(() => setTimeout(30, 'worked'))
  const { engine, run_id } = await start((ctx) =>
    Promise.race([ctx.step('work', work), ctx.sleep('limit', { ms: HOUR_MS })]),
  )
  expect((await engine.client.runs.wait(run_id)).output).toBe('worked')
  expect(work).toHaveBeenCalledOnce()
})

test('a body that waits for a signal moves no clock, and goes on when one comes', async () => {
  const { engine, run_id, elapsedMs } = await start((ctx) =>
    ctx.waitFor('ask', { event: 'answer', timeoutMs: HOUR_MS }),
  )
  await engine.advance()
  await setTimeout(20)
  expect(elapsedMs()).toBe(0)
  await engine.advance(HOUR_MS - 1)
  await engine.client.runs.signal(run_id, { event: 'answer', payload: 'yes' })
  expect((await engine.client.runs.wait(run_id)).output).toBe('yes')
})

test('a body that has left a sleep open, and awaits real I/O, holds the clock and keeps its worker', async () => {
  const work = vi.fn(() => setTimeout(30, 'worked'))
  const { engine, run_id, elapsedMs } = await start((ctx) => {
    void ctx.sleep('limit', { ms: HOUR_MS })
    return work()
  })
  expect((await engine.client.runs.wait(run_id)).output).toBe('worked')
  expect([work.mock.calls.length, elapsedMs() < HOUR_MS]).toEqual([1, true])
})

test('a step is replaced by its key, keeps its options, and has its own attempts', async () => {
  const own = vi.fn()
  const { engine, run_id } = await start(
    async (ctx) => [await ctx.step('plan', own, { retry }), await ctx.step('other', () => 'own')],
    (kit, parent) => kit.replace(parent, 'chat/plan', async (step) => (await failsOnce(step)) && step.stepKey),
  )
  expect((await engine.client.runs.wait(run_id)).output).toEqual(['chat/plan', 'own'])
  expect(own).not.toHaveBeenCalled()
  expect(await engine.attempts(run_id, 'chat/plan')).toMatchObject([
    { attempt: 0, status: 'failed', error: { message: 'busy' } },
    { attempt: 1, status: 'succeeded', output: 'chat/plan' },
  ])
})

test("a step in one item is named by that item's key, and in all of them by its body's id", async () => {
  const batch = workflow({ id: 'batch' })
    .foreach('each', { over: 'input' }, (item) => item.agent('chat', (ctx) => ctx.step('plan', () => 'own')))
    .output('${steps.each.output}')
  const engine = await createTestEngine({ workflows: [batch] })
  engine.replace(batch, 'chat/plan', () => 'all')
  engine.replace(batch, 'each[1]/plan', () => 'one')
  expect((await engine.client.runs.startAndWait(batch, [1, 2, 3])).output).toEqual(['all', 'one', 'all'])
  for (const key of ['chta/plan', 'each/plan', 'chat/plan/inner', 'chat/no name'])
    expect(() => engine.replace(batch, key, () => 1)).toThrow('serves no step')
})

test('a step that loses its lease takes its body with it, and only it runs again, with the same key', async () => {
  const ran = []
  const note = (step) => ran.push(step.idempotencyKey)
  const { engine, run_id } = await start(
    async (ctx) => {
      ran.push('pass')
      await ctx.step('plan', note)
      await ctx.step('pay', note)
    },
    (kit, parent) => kit.loseLease(parent, 'chat/pay', 2),
  )
  expect(await engine.client.runs.wait(run_id)).toMatchObject({ status: 'succeeded' })
  const [, plan, pay] = ran
  expect(ran).toEqual(['pass', plan, pay, 'pass', pay, 'pass', pay])
  expect(await engine.attempts(run_id, 'chat/pay')).toMatchObject([{ attempt: 0, status: 'succeeded' }])
})

test('an at_most_once step that loses its lease is not run again, and its body can catch that', async () => {
  const pay = vi.fn()
  const { engine, run_id } = await start(
    (ctx) => ctx.step('pay', pay, { effect: 'at_most_once' }).catch(({ error }) => error.message),
    (kit, parent) => kit.loseLease(parent, 'chat/pay'),
  )
  expect((await engine.client.runs.wait(run_id)).output).toContain('chat/pay lost its lease')
  expect(pay).toHaveBeenCalledOnce()
})

test('a stand-in for a sleep fails its body and says why', async () => {
  const { engine, run_id } = await start(
    (ctx) => ctx.sleep('rest', { ms: 1 }),
    (kit, parent) => kit.replace(parent, 'chat/rest', () => 1),
  )
  expect((await engine.client.runs.wait(run_id)).error).toContain('chat/rest is a sleep, which has no function')
})

test('a step that sleeps past its timeout is aborted', async () => {
  const { engine, run_id, elapsedMs } = await start((ctx, kit) =>
    ctx.step('slow', (step) => kit.sleep(step, HOUR_MS), { stepTimeoutMs: 60_000 }).catch(() => 'gave up'),
  )
  expect((await engine.client.runs.wait(run_id)).output).toBe('gave up')
  expect(Math.round(elapsedMs() / 60_000)).toBe(1)
  expect(await engine.attempts(run_id, 'chat/slow')).toMatchObject([{ status: 'timed_out' }])
})

test('a run says that it waits for what its body awaits, and not for the wait that could stop that body', async () => {
  const turn = workflow({ id: 'turn' }).parallel(
    'race',
    (race) =>
      race
        .waitFor('stop', { event: 'stop', key: 'k', timeoutMs: HOUR_MS })
        .agent('chat', (ctx) => ctx.waitFor('approve', { event: 'approved', timeoutMs: HOUR_MS })),
    { endsWith: ['stop', 'chat'] },
  )
  const engine = await createTestEngine({ workflows: [turn] })
  const { run_id } = await engine.client.runs.start(turn)
  await engine.advance(60_000)
  expect((await engine.client.runs.get(run_id)).run.waiting_on).toMatchObject({ step_key: 'race/chat/approve' })
  expect(await engine.attempts(run_id, 'race/chat')).toMatchObject([{ status: 'pending', suspended: true }])
  const [{ node }] = await engine.attempts(run_id, 'race/chat/approve')
  expect(node).toEqual({ kind: 'wait_event', event: 'approved', timeout_ms: HOUR_MS })
})
