import { expect, test } from 'vitest'
import { DAY_MS } from '../../src/common/limits.ts'
import { readCounts } from '../../src/server/catalog/counts/client.ts'
import { addDurations, durationsOf, percentile } from '../../src/server/catalog/counts/durations.ts'
import { errorKindOf } from '../../src/server/catalog/counts/errors.ts'
import { SeededRandom } from '../../src/testing/memory/index.ts'
import { HOUR, MINUTE, range } from '../engine/nodes.ts'
import { runId, START_MS, summaryOf } from './summaries.ts'
import { catalogWorld, retrying } from './world.ts'

const STATUSES = ['succeeded', 'failed', 'timed_out', 'cancelled']
const ALWAYS = { since: START_MS - 30 * DAY_MS, until: START_MS + 400 * DAY_MS, intervalMs: DAY_MS }

const report = ({ world }, period = ALWAYS) => retrying(() => readCounts(world.platform, 'default', { period }))
const first = async (catalogs, period = ALWAYS) => (await report(catalogs, period)).definitions[0]

/** By `<definition> <status>`, with no zeros. */
async function counted(catalogs) {
  const entries = (await report(catalogs)).definitions.flatMap(({ id, totals, period }) => {
    expect({ ...period.ended, errors: {} }).toEqual(totals.ended)
    const counts = { ...totals, ...totals.ended }
    return ['running', 'setAside', ...STATUSES].map((name) => [`${id} ${name}`, counts[name]])
  })
  return Object.fromEntries(entries.filter(([, count]) => count !== 0))
}

test.each([1, 2, 3])('counts are exact and never fall, however summaries come (seed %i)', async (seed) => {
  const catalogs = catalogWorld({ variables: { STEPWARD_SHARDS: '2' } })
  const { world } = catalogs
  const random = new SeededRandom(seed)
  const below = (limit) => Math.floor(random.fraction() * limit)
  const expected = {}
  const messages = range(500).flatMap((n) => {
    const createdAt = START_MS + n * MINUTE
    const own = { definition: `flow_${n % 3 ? 'a' : 'b'}`, createdAt, endedAt: createdAt + below(HOUR) }
    const status = [...STATUSES, 'running', 'setAside'][below(6)]
    const hasEnded = STATUSES.includes(status)
    const life = [
      summaryOf(n, own),
      summaryOf(n, { ...own, fields: { waiting_on: { reason: 'set_aside' } } }),
      ...(status === 'setAside' ? [] : [summaryOf(n, { ...own, status })]),
      ...(hasEnded && below(3) === 0 ? [summaryOf(n, { ...own, status, erases: true })] : []),
    ].map((summary, revision) => ({ ...summary, revision }))
    for (const name of status === 'setAside' ? [status, 'running'] : [status])
      expected[`${own.definition} ${name}`] = (expected[`${own.definition} ${name}`] ?? 0) + 1
    // Only the last is sure to arrive.
    const copies = [life.at(-1), ...range(below(4)).map(() => life[below(life.length)])]
    return copies.map((summary) => ({ at: createdAt + below(below(5) ? MINUTE : 9 * HOUR), summary, shard: n % 2 }))
  })
  let before = {}
  for (const [index, { at, summary, shard }] of messages.sort((a, b) => a.at - b.at).entries()) {
    await world.clock.advance(at - world.clock.now())
    if (index === 600) catalogs.full.add('0/0/default')
    if (below(40) === 0) catalogs.resetAt(1, below(2) ? 'reset_before' : 'reset_after')
    await retrying(() => catalogs.file(summary, shard))
    if (below(30) > 0) continue
    const now = await counted(catalogs)
    for (const [name, count] of Object.entries(before))
      if (!/running|setAside/.test(name)) expect(now[name], name).toBeGreaterThanOrEqual(count)
    before = now
  }
  expect(world.objects('Catalog').map(({ name }) => name)).toContain('0/1/default')
  expect(await counted(catalogs)).toEqual(expected)
})

test('rows from before there were counts are counted in batches, from the alarm', async () => {
  const catalogs = catalogWorld()
  const statusOf = (n) => (n % 10 === 0 ? 'running' : 'failed')
  await catalogs.storeInFormat1(range(12_000).map((n) => summaryOf(n, { status: statusOf(n) })))
  expect((await report(catalogs)).isPartial).toBe(true)
  for (const n of [0, 11_990]) await catalogs.file(summaryOf(n, { status: 'succeeded' }))
  await catalogs.world.clock.advance(MINUTE)
  const { rowsRead } = catalogs.world.counts
  expect(await counted(catalogs)).toEqual({ 'flow failed': 10_800, 'flow running': 1_198, 'flow succeeded': 2 })
  expect(catalogs.world.counts.rowsRead - rowsRead).toBeLessThan(20)
})

