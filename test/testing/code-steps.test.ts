import { setTimeout } from 'node:timers/promises'
import { RetryableError, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test, vi } from 'vitest'

const HOUR_MS = 3_600_000

const child = workflow({ id: 'child' }).sleep('rest', { ms: HOUR_MS })
const retry = { maxAttempts: 2, initialMs: HOUR_MS, maxMs: HOUR_MS }
const failsOnce = ({ attempt }) => attempt > 0 || Promise.reject(new RetryableError('busy'))

async function start(body) {
  const parent = workflow({ id: 'parent' })
    .agent('chat', (ctx) => body(ctx, engine))
    .output('${steps.chat.output}')
  const engine = await createTestEngine({ workflows: [parent, child], worker: { onStepFailure: () => {} } })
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
