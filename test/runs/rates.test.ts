import { expect, test } from 'vitest'
import { foreach, HOUR, MINUTE, range, SECOND, task, tries } from '../engine/nodes.ts'
import { inTurn, newEngine } from './engine.ts'

const done = ({ lease_id }) => ({ lease_id, type: 'complete' })
const limited = (key = 'api', fields = {}) => [
  foreach('f', task('a', { rate: { key, max: 5, per_ms: SECOND }, ...fields })),
]

async function leaseTimes(engine, count, restarts = true) {
  const times = []
  while (times.length < count) {
    const leases = await engine.claim({ wait_ms: 10 * SECOND })
    expect(leases).not.toEqual([])
    times.push(...leases.map(({ expires_at }) => Date.parse(expires_at)))
    const take = Object.fromEntries(leases.map(({ run_id }) => [run_id, 9]))
    const more = (await engine.report(leases.map(done), { take })).leases
    times.push(...more.map(({ expires_at }) => Date.parse(expires_at)))
    if (more.length > 0) await engine.report(more.map(done))
    if (restarts && times.length % 2) engine.restart()
  }
  return times.sort((a, b) => a - b)
}

test('three runs together never pass the rate, use most of it, and spend no retries', async () => {
  const engine = newEngine()
  const ids = await inTurn(range(3), () => engine.launch(limited(), range(20)))
  const times = await leaseTimes(engine, 60)
  expect(Math.min(...times.slice(5).map((time, index) => time - times[index]))).toBeGreaterThanOrEqual(SECOND)
  expect(times.at(-1) - times[0]).toBeLessThan(14 * SECOND)
  for (const id of ids) expect(await engine.run(id)).toMatchObject({ status: 'succeeded', steps_used: 20 })
})

test('keys and projects have their own rates, and a held run says why', async () => {
  const engine = newEngine()
  const id = await engine.launch(limited('${item}'), [...range(6).map(() => 'x'), 'y', 'y'])
  await engine.launch(limited('x'), range(6), { project: 'other' })
  expect(
    (await engine.serve())
      .map(({ input }) => input)
      .sort()
      .join(''),
  ).toBe('xxxxxyy')
  expect(await engine.claim({ project: 'other' })).toHaveLength(5)
  expect((await engine.run(id)).waiting_on).toMatchObject({ reason: 'rate' })
})

test('a busy key does not hold up the items of another behind it', async () => {
  const engine = newEngine()
  const steps = limited('${item}')
  await engine.launch(steps, [...range(200).map(() => 'x'), 'y'])
  expect(
    (await engine.serve())
      .map(({ input }) => input)
      .sort()
      .join(''),
  ).toBe('xxxxxy')
})

test('300 small runs behind one rate keep to it, at a few calls each', async () => {
  const engine = newEngine()
  await engine.define('call', [task('a', { rate: { key: 'api', max: 20, per_ms: SECOND } })])
  await engine.post('/runs/batch', { runs: range(300).map(() => ({ definition_id: 'call' })) })
  const { requests } = engine.world.counts
  const times = await leaseTimes(engine, 300, false)
  expect(Math.min(...times.slice(20).map((time, index) => time - times[index]))).toBeGreaterThanOrEqual(SECOND)
  expect(times.at(-1) - times[0]).toBeLessThan(20 * SECOND)
  expect((engine.world.counts.requests - requests) / 300).toBeLessThan(20)
})

test('a retry and a lease after a lost one count toward the rate', async () => {
  const engine = newEngine()
  await engine.launch([task('a', { rate: { key: 'api', max: 1, per_ms: HOUR }, ...tries(2, { initial_ms: 0 }) })])
  await engine.fail(await engine.lease(), 'retryable')
  for (const _ of range(2)) {
    await engine.advance(MINUTE)
    expect(await engine.claim()).toEqual([])
    await engine.advance(HOUR)
    expect((await engine.lease()).attempt).toBe(1)
  }
})