test('live runs are not read again and again', async () => {
  const catalogs = catalogWorld()
  for (const from of [1, 101]) {
    for (const n of range(100)) await catalogs.file(summaryOf(from + n))
    await report(catalogs)
  }
  const { rowsRead } = catalogs.world.counts
  expect(await counted(catalogs)).toEqual({ 'flow running': 200 })
  expect(catalogs.world.counts.rowsRead - rowsRead).toBeLessThan(20)
})

test('the rows of 0.1.0 are counted as they are copied, and the answer says that it is partial until then', async () => {
  const catalogs = catalogWorld({ released: true })
  for (const n of range(3)) await catalogs.fileAsReleased(summaryOf(n, { status: n ? 'failed' : 'running' }))
  catalogs.upgrade()
  await catalogs.file(summaryOf(1, { status: 'failed', erases: true }))
  expect((await report(catalogs)).isPartial).toBe(true)
  await catalogs.sweep()
  expect((await report(catalogs)).isPartial).toBe(false)
  expect(await counted(catalogs)).toEqual({ 'flow failed': 2, 'flow running': 1 })
})

test('old buckets grow wider and then go, and the totals stay', async () => {
  const catalogs = catalogWorld()
  const { clock } = catalogs.world
  for (const n of range(800)) {
    await clock.advance(6 * HOUR)
    await catalogs.file(summaryOf(n, { status: 'succeeded', createdAt: clock.now() }))
  }
  const lastDays = (days) => ({ since: clock.now() - days * DAY_MS, until: clock.now(), intervalMs: DAY_MS })
  const { totals, period } = await first(catalogs, lastDays(92))
  expect([totals.ended.succeeded, period.ended.succeeded]).toEqual([800, 4 * 92])
  const stored = String(catalogs.world.objects('Catalog').map(({ disk }) => disk.allRows()))
  expect(stored.match(/\d{13} \{/g).length).toBeLessThan(150)
})

test("an error's text is read from a run, so it goes with the last run that has it", async () => {
  const catalogs = catalogWorld()
  const failure = (n, erases = false) =>
    summaryOf(n, { status: 'failed', erases, fields: { error: `no card for "customer${n}" of Initech` } })
  const shown = async () => Object.values((await first(catalogs)).period.examples)
  for (const n of range(20)) await catalogs.file(failure(n))
  expect(await shown()).toEqual([{ message: failure(19).run.error, run_id: runId(19) }])
  await catalogs.file(failure(19, true))
  expect(await shown()).toEqual([{ message: failure(18).run.error, run_id: runId(18) }])
  await catalogs.setRetention('default', 1)
  await catalogs.sweep()
  expect([await shown(), catalogs.holders('Initech')]).toEqual([[], []])
  expect(await counted(catalogs)).toEqual({ 'flow failed': 20 })
})

test('a common error is found among any number of rare ones', async () => {
  const catalogs = catalogWorld()
  const word = (n) => n.toString().replaceAll(/\d/g, (digit) => 'abcdefghij'[digit])
  for (const n of range(400))
    await catalogs.file(summaryOf(n, { status: 'failed', fields: { error: n % 10 ? word(n) : 'declined' } }))
  const { ended, examples } = (await first(catalogs)).period
  const [kind] = Object.entries(examples).find(([, { message }]) => message === 'declined')
  expect([ended.errors[kind].count, Object.keys(ended.errors).length]).toEqual([40, 20])
})

test.each([
  { a: 'order 17 not found', b: 'order A-1042 not found', same: true },
  { a: "can't find 'ann'", b: "can't find 'bob'", same: true },
  { a: 'order 17 not found', b: 'order 17 was declined', same: false },
  { a: 'declined', b: 'declined', steps: ['items[1]/pay', 'items[20]/pay'], same: true },
  { a: 'declined', b: 'declined', steps: ['pay_1', 'pay_2'], same: false },
])('$a and $b at $steps are of one kind: $same', ({ a, b, steps = [], same }) => {
  const [first, second] = [a, b].map((error, n) => errorKindOf({ status: 'failed', error, failed_step: steps[n] }))
  expect(first === second).toBe(same)
})

test('a percentile is never too low, nor more than a tenth too high', () => {
  for (const ms of [0, 1, 9, 10, 21, 51, 99, 100, 101, 201, 999, 1_000, 1_001, 5_001, 86_400_000, 315_360_000_000]) {
    expect(percentile(durationsOf(ms), 50)).toBeGreaterThanOrEqual(ms)
    expect(percentile(durationsOf(ms), 50)).toBeLessThanOrEqual(ms * 1.1)
  }
  const durations = []
  for (const ms of [5_000_000_000, ...Array(49).fill(200), ...Array(50).fill(10)])
    addDurations(durations, durationsOf(ms))
  expect([50, 51, 99, 100].map((percent) => percentile(durations, percent))).toEqual([10, 200, 200, 5_000_000_000])
})
