import { describe, expect, test } from 'vitest'
import { DAY, range, SECOND, sleep, task } from '../engine/nodes.ts'
import { failing } from './driver.ts'
import { inTurn, newEngine } from './engine.ts'

const idsOf = (runs) => runs.map(({ run_id }) => run_id)

describe.each(['1', '3'])('lists over %s shards', (STEPWARD_SHARDS) => {
  test('filter, page and come newest first, a second behind at most', async () => {
    const engine = newEngine({ STEPWARD_SHARDS })
    await engine.define('good', [task('a')])
    await engine.define('bad', [task('b')])
    await engine.define('slow', [sleep('s', DAY)])
    await engine.launch([task('a')], null, { project: 'other' })
    const ids = await inTurn(range(9), async (n) => {
      await engine.advanceTo(`2027-01-01T00:0${n + 1}:00Z`)
      return engine.start(['good', 'bad', 'slow'][n % 3], null, {
        correlation: { user_id: `u${n % 2}`, session_id: `"${n}%` },
      })
    })
    await engine.serve(failing('b'))
    await engine.advance(SECOND)
    const expected = {
      '': [8, 7, 6, 5, 4, 3, 2, 1, 0],
      'status=failed': [7, 4, 1],
      'status=running': [8, 5, 2],
      'definition_id=good&user_id=u0': [6, 0],
      'session_id=%224%25': [4],
      'user_id=u': [],
      [`root_run_id=${ids[3]}`]: [3],
      'created_after=2027-01-01T00:02:30Z&created_before=2027-01-01T01:05:30%2B01:00': [4, 3, 2],
    }
    for (const [query, found] of Object.entries(expected)) {
      expect(idsOf(await engine.list(`limit=2&${query}`)), query).toEqual(found.map((n) => ids[n]))
    }
  })

  test('show how far a running run has come', async () => {
    const engine = newEngine({ STEPWARD_SHARDS })
    const id = await engine.launch([task('a'), task('b'), task('c')])
    await engine.complete(await engine.lease(), null, { usage: { cost_usd: 2 } })
    expect(await engine.tree(id)).toMatchObject([{ cursor: { index: 1 }, cost_usd: 2 }])
  })
})

test('a run that ends while its starter waits is in the list within a second or so', async () => {
  const engine = newEngine()
  await engine.define('flow', [sleep('s', 10)])
  await engine.post('/runs?wait_ms=20000', { definition_id: 'flow' })
  await engine.advance(1_500)
  expect(await engine.list()).toMatchObject([{ status: 'succeeded' }])
})

test('run_id is a filter like the other correlation fields', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a')])
  await engine.launch([task('a')])
  expect(await engine.list(`run_id=${id}`)).toMatchObject([{ run_id: id }])
})

test("a user's runs are found, and paged, without reading anyone else's", async () => {
  const engine = newEngine()
  await engine.define('flow', [])
  const start = (user_id) => engine.start('flow', null, { correlation: { user_id } })
  const mine = await inTurn(range(5), () => start('me'))
  await inTurn(range(300), (index) => start(`other-${index}`))
  expect((await engine.list('user_id=me&limit=2')).map(({ run_id }) => run_id).sort()).toEqual(mine.sort())
  expect((await engine.costOf(() => engine.list('user_id=me'))).rowsRead).toBeLessThan(20)
})
