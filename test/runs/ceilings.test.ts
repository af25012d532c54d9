import { describe, expect, test } from 'vitest'
import { CONTINUE, child, foreach, loop, MINUTE, range, SECOND, task } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { lost, newEngine } from './engine.ts'

const dollars = (cost_usd) => ({ usage: { cost_usd } })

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

test('what a timed-out child had spent counts toward a root that goes on', async () => {
  const engine = newEngine()
  await engine.define('inner', { steps: [task('a')], limits: { run_timeout_ms: 5 * SECOND } })
  const id = await engine.launch({ steps: [child('c', 'inner', CONTINUE), task('b')], limits: { max_cost_usd: 10 } })
  const lease = await engine.lease()
  await engine.send(lease, 'heartbeat', { usage: { cost_usd: 1 } })
  await engine.advance(6 * SECOND)
  expect((await engine.run(id)).cost_usd).toBe(1)
})

test("a child's heartbeat past its root's ceiling stops it by its next call", async () => {
  const engine = newEngine()
  await engine.define('inner', [task('a', { kind: 'agent' })])
  await engine.define('middle', [child('c', 'inner')])
  const id = await engine.launch({ steps: [child('c', 'middle')], limits: { max_cost_usd: 1 } })
  const lease = await engine.lease()
  await engine.send(lease, 'heartbeat', { usage: { cost_usd: 2 } }).catch(() => {})
  expect((await refusal(engine.send(lease, 'heartbeat'))).reason).toBe('run_terminal')
  expect((await engine.run(id)).error_code).toBe('max_cost_usd')
})

test('a last step that passes max_cost_usd fails the run', async () => {
  const engine = newEngine()
  await engine.launch({ steps: [task('a')], limits: { max_cost_usd: 1 } })
  expect((await engine.complete(await engine.lease(), null, { usage: { cost_usd: 2 } })).run_status).toBe('failed')
})
