import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { setRetention } from '../../src/server/sweep/sweep.ts'
import { drainPromises } from '../../src/testing/memory/index.ts'
import { runId, START_MS, summaryOf } from './summaries.ts'
import { catalogWorld, retrying } from './world.ts'

const HOUR = 3_600_000
const range = (length) => [...Array(length).keys()]

test('of 300 projects it visits only those with a run that is overdue or past retention', async () => {
  const catalogs = catalogWorld({ variables: { STEPWARD_RETENTION_DAYS: '30' } })
  for (const n of range(300)) {
    await catalogs.file(summaryOf(n, { project: `p${n}`, dueAt: START_MS + (n + 1) * HOUR }))
    await catalogs.file(summaryOf(1_000 + n, { project: `p${n}`, status: 'succeeded' }))
  }
  expect(await catalogs.callsOf(catalogs.sweep)).toEqual(['0/0 errands'])
  await setRetention(catalogs.world.platform, 'p7', { retention_ms: HOUR })
  await catalogs.world.clock.advance(HOUR)
  const visited = (await catalogs.callsOf(catalogs.sweep)).map((call) => call.split(' ')[0])
  expect(new Set(visited)).toEqual(new Set(['0/0', '0/0/p0', '0/0/p7']))
  expect([catalogs.woken, catalogs.erased]).toEqual([[runId(0)], [runId(1_007)]])
})

test.each(['reset_before', 'reset_after'])('no run is missed after a %s at any commit', async (side) => {
  let nth = 0
  for (let struck = true; struck; ) {
    const catalogs = catalogWorld()
    const hasStruck = catalogs.resetAt(++nth, side)
    const file = (n, options) => retrying(() => catalogs.file(summaryOf(n, options)))
    await file(1, { dueAt: START_MS + 9 * HOUR })
    await file(2, { dueAt: START_MS })
    await file(2, { status: 'succeeded' })
    await retrying(catalogs.sweep)
    await file(3, { dueAt: START_MS + HOUR })
    struck = hasStruck()
    catalogs.world.faults.commit = undefined
    await catalogs.world.clock.advance(HOUR)
    await catalogs.sweep()
    expect(catalogs.woken).toEqual([runId(3)])
  }
  expect(nth).toBeGreaterThan(10)
})

test('no run is missed in whatever order the calls of sweeps and runs arrive', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.nat(), { minLength: 60, maxLength: 60 }), async (choices) => {
      const catalogs = catalogWorld()
      await catalogs.file(summaryOf(1, { dueAt: START_MS }))
      await catalogs.file(summaryOf(1, { status: 'succeeded' }))
      const held = []
      const hold = () => new Promise((resolve) => held.push(resolve))
      catalogs.world.faults.carry = (_, deliver) => hold().then(deliver).finally(hold)
      const filing = [2, 3].map((n) => catalogs.file(summaryOf(n, { dueAt: START_MS + n * HOUR })))
      const working = Promise.all([catalogs.sweep(), catalogs.sweep(), ...filing])
      for (await drainPromises(); held.length > 0; await drainPromises())
        held.splice((choices.pop() ?? 0) % held.length, 1)[0]()
      await working
      catalogs.world.faults.carry = undefined
      await catalogs.world.clock.advance(2 * HOUR)
      await catalogs.sweep()
      expect(catalogs.woken).toEqual([runId(2)])
    }),
    { numRuns: 300 },
  ))

test('retention goes oldest first, past trees that it cannot erase, and drops rows that have no run', async () => {
  const catalogs = catalogWorld()
  await setRetention(catalogs.world.platform, 'default', { retention_ms: HOUR })
  for (const n of range(450)) {
    const summary = summaryOf(n, { status: 'failed', definition: `d${n % 3}`, endedAt: START_MS - 2 * HOUR - n })
    await catalogs.file({ ...summary, hasLiveChild: n >= 200 })
  }
  catalogs.runs.delete(runId(0))
  expect(await catalogs.sweep()).toEqual({ woken: 0, erased: 199 })
  expect(catalogs.erased).toEqual(range(200).slice(1).reverse().map(runId))
  expect(await catalogs.list()).toHaveLength(250)
})

test("one project's backlog, or its Catalog being down, does not hold up another", async () => {
  const catalogs = catalogWorld()
  for (const n of range(4_100)) await catalogs.file(summaryOf(n, { project: 'busy', dueAt: START_MS - HOUR }))
  await catalogs.file(summaryOf(5_000, { project: 'down', dueAt: START_MS - HOUR }))
  await catalogs.file(summaryOf(5_001, { project: 'quiet', dueAt: START_MS }))
  const refusal = JSON.stringify({ refusal: { error: 'unavailable', message: 'down' } })
  catalogs.world.faults.carry = async ({ to }, deliver) => (to.name === '0/0/down' ? refusal : deliver())
  await expect(catalogs.sweep()).rejects.toThrow('down')
  expect(catalogs.woken).toHaveLength(4_000)
  expect(catalogs.woken).toContain(runId(5_001))
})
