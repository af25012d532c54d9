import { describe, expect, test } from 'vitest'
import { StepFailure, workflow } from '../../src/sdk/index.ts'
import { handleRequest } from '../../src/server/router.ts'
import { agent, never, PLACES, polled } from '../code-steps/places.ts'
import { child, DAY, MINUTE, range, SECOND, task } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { newEngine } from './engine.ts'

const idsOf = (runs) => runs.map(({ run_id }) => run_id)
const manyTags = (count) => Object.fromEntries(range(count).map((n) => [`t${n}`, 'x']))

test('a run is found by each of its tags and by several, whatever their text', async () => {
  const engine = newEngine()
  await engine.define('flow', [task('a')])
  const odd = { order: 'a"b,\t&c=\n😀', constructor: 'A-1', status: 'failed' }
  const first = await engine.start('flow', null, { tags: { order: 'A-1', shop: 'eu' } })
  const second = await engine.start('flow', null, { tags: { order: 'A-10', shop: 'eu' } })
  const third = await engine.start('flow', null, { tags: odd })
  await engine.start('flow', null, { tags: {}, correlation: { release: 'A-1' } })
  const found = async (query) => idsOf(await engine.list(query)).sort()
  expect(await found('tag.order=A-1')).toEqual([first])
  expect(await found('tag.shop=eu')).toEqual([first, second].sort())
  expect(await found('tag.shop=eu&tag.order=A-10')).toEqual([second])
  expect(await found(`tag.order=${encodeURIComponent(odd.order)}&tag.constructor=A-1`)).toEqual([third])
  expect(await found('tag.release=A-1')).toEqual([])
  expect(await found('status=failed')).toEqual([])
  expect((await engine.run(third)).tags).toEqual(odd)
})

test('tags beyond the limits are refused by name, in a start and in a filter', async () => {
  const engine = newEngine()
  await engine.define('flow', [task('a')])
  await engine.start('flow', null, { tags: { ...manyTags(15), ['n'.repeat(64)]: '😀'.repeat(256) } })
  for (const [tags, message] of [
    [manyTags(17), 'tags must have at most 16 fields, but has 17'],
    [{ order: 'x'.repeat(257) }, 'tags.order must have at most 256 characters, but has 257'],
    [{ order: '' }, 'tags.order must have at least 1 character'],
    [{ order: 7 }, 'tags.order must be a string'],
    [{ 'my order': 'x' }, 'is not an allowed name: it must be up to 64 letters'],
    [{ ['n'.repeat(65)]: 'x' }, 'is not an allowed name'],
  ])
    expect((await refusal(engine.start('flow', null, { tags }))).message).toContain(message)
  for (const [query, message] of [
    ['tag.order=', 'tags.order must have at least 1 character'],
    ['tag.order=1&tag.order=2', 'is given twice'],
    ['tag.=1', 'is not an allowed name'],
    ['tags=order', 'is spelt tag.NAME=VALUE'],
  ])
    expect((await refusal(engine.list(query))).message).toContain(message)
})

test('a child begins with the tags that its parent has then, and each retry with those that its run ended with', async () => {
  const engine = newEngine()
  await engine.define('inner', [task('b'), task('c')])
  const id = await engine.launch([task('a'), child('sub', 'inner')], null, { tags: { order: 'A-1', draft: 'yes' } })
  await engine.complete(await engine.lease(), null, { tags: { paid: 'yes', draft: null } })
  await engine.complete(await engine.lease(), null, { tags: { parcel: 'P-1' } })
  await engine.fail(await engine.lease(), 'fatal', { tags: { cause: 'stock' } })
  const own = { order: 'A-1', paid: 'yes' }
  const tree = [own, { ...own, parcel: 'P-1', cause: 'stock' }]
  expect((await engine.tree(id)).map(({ tags }) => tags)).toEqual(tree)
  const retry = await engine.retry(id)
  expect((await engine.tree(retry)).map(({ tags }) => tags)).toEqual(tree)
  expect(await engine.list('tag.parcel=P-1')).toHaveLength(2)
  expect(await engine.list('tag.draft=yes')).toEqual([])
})

test('a debounced run has the tags of its latest start, and a repeated start changes none', async () => {
  const engine = newEngine()
  await engine.define('sync', { steps: [task('a')], limits: { debounce: { key: 'k', period_ms: MINUTE } } })
  const id = await engine.start('sync', null, { tags: { edit: '1', first: 'yes' }, idempotency_key: 'one' })
  await engine.start('sync', null, { tags: { edit: '2' } })
  await engine.start('sync', null, { tags: { edit: '3' }, idempotency_key: 'one' })
  expect(await engine.list('tag.edit=2')).toEqual([expect.objectContaining({ run_id: id, tags: { edit: '2' } })])
  expect(await engine.list('tag.edit=1')).toEqual([])
})

