/** What a project's Catalog costs, by the counts that Cloudflare bills. */
import { runInDurableObject } from 'cloudflare:test'
import { env } from 'cloudflare:workers'
import { beforeAll, describe, expect, test } from 'vitest'
import { SqliteHost } from '../../src/cloudflare/host.ts'
import { createPlatform } from '../../src/cloudflare/platform.ts'
import { ProjectCatalog } from '../../src/server/catalog/project/project-catalog.ts'
import { keyOfRun, positionOf } from '../../src/server/catalog/queries.ts'
import { runId, summaryOf } from '../catalog/summaries.ts'

const LATER = Date.UTC(2100, 0)
const handover = { complete: true }

/** Runs `act` on the Catalog of this name, and adds up its statements' rows. */
function measure(name, act) {
  return runInDurableObject(env.Run.getByName(name), async (_, state) => {
    const catalog = new ProjectCatalog(await SqliteHost.open(state), createPlatform(env, state))
    const { sql } = state.storage
    const { exec } = sql
    const cursors = []
    sql.exec = (...statement) => cursors[cursors.push(exec.apply(sql, statement)) - 1]
    const answer = act(catalog)
    sql.exec = exec
    const total = (count) => cursors.reduce((sum, cursor) => sum + cursor[count], 0)
    return { answer, read: total('rowsRead'), written: total('rowsWritten') }
  })
}

test.each([
  { name: 'that ends at once', summaries: [{ status: 'succeeded' }], rows: 2 },
  { name: 'that is listed while it runs', summaries: [{ dueAt: LATER }, { status: 'succeeded' }], rows: 4 },
  { name: 'of a user', summaries: [{ dueAt: LATER }, { status: 'succeeded' }], also: { user: 'u' }, rows: 6 },
  { name: 'under another', summaries: [{ dueAt: LATER }, { status: 'succeeded' }], also: { root: 1 }, rows: 5 },
  { name: 'that is then erased', summaries: [{ status: 'succeeded' }, { erases: true }], rows: 5 },
])('a run $name writes $rows rows', async ({ name, summaries, also, rows }) => {
  const life = (n) => (catalog) => {
    for (const options of summaries) catalog.store({ summary: summaryOf(n, { ...options, ...also }), handover })
  }
  await measure(name, life(2))
  expect((await measure(name, life(3))).written).toBe(rows)
})

describe('among 100,000 runs of 10 definitions', () => {
  const RUNS = 100_000
  const statusOf = (n) => (n % 1_000 === 7 ? 'failed' : n % 11 === 0 ? 'running' : 'succeeded')
  const nth = (n) =>
    summaryOf(n, {
      status: statusOf(n),
      definition: n % 1_000 === 3 ? 'rare' : `flow_${n % 9}`,
      root: n % 1_000 === 501 ? 500 : n,
      user: `user_${n % 1_000}`,
      session: `session_${n}`,
      dueAt: statusOf(n) === 'running' ? LATER : null,
    })
  const list = (filter) =>
    measure('many', (catalog) => catalog.list({ query: { project: 'default', limit: 50, ...filter } }))

  beforeAll(async () => {
    for (let from = 0; from < RUNS; from += 5_000) {
      const copied = Array.from({ length: 5_000 }, (_, n) => nth(from + n))
      await measure('many', (catalog) => catalog.store({ copied, handover }))
    }
  }, 300_000)

  test.each([
    { name: 'nothing', most: 120, filter: {} },
    { name: 'nothing, far down', most: 120, filter: { below: positionOf(keyOfRun(nth(900).run)) } },
    { name: 'a rare status', filter: { status: 'failed' } },
    { name: 'live runs', filter: { status: 'running' } },
    { name: 'a rare definition', filter: { definition_id: 'rare' } },
    { name: "a key's definitions", filter: { definitions: ['rare', 'none'] } },
    { name: 'a definition and a status', filter: { definition_id: 'flow_1', status: 'running' } },
    { name: 'a root', filter: { root_run_id: runId(500), namedRun: keyOfRun(nth(500).run) } },
    { name: 'a user', filter: { user_id: 'user_5' } },
    {
      name: 'a time',
      most: 120,
      filter: { created_after: nth(100).run.created_at, created_before: nth(200).run.created_at },
    },
  ])('a page of 50 filtered by $name reads few more rows', async ({ filter, most = 75 }) => {
    const { answer, read } = await list(filter)
    expect(answer.rows).toHaveLength(50)
    expect(read).toBeLessThanOrEqual(most)
  })

  test('a filter with no index stops after 100,000 rows, and goes on from there', async () => {
    await measure('many', (catalog) =>
      catalog.store({ copied: Array.from({ length: 20_000 }, (_, n) => nth(RUNS + n)) }),
    )
    const first = (await list({ session_id: 'session_5' })).answer
    const second = (await list({ session_id: 'session_5', below: first.reached })).answer
    expect(first).toMatchObject({ rows: [], reached: expect.stringMatching(/^\d{15}\/run_[0-9a-f]{32}$/) })
    expect([second.rows.length, second.reached]).toEqual([1, undefined])
  })

  test('the oldest live tree takes a row for each definition', async () => {
    const { answer, read } = await measure('many', (catalog) => catalog.firstLive({}))
    expect(answer.began).toBe(keyOfRun(nth(0).run).createdAt)
    expect(read).toBeLessThan(15)
  })

  test('the sweep reads only the runs that it is given', async () => {
    const due = (request) => measure('many', (catalog) => catalog.dueRuns({ limit: 200, ...request }))
    const first = await due({ endedBy: LATER })
    const later = await due({ endedBy: LATER, expiredAfter: { at: Date.parse(nth(90_000).run.created_at), runId: '' } })
    expect([first.answer.expired[0].runId, later.answer.expired.length]).toEqual([runId(1), 200])
    expect(Math.max(first.read, later.read)).toBeLessThan(210)
    expect((await due({ endedBy: 1 })).read).toBeLessThan(15)
  })
})
