import { expect, test } from 'vitest'
import { shardCatalogOf } from '../../src/server/catalog/address.ts'
import { oldestLiveTree } from '../../src/server/catalog/live-runs.ts'
import { listProjects } from '../../src/server/projects/names.ts'
import { runId, START_MS, summaryOf } from './summaries.ts'
import { catalogWorld, retrying } from './world.ts'

const DAY = 86_400_000
const show = (runs) => runs.map(({ run_id, status }) => `${Number.parseInt(run_id.slice(4), 16)} ${status}`)
const createdAt = (n) => Date.parse(summaryOf(n).run.created_at)

/** Runs 1 to 5 are in the first volume, and the rest in the second. Run 3 is erased, and run 7 is past retention. */
async function releasedWorld() {
  const catalogs = catalogWorld({ released: true })
  await shardCatalogOf(catalogs.world.platform, 0, 0).seal(createdAt(5))
  await catalogs.setRetention('brief', 1)
  for (const summary of [
    summaryOf(1, { status: 'succeeded', user: 'ann' }),
    summaryOf(2, { dueAt: START_MS + DAY, user: 'ann' }),
    summaryOf(3, { status: 'failed', erases: true }),
    summaryOf(4, { status: 'failed', user: 'bob' }),
    summaryOf(5, { project: 'other', dueAt: START_MS - 1 }),
    summaryOf(6, { dueAt: START_MS + DAY }),
    summaryOf(7, { project: 'brief', status: 'succeeded' }),
    summaryOf(8, { status: 'cancelled' }),
  ])
    await catalogs.fileAsReleased(summary)
  return catalogs
}

/** Each act, with what the list then holds. */
const ACTS = [
  [
    (c) => c.file(summaryOf(2, { status: 'failed', user: 'ann' })),
    '8 cancelled,6 running,4 failed,2 failed,1 succeeded',
  ],
  [(c) => c.file(summaryOf(4, { erases: true, user: 'bob' })), '8 cancelled,6 running,2 failed,1 succeeded'],
  [(c) => c.fileAsReleased(summaryOf(9)), '9 running,8 cancelled,6 running,2 failed,1 succeeded'],
  [(c) => c.fileAsReleased(summaryOf(8, { erases: true })), '9 running,6 running,2 failed,1 succeeded'],
  // Late messages, from before the runs ended or were erased.
  [(c) => c.fileAsReleased(summaryOf(3)), '9 running,6 running,2 failed,1 succeeded'],
  [(c) => c.file(summaryOf(4, { user: 'bob' })), '9 running,6 running,2 failed,1 succeeded'],
  [(c) => c.fileAsReleased(summaryOf(2, { user: 'ann' })), '9 running,6 running,2 failed,1 succeeded'],
]

async function expectListed(catalogs, expected) {
  expect(String(show(await retrying(() => catalogs.list({}, 2))))).toBe(expected)
  expect(String(show(await retrying(() => catalogs.listAsReleased())))).toBe(expected)
}

test.each(
  ['reset_before', 'reset_after'].flatMap((side) => [0, 2, ACTS.length].map((copyAfter) => ({ side, copyAfter }))),
)('a copy after $copyAfter summaries survives a $side at any commit', async ({ side, copyAfter }) => {
  let nth = 0
  for (let struck = true; struck; ) {
    const catalogs = await releasedWorld()
    catalogs.upgrade()
    const hasStruck = catalogs.resetAt(++nth, side)
    let expected = '8 cancelled,6 running,4 failed,2 running,1 succeeded'
    for (const [act, listed = expected] of ACTS.toSpliced(copyAfter, 0, [(c) => c.sweep()])) {
      await retrying(() => act(catalogs))
      expected = listed
      await expectListed(catalogs, expected)
    }
    struck = hasStruck()
    catalogs.world.faults.commit = undefined
    expect(show(await catalogs.list({ user_id: 'ann' }))).toEqual(['2 failed', '1 succeeded'])
    expect([catalogs.erased, catalogs.holders('bob')]).toEqual([[runId(7)], []])
    expect(catalogs.holders('definition_version').sort()).toEqual(['0/0/default', '0/0/other', '0/1/default'])
    catalogs.woken.length = 0
    await catalogs.world.clock.advance(31 * DAY)
    await catalogs.sweep()
    expect(catalogs.woken.sort()).toEqual([runId(5), runId(6)])
    expect([3, 4, 7, 8].flatMap((n) => catalogs.holders(runId(n)))).toEqual([])
  }
  expect(nth).toBeGreaterThan(15)
})

