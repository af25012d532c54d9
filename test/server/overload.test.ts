import { expect, test } from 'vitest'
import { Deployment } from '../../bench/distance/deployment.ts'
import { workflow } from '../../src/sdk/index.ts'
import { MINUTE, range, SECOND } from '../engine/nodes.ts'

const flow = workflow({ id: 'flow', limits: { concurrency: { max: 50 } } }).step('a', () => 1)
const overload = () => Promise.reject(Object.assign(new Error('too many requests queued'), { overloaded: true }))

/** For a minute, notes when each call that `strikes` is made, and fails it. */
function overloadFor({ world }, strikes) {
  const untilMs = world.clock.now() + MINUTE
  const times = []
  world.faults.carry = (call, deliver) => {
    if (world.clock.now() >= untilMs || !strikes(call)) return deliver()
    times.push(world.clock.now())
    return overload()
  }
  return times
}

const gapsOf = (times) => times.slice(1).map((time, index) => time - times[index])

test.each(['Run', 'Queue', 'Gate', 'Catalog', 'Registry'])(
  'an overloaded %s is left alone for longer and longer, and the run goes on afterwards',
  async (kind) => {
    const deployment = new Deployment('zero')
    await deployment.play(async () => {
      const { runs } = deployment.client()
      await deployment.serve([flow], { onError() {} })
      await deployment.sleep(5 * SECOND)
      const times = overloadFor(deployment, ({ to }) => to === deployment.world.objects(kind)[0])
      const start = () => runs.startAndWait(flow, null, { idempotencyKey: 'k' })
      expect((await start().catch(start)).status).toBe('succeeded')
      await deployment.sleep(MINUTE)
      const gaps = gapsOf(times)
      expect(gaps.length).toBeGreaterThan(3)
      for (const [index, gap] of gaps.entries()) expect(gap).toBeGreaterThanOrEqual(Math.min(2 ** index, 8) * SECOND)
    })
  },
)

test('many runs that meet one overloaded Queue call it no more often than one run does', async () => {
  const deployment = new Deployment('zero')
  await deployment.play(async () => {
    const { runs } = deployment.client()
    await deployment.serve([flow], { onError() {} })
    const times = overloadFor(deployment, ({ to }) => to.kind === 'Queue')
    const ended = await Promise.all(range(40).map(() => runs.startAndWait(flow)))
    expect(new Set(ended.map(({ status }) => status))).toEqual(new Set(['succeeded']))
    expect(new Set(times).size).toBeLessThan(12)
  })
})

test('a client is told how long to stay away', async () => {
  const deployment = new Deployment('zero')
  const delays = await deployment.play(async () => {
    overloadFor(deployment, () => true)
    const delays = []
    for (const _ of range(4)) {
      const sending = { once: true, params: { run_id: `run_${'0'.repeat(32)}` } }
      const error = await deployment
        .client()
        ['~internals'].connection.call('getRun', sending)
        .catch((error) => error)
      expect([error.status, error.code]).toEqual([503, 'unavailable'])
      expect(error.retryAfterMs).toBe(Math.ceil(error.body.retry_after_ms / SECOND) * SECOND)
      delays.push(error.body.retry_after_ms)
      await deployment.sleep(error.retryAfterMs)
    }
    return delays
  })
  expect(delays.map((ms) => Math.floor(Math.log2(ms / SECOND)))).toEqual([0, 1, 2, 3])
})

test('a wait that an overloaded object refuses is not begun again at once', async () => {
  const deployment = new Deployment('near')
  await deployment.play(async () => {
    const times = overloadFor(deployment, ({ message }) => message === undefined)
    await deployment.serve([flow])
    await deployment.sleep(10 * SECOND)
    expect(times.length).toBeGreaterThan(3)
    expect(Math.min(...gapsOf(times))).toBeGreaterThanOrEqual(SECOND)
  })
})
