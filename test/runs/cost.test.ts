import { expect, test } from 'vitest'
import { CONTINUE, child, LEASE_MS, range, SECOND, task, tries } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { newEngine } from './engine.ts'

const SONNET = { model: 'claude-sonnet-4', provider: 'anthropic' }
const dollars = (cost_usd) => ({ usage: { cost_usd } })

const OWN = { STEPWARD_PRICES: '{"ours":{"input":2,"output":10}}' }
const OURS = { model: 'ours', input_tokens: 1_000_000, output_tokens: 100_000 }

test.each([
  { name: 'tokens', usage: { ...SONNET, input_tokens: 812, output_tokens: 37 }, cost: 0.002991 },
  {
    name: 'cached tokens',
    usage: { ...SONNET, input_tokens: 2_000, input_details: { cache_read: 1_000 } },
    cost: 0.0033,
  },
  { name: "the deployment's own model", usage: OURS, cost: 3 },
  { name: 'two models', usage: [OURS, { ...SONNET, input_tokens: 1_000 }], cost: 3.003 },
  { name: 'a known price', usage: { model: 'other', cost_usd: 0.5 }, cost: 0.5 },
  { name: 'an unknown model, with no ceiling', usage: { model: 'other', input_tokens: 9 }, cost: 0 },
])('$name cost $cost', async ({ usage, cost }) => {
  const engine = newEngine(OWN)
  const id = await engine.launch([task('a')])
  await engine.open.complete(await engine.lease(), null, { usage })
  const { run, attempts } = await engine.detail(id)
  expect([run.status, run.cost_usd, attempts[0].usage]).toEqual(['succeeded', cost, usage])
})

test("usage is the lease's total, and failed, lost and fenced leases are all charged once", async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', tries(2, { initial_ms: 0 })), task('b')])
  const cost = async () => (await engine.run(id)).cost_usd
  const first = await engine.lease()
  for (const total of [1, 3, 3, 2]) await engine.send(first, 'heartbeat', dollars(total))
  expect(await cost()).toBe(3)
  await engine.fail(first, 'retryable', dollars(4))
  await refusal(engine.fail(first, 'retryable', dollars(4)))
  expect(await cost()).toBe(4)
  const lapsed = await engine.lease()
  await engine.send(lapsed, 'heartbeat', dollars(10))
  await engine.advance(LEASE_MS)
  await engine.complete(await engine.lease(), null, dollars(100))
  for (const _ of range(2)) expect((await refusal(engine.complete(lapsed, null, dollars(20)))).reason).toBe('fenced')
  expect(await cost()).toBe(124)
})

test('a lease that reports after a step timeout is charged for the rest', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', { step_timeout_ms: SECOND, ...CONTINUE }), task('b')])
  const lease = await engine.lease()
  await engine.send(lease, 'heartbeat', dollars(1))
  await engine.advance(SECOND)
  await refusal(engine.complete(lease, null, dollars(3)))
  expect((await engine.run(id)).cost_usd).toBe(3)
})

test('a heartbeat past the ceiling stops an agent in the middle of its step', async () => {
  const engine = newEngine()
  const id = await engine.launch({
    steps: [task('a', { kind: 'agent', ...CONTINUE })],
    limits: { max_cost_usd: 0.3 },
  })
  const lease = await engine.lease()
  await engine.send(lease, 'heartbeat', { usage: [{ cost_usd: 0.1 }, { cost_usd: 0.2 }] })
  const answer = await refusal(engine.send(lease, 'heartbeat', dollars(0.31)))
  expect(answer).toMatchObject({ reason: 'run_terminal', run_status: 'failed' })
  expect(await engine.run(id)).toMatchObject({ cost_usd: 0.31, error: expect.stringContaining('max_cost_usd') })
})

test.each([[task('a')], [child('c', 'inner')]])(
  'unpriced usage in a $kind fails a run with a ceiling',
  async (node) => {
    const engine = newEngine()
    await engine.define('inner', [task('a')])
    const id = await engine.launch({ steps: [{ ...node, ...CONTINUE }], limits: { max_cost_usd: 9 } })
    await engine.open.complete(await engine.lease(), null, { usage: { model: 'mystery-9', input_tokens: 1 } })
    await engine.advance(SECOND)
    expect(await engine.run(id)).toMatchObject({ status: 'failed', error: expect.stringContaining('mystery-9') })
  },
)
