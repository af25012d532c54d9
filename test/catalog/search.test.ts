import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { oldestLiveTree } from '../../src/server/catalog/live-runs.ts'
import { keyOfRun } from '../../src/server/catalog/queries.ts'
import { matches } from './filters.ts'
import { runId, START_MS, summaryOf } from './summaries.ts'
import { catalogWorld, newestFirst } from './world.ts'

const maybe = (...values) => fc.option(fc.constantFrom(...values), { nil: undefined, freq: 2 })
const STATUSES = ['running', 'succeeded', 'failed']
const TEXTS = ['o\'"%', 'a\0b', 'a\0c', '\ud83d', '\ud83e']

const runs = fc.array(
  fc.record({
    status: fc.constantFrom(...STATUSES),
    definition: fc.constantFrom('a', 'a.b', 'b'),
    createdAt: fc.integer({ min: START_MS, max: START_MS + 5 }),
    root: maybe(0),
    user: maybe(...TEXTS),
    session: maybe(...TEXTS),
  }),
  { minLength: 1, maxLength: 40, size: 'max' },
)
const time = maybe(...[1, 4].map((ms) => new Date(START_MS + ms).toISOString()))
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, arbitrary)
const filters = fc.record(
  {
    status: maybe(...STATUSES, ['running', 'failed']),
    order: maybe('oldest'),
    root_only: rarely(maybe(true)),
    ended_after: rarely(time),
    ended_before: rarely(time),
    run_id_prefix: rarely(maybe(runId(16).slice(0, -1))),
    definition_id: maybe('a', 'none'),
    definitions: maybe([], ['a', 'b', 'b']),
    root_run_id: maybe(runId(0)),
    user_id: maybe(...TEXTS),
    session_id: maybe(...TEXTS),
    created_after: time,
    created_before: time,
  },
  { requiredKeys: [] },
)

test.each([
  { rows: 'new', released: false },
  { rows: 'old', released: true },
])('the pages of $rows rows are what filtering and sorting every run gives', ({ released }) =>
  fc.assert(
    fc.asyncProperty(
      runs,
      fc.array(filters, { minLength: 10 }),
      fc.integer({ min: 1, max: 9 }),
      async (all, queries, limit) => {
        const catalogs = catalogWorld({ released })
        const summaries = all.map((options, n) => summaryOf(n, options))
        for (const summary of summaries) await catalogs.fileAsReleased(summary)
        catalogs.upgrade()
        for (const filter of queries) {
          const namedRun = filter.root_run_id && limit > 3 ? keyOfRun(summaries[0].run) : undefined
          const expected = newestFirst(summaries).filter((run) => matches(run, filter))
          expect(await catalogs.list({ ...filter, namedRun }, limit)).toEqual(
            filter.order ? expected.reverse() : expected,
          )
        }
      },
    ),
    { numRuns: 60 },
  ),
)

test('the oldest live tree is the oldest of any definition, and a live retry may be of any age', async () => {
  const catalogs = catalogWorld()
  const oldest = (project) => oldestLiveTree(catalogs.world.platform, project)
  await catalogs.file(summaryOf(1, { status: 'failed' }))
  expect([await oldest('default'), await oldest(undefined)]).toEqual([Infinity, Infinity])
  for (const [n, definition] of ['b', 'a', 'b', 'c'].entries())
    await catalogs.file(summaryOf(n + 2, { definition, createdAt: START_MS + n }))
  expect([await oldest('default'), await oldest('other'), await oldest(undefined)]).toEqual([
    START_MS,
    Infinity,
    START_MS,
  ])
  await catalogs.file(summaryOf(9, { retryOf: runId(1) }))
  expect(await oldest('default')).toBe(0)
  await catalogs.file(summaryOf(9, { retryOf: runId(1), status: 'succeeded' }))
  expect(await oldest('default')).toBe(START_MS)
})

test('a list of a project that has no runs stores nothing', async () => {
  const catalogs = catalogWorld()
  expect(await catalogs.list({ project: 'mistyped' })).toEqual([])
  expect(catalogs.world.objects().map(({ disk }) => disk.bytes)).toEqual([0, 0])
})
