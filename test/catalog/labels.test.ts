/** The label index, at sizes that fill several of its pages, against filtering every run. */
import { expect, test } from 'vitest'
import { fingerprint } from '../../src/common/hash.ts'
import { projectCatalogOf } from '../../src/server/catalog/address.ts'
import { keyOfRun } from '../../src/server/catalog/queries.ts'
import { SeededRandom } from '../../src/testing/memory/index.ts'
import { DAY, range } from '../engine/nodes.ts'
import { matches } from './filters.ts'
import { runId, START_MS, summaryOf } from './summaries.ts'
import { catalogWorld, newestFirst, retrying } from './world.ts'

const RUNS = 3_000
/** They make a line long, so that a page holds about 100. */
const DEFINITIONS = ['a', 'b'].map((id) => id.repeat(128))

const nth = (n, options = {}) =>
  summaryOf(n, {
    definition: DEFINITIONS[n % 2],
    createdAt: START_MS - DAY + Math.floor(n / 3),
    root: n % 100 === 1 ? 1 : n,
    user: `user_${n % 10}`,
    session: `session_${n % 700}`,
    labels: n % 50 === 0 ? { session_id: undefined } : { environment: n % 7 === 0 ? 'staging' : 'production' },
    status: n % 13 === 0 ? 'failed' : 'running',
    ...options,
  })

const FILTERS = [
  { session_id: 'session_3' },
  { session_id: 'none' },
  { environment: 'staging' },
  { environment: 'staging', order: 'oldest' },
  { environment: 'staging', status: 'failed' },
  { environment: 'production', status: 'succeeded', definition_id: DEFINITIONS[0] },
  { environment: 'staging', user_id: 'user_4' },
  { environment: 'staging', created_after: nth(900).run.created_at, created_before: nth(2_100).run.created_at },
  { user_id: 'user_1', status: 'failed' },
  { root_run_id: runId(1), status: 'running' },
]

async function expectLists(catalogs) {
  const all = newestFirst([...catalogs.runs.values()])
  const idsOf = (runs) => runs.map(({ run_id, status }) => run_id + status)
  for (const filter of FILTERS) {
    const namedRun = filter.root_run_id && keyOfRun(nth(1).run)
    const found = await retrying(() => catalogs.list({ ...filter, namedRun }, 97))
    const expected = idsOf(all.filter((run) => matches(run, filter)))
    expect(idsOf(found), JSON.stringify(filter)).toEqual(filter.order ? expected.reverse() : expected)
  }
}

const pagesOf = ({ world }) =>
  world
    .object('Catalog', '0/0/default')
    .disk.allRows()
    .filter(([table]) => table === 'label_pages')

async function erase(catalogs, n) {
  await retrying(() => catalogs.file(nth(n, { erases: true })))
  catalogs.runs.delete(runId(n))
}

test('it follows runs that arrive out of order, end and are erased, through restarts', async () => {
  const catalogs = catalogWorld()
  const random = new SeededRandom(5)
  const mostlyInOrder = range(RUNS).map((n) => ({ n, at: n + (n % 40 === 0 ? random.fraction() * RUNS : 0) }))
  for (const { n } of mostlyInOrder.sort((a, b) => a.at - b.at)) {
    await catalogs.file(nth(n))
    if (n % 101 === 0) catalogs.upgrade()
  }
  expect(pagesOf(catalogs).length).toBeGreaterThan(3)
  await expectLists(catalogs)

  for (const n of range(RUNS).filter((n) => n % 13 !== 0 && random.fraction() < 0.1))
    await catalogs.file(nth(n, { status: 'succeeded' }))
  catalogs.upgrade()
  await expectLists(catalogs)

  for (const n of range(RUNS).filter((n) => n % 20 !== 1)) await erase(catalogs, n)
  await expectLists(catalogs)
  await catalogs.world.clock.advance(31 * DAY)
  await catalogs.sweep()
  await catalogs.world.clock.advance(0)
  await expectLists(catalogs)
  // What is left has come together, and holds nothing of the others.
  const lines = pagesOf(catalogs).map(([, row]) => row.match(/run_/g).length)
  expect(lines.reduce((sum, count) => sum + count)).toBe(RUNS / 20)
  expect(lines.length).toBeLessThan(8)
  const isStored = (session) => catalogs.holders(fingerprint('session_id', session).slice(0, 8)).length > 0
  expect(range(40).filter((n) => isStored(`session_${n}`))).toEqual([1, 21])
})

test.each(['reset_before', 'reset_after'])(
  'tables of format 1 are listed, changed and swept while they are indexed, through a %s',
  async (side) => {
    const catalogs = catalogWorld()
    await catalogs.storeInFormat1([...range(4_100).map((n) => nth(n)), nth(9_000, { erases: true })])
    catalogs.resetAt(1, side)
    await expectLists(catalogs)
    for (const n of [3, 707, 4_099]) await catalogs.file(nth(n, { status: 'succeeded' }))
    for (const n of [7, 4_095]) await erase(catalogs, n)
    await catalogs.file(nth(5_000))
    await projectCatalogOf(catalogs.world.platform, { project: 'default', shard: 0, volume: 0 }).store({
      summary: nth(9_000),
    })

    // Its next call makes up for a dropped alarm.
    catalogs.world.object('Catalog', '0/0/default').dropAlarm()
    await catalogs.list({ user_id: 'nobody' })
    catalogs.resetAt(1, side)
    await catalogs.world.clock.advance(10_000)
    await expectLists(catalogs)
    const { counts } = catalogs.world
    const before = counts.rowsRead
    expect(await catalogs.list({ session_id: 'session_3' })).toHaveLength(6)
    expect(counts.rowsRead - before).toBeLessThan(20)
    expect(catalogs.world.object('Catalog', '0/0/default').alarmMs).toBeUndefined()

    const ended = [...catalogs.runs.values()].filter(({ run }) => run.ended_at && run.depth === 0).length
    await catalogs.setRetention('default', 1)
    expect(await catalogs.sweep()).toEqual({ woken: 0, erased: ended })
  },
)