test('new code lists, files, erases and sweeps through a Catalog that still has the old code', async () => {
  const catalogs = await releasedWorld()
  catalogs.upgrade((name) => /^0\/\d$/.test(name))
  for (const [act, listed] of ACTS) {
    await act(catalogs)
    await expectListed(catalogs, listed)
  }
  expect(await catalogs.sweep()).toEqual({ woken: 1, erased: 1 })
  catalogs.upgrade()
  await catalogs.sweep()
  await expectListed(catalogs, ACTS.at(-1)[1])
  // Run 4 was erased by the old code, after this summary had been sent.
  await catalogs.file(summaryOf(4))
  await expectListed(catalogs, ACTS.at(-1)[1])
})

test("a project's Catalog that is given the old code stores nothing", async () => {
  const catalogs = catalogWorld({ released: true })
  await expect(catalogs.file(summaryOf(1))).rejects.toMatchObject({ body: { error: 'unavailable' } })
  expect(catalogs.holders('run_')).toEqual([])
})

test('a batch that arrives after one of its runs was erased does not bring it back', async () => {
  const catalogs = await releasedWorld()
  catalogs.upgrade()
  const { promise: arrived, resolve: arrive } = Promise.withResolvers()
  const { promise: released, resolve: release } = Promise.withResolvers()
  catalogs.world.faults.carry = async ({ to, message }, deliver) => {
    if (to.name !== '0/0/default' || JSON.parse(message).argument.copied?.length !== 3) return deliver()
    arrive()
    await released
    return deliver()
  }
  const sweeping = catalogs.sweep()
  await arrived
  for (const [act, listed] of ACTS.slice(0, 2)) {
    await act(catalogs)
    await expectListed(catalogs, listed)
  }
  release()
  await sweeping
  await expectListed(catalogs, ACTS[1][1])
})

test('rows are copied a batch at a time, and pages hold each run once meanwhile', async () => {
  const catalogs = catalogWorld({ released: true })
  const summaries = Array.from({ length: 1_200 }, (_, n) => summaryOf(n, { status: 'succeeded' }))
  for (const summary of summaries) await catalogs.fileAsReleased(summary)
  catalogs.upgrade()
  for (const hasOldRows of [true, true, false]) {
    expect(await shardCatalogOf(catalogs.world.platform, 0, 0).copyOldRows()).toEqual({ hasOldRows })
    expect(show(await catalogs.list({}, 170))).toEqual(show(summaries.map(({ run }) => run)).reverse())
  }
})

test("the first volume's projects are listed before their old rows are copied, and all are after", async () => {
  const catalogs = await releasedWorld()
  catalogs.upgrade()
  const names = async () => (await listProjects(catalogs.world.platform)).projects.map(({ name }) => name)
  expect(await names()).toEqual(['default', 'other'])
  await catalogs.sweep()
  expect(await names()).toEqual(['brief', 'default', 'other'])
})

test('old live runs count for the oldest live tree, before and after their copy', async () => {
  const catalogs = await releasedWorld()
  catalogs.upgrade()
  const oldest = (project) => oldestLiveTree(catalogs.world.platform, project)
  expect(await oldest('default')).toBeLessThanOrEqual(createdAt(2))
  await catalogs.sweep()
  expect(await Promise.all(['default', 'brief', undefined].map(oldest))).toEqual([createdAt(2), Infinity, createdAt(2)])
})

test.each(['a fresh deployment', 'a finished copy'])(
  'after its first use, %s costs no call to an old name',
  async (kind) => {
    const catalogs = catalogWorld({ released: kind === 'a finished copy' })
    await catalogs.fileAsReleased(summaryOf(1, { dueAt: START_MS + DAY }))
    catalogs.upgrade()
    await catalogs.sweep()
    await catalogs.list()
    catalogs.upgrade()
    const calls = await catalogs.callsOf(async () => {
      await catalogs.file(summaryOf(2, { dueAt: START_MS + DAY }))
      await catalogs.list()
      await catalogs.sweep()
    })
    expect(calls).toEqual(['0/0/default store', '0/0/default list', '0/0 errands'])
  },
)
