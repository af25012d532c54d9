import { describe, expect, test } from 'vitest'
import { CONTINUE, child, foreach, LEASE_MS, loop, MINUTE, range, SECOND, task, tries } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { lost, newEngine } from './engine.ts'

const SONNET = { model: 'claude-sonnet-4', provider: 'anthropic' }
const dollars = (cost_usd) => ({ usage: { cost_usd } })

describe('cost', () => {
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
})

describe.each([
  { ceiling: 'max_steps', limit: 2, status: 'failed', leases: 2 },
  { ceiling: 'max_cost_usd', limit: 2.5, status: 'failed', leases: 3 },
  { ceiling: 'run_timeout_ms', limit: 25 * SECOND, status: 'timed_out', leases: 3 },
])('$ceiling, passed in the deepest of three runs', ({ ceiling, limit, status, leases }) => {
  test.each([
    { depth: 0, statuses: [status, 'cancelled', 'cancelled'] },
    { depth: 1, statuses: ['succeeded', status, 'cancelled'] },
    { depth: 2, statuses: ['succeeded', 'succeeded', status] },
  ])('ends the run at depth $depth that declared it', async ({ depth, statuses }) => {
    const engine = newEngine()
    const nodes = [child('c', 'level_1'), child('c', 'level_2'), loop('l', task('a'), { max_iterations: 9 })]
    for (const level of [2, 1, 0]) {
      const limits = level === depth ? { [ceiling]: limit } : undefined
      await engine.define(`level_${level}`, { steps: [{ ...nodes[level], ...CONTINUE }], limits })
    }
    const id = await engine.start('level_0')
    let leased = 0
    for (let [lease] = await engine.claim(); lease; [lease] = await engine.claim()) {
      leased++
      await engine.complete(lease, null, dollars(1))
      await engine.advance(10 * SECOND)
    }
    const tree = await engine.tree(id)
    expect(leased).toBe(leases)
    expect(tree.map((run) => run.status)).toEqual(statuses)
    expect(tree[depth]).toMatchObject({ error_code: ceiling, error: expect.stringContaining(ceiling) })
    expect(tree[0].cost_usd).toBe(leases)
  })
})

describe('500 children side by side', () => {
  async function fanOut(limits) {
    const engine = newEngine()
    await engine.define('inner', [task('a'), task('b')])
    const id = await engine.launch({ steps: [foreach('f', child('c', 'inner'), CONTINUE)], limits }, range(500))
    await engine.advance(SECOND)
    const served = await engine.serve(() => dollars(0.01), { max: 20 })
    await engine.advance(MINUTE)
    expect(await engine.list('status=running')).toEqual([])
    return { served: served.length, run: await engine.run(id) }
  }

  test('may use every step and every cent', async () => {
    const { served, run } = await fanOut({ max_steps: 1_000, max_cost_usd: 10 })
    expect([served, run.status, run.steps_used, run.cost_usd]).toEqual([1_000, 'succeeded', 1_000, 10])
  })

  test('never lease a step past max_steps', async () => {
    const { served, run } = await fanOut({ max_steps: 700 })
    expect(run.error_code).toBe('max_steps')
    expect(served).toBeLessThanOrEqual(700)
    expect(run.steps_used).toBeLessThanOrEqual(700)
  })

  test('pass max_cost_usd by no more than the live leases', async () => {
    const { served, run } = await fanOut({ max_cost_usd: 3 })
    expect(run.error_code).toBe('max_cost_usd')
    expect(served).toBeGreaterThan(300)
    expect(served).toBeLessThanOrEqual(320)
  })
})

test('a child that cannot reach its parent leases nothing under a ceiling until it can', async () => {
  const engine = newEngine()
  await engine.define(
    'inner',
    range(5).map((n) => task(`s${n}`)),
  )
  await engine.launch({ steps: [child('c', 'inner')], limits: { max_steps: 2 } })
  const mend = engine.intercept('Run.tally', lost)
  const early = await engine.serve()
  mend()
  await engine.advance(5 * MINUTE)
  expect([...early, ...(await engine.serve())]).toHaveLength(2)
})
