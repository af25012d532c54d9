import * as fc from 'fast-check'
import { expect, test } from 'vitest'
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
  await catalogs.setRetention('p7', HOUR)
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
  await catalogs.setRetention('default', HOUR)
  for (const n of range(450)) {
    const summary = summaryOf(n, { status: 'failed', definition: `d${n % 3}`, endedAt: START_MS - 2 * HOUR - n })
    await catalogs.file({ ...summary, hasLiveChild: n >= 200 })
  }
  catalogs.runs.delete(runId(0))
  expect(await catalogs.sweep()).toEqual({ woken: 0, erased: 150, has_more: true })
  await catalogs.world.clock.advance(0)
  expect(catalogs.erased).toEqual(range(200).slice(1).reverse().map(runId))
  expect(await catalogs.list()).toHaveLength(250)

  // The trees in flight are not read again until an hour has passed.
  expect(await catalogs.callsOf(catalogs.sweep)).toEqual(['0/0 errands'])
  for (const summary of catalogs.runs.values()) summary.hasLiveChild = false
  await catalogs.world.clock.advance(HOUR)
  await catalogs.sweep()
  await catalogs.world.clock.advance(0)
  expect(await catalogs.list()).toEqual([])
})

test('one sweep sees to a backlog of any length, until the setting is taken back', async () => {
  const catalogs = catalogWorld()
  await catalogs.setRetention('default', HOUR)
  for (const n of range(2_000)) await catalogs.file(summaryOf(n, { status: 'succeeded' }))
  expect(await catalogs.sweep()).toEqual({ woken: 0, erased: 400, has_more: true })
  await catalogs.setRetention('default', null)
  await catalogs.world.clock.advance(0)
  expect(catalogs.erased).toHaveLength(400)

  await catalogs.setRetention('default', HOUR)
  await catalogs.sweep()
  await catalogs.world.clock.advance(0)
  expect(catalogs.erased).toEqual(range(2_000).map(runId))
  expect(catalogs.world.objects('Sweeper').filter(({ disk, alarmMs }) => disk.bytes > 0 || alarmMs)).toEqual([])
})

test('more projects than one request can call are swept, the one that is furthest past its retention first', async () => {
  const catalogs = catalogWorld({ variables: { STEPWARD_RETENTION_DAYS: '1' } })
  for (const n of range(600)) {
    const retentionMs = n % 3 === 0 ? HOUR : 24 * HOUR
    if (n % 3 === 0) await catalogs.setRetention(`p${n}`, retentionMs)
    await catalogs.file(summaryOf(n, { project: `p${n}`, status: 'failed', endedAt: START_MS - retentionMs - n }))
  }
  expect(await catalogs.sweep()).toMatchObject({ has_more: true })
  await catalogs.world.clock.advance(0)
  expect(catalogs.erased).toEqual(range(600).reverse().map(runId))
})

test("one project's backlog, or its Catalog being down, does not hold up another", async () => {
  const catalogs = catalogWorld()
  for (const n of range(1_100)) await catalogs.file(summaryOf(n, { project: 'busy', dueAt: START_MS - HOUR }))
  await catalogs.file(summaryOf(5_000, { project: 'down', dueAt: START_MS - HOUR }))
  await catalogs.file(summaryOf(5_001, { project: 'quiet', dueAt: START_MS }))
  const refusal = JSON.stringify({ refusal: { error: 'unavailable', message: 'down' } })
  catalogs.world.faults.carry = async ({ to }, deliver) => (to.name === '0/0/down' ? refusal : deliver())
  await expect(catalogs.sweep()).rejects.toThrow('down')
  expect(catalogs.woken).toContain(runId(5_001))
  await catalogs.world.clock.advance(0)
  expect(new Set(catalogs.woken).size).toBe(1_101)
})