test('a schedule gives its tags to its runs, and a hook renders its own', async () => {
  const engine = newEngine()
  await engine.define('flow', [])
  const schedule = { definition_id: 'flow', cron: '* * * * *', tags: { job: 'nightly' } }
  expect(await engine.put('/schedules/nightly', schedule)).toMatchObject({ tags: schedule.tags })
  await engine.advance(MINUTE + 5 * SECOND)
  expect(await engine.list('tag.job=nightly')).toHaveLength(1)

  const hookWith = (tags) => ({
    verify: { scheme: 'token', secret: 'a-secret-of-some-length' },
    start: { definition_id: 'flow', tags },
  })
  expect((await refusal(engine.put('/hooks/shop', hookWith({ order: '${bdy.id}' })))).field).toBe('start.tags.order')
  const { path } = await engine.put(
    '/hooks/shop',
    hookWith({ order: 'A-${body.id}', n: '${body.id}', no: '${body.no}' }),
  )
  const request = new Request(`http://engine.test${path}?token=a-secret-of-some-length`, {
    method: 'POST',
    body: '{"id":7}',
  })
  const delivery = await handleRequest(request, engine.world.request())
  expect((await engine.run((await delivery.json()).run_id)).tags).toEqual({ order: 'A-7', n: '7' })
})

test('tokens and keys that cannot read are shown no tags, and erasure takes them', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a')], null, { tags: { email: 'ann-at-home' } })
  await engine.complete(await engine.lease(), null, { tags: { note: `ann-at-home${'.'.repeat(200)}` } })
  const { token } = await engine.control(id, 'tokens', { allow: ['progress', 'result'] })
  const { key } = await engine.post('/keys', { project: 'default', scopes: ['execute'] })
  for (const [bearer, path] of [
    [token, ''],
    [token, '/result'],
    [token, '/events'],
    [key, '/result'],
  ]) {
    const response = await engine.fetch('GET', `/runs/${id}${path}`, undefined, { authorization: `Bearer ${bearer}` })
    expect([response.status, await response.text()]).toEqual([200, expect.not.stringContaining('ann-at-home')])
  }
  expect(engine.holders('ann-at-home').sort()).toEqual(['Catalog', 'Run'])
  await engine.delete(`/runs/${id}`)
  expect(engine.holders('ann-at-home')).toEqual([])
  expect(await engine.list('tag.email=ann-at-home')).toEqual([])
})

test('tags that change nothing cost no summary, and those of a lost lease are not taken', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a'), task('b'), task('c')], null, { tags: { order: 'A-1' } })
  const costWith = async (fields) => {
    const lease = await engine.lease()
    return (await engine.costOf(() => engine.send(lease, 'heartbeat', fields).then(() => engine.complete(lease))))
      .requests
  }
  expect(await costWith({ tags: { order: 'A-1' } })).toBe(await costWith({}))
  const lost = await engine.lease()
  await engine.advance(MINUTE)
  await engine.serve(failing())
  await refusal(engine.complete(lost, null, { tags: { order: 'late' } }))
  expect((await engine.run(id)).tags).toEqual({ order: 'A-1' })
})

describe.each(PLACES)('ctx.setTags in $place', ({ open }) => {
  test('is listed while the body runs, and kept if it fails', async () => {
    const engine = await open([
      agent(async (ctx, { fails }) => {
        ctx.setTags({ order: 'A-1', gone: 'soon' })
        ctx.setTags({ gone: undefined })
        if (fails) throw new StepFailure('no stock')
        await never()
      }),
    ])
    const runs = [await engine.runFor(SECOND, { fails: true }), await engine.runFor(SECOND, { fails: false })]
    expect(runs.map(({ status, tags }) => [status, tags])).toEqual([
      ['failed', { order: 'A-1' }],
      ['running', { order: 'A-1' }],
    ])
    expect(await engine.list('tag.order=A-1')).toHaveLength(2)
  })

  test('takes effect in the order of the calls, in steps from code and before a long sleep', async () => {
    const engine = await open([
      agent(async (ctx) => {
        ctx.setTags({ stage: 'begun' })
        await ctx.step('pay', (step) => step.setTags({ stage: 'paid' }))
        ctx.setTags({ sleeps: 'yes' })
        await ctx.sleep('nap', { ms: DAY })
      }),
    ])
    expect((await engine.runFor(MINUTE)).tags).toEqual({ stage: 'paid', sleeps: 'yes' })
  })
})

test.each([
  { tags: { order: 7 }, error: 'The tag order must be a string, but its type is number.' },
  { tags: { 'my order': 'x' }, error: "A tag's name is up to 64 letters" },
  { tags: { order: 'x'.repeat(257) }, error: 'must have 1 to 256 characters, but has 257' },
  { tags: manyTags(17), error: 'setTags was given 17 tags; a run can have 16.' },
  { tags: manyTags(16), error: 'The run would have 17 tags; the limit is 16.' },
])('ctx.setTags fails its step with: $error', async ({ tags, error }) => {
  const engine = await polled([workflow({ id: 'flow' }).step('tag', (ctx) => ctx.setTags(tags))])
  const id = await engine.start('flow', null, { tags: { first: 'x' } })
  await engine.advance(SECOND)
  expect(await engine.run(id)).toMatchObject({ status: 'failed', error: expect.stringContaining(error) })
  expect((await engine.run(id)).tags).toEqual({ first: 'x' })
})
