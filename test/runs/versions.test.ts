import { describe, expect, test } from 'vitest'
import { DAY, foreach, keysOf, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { newEngine } from './engine.ts'

const dollars = task('charge', { input: '${input.dollars}' })
const cents = task('charge', { input: '${input.cents}' })
const having = (...versions) => ({ versions: { pay: versions } })

async function withVersions(...bodies) {
  const engine = newEngine()
  for (const body of bodies) await engine.define('pay', body)
  return engine
}

describe('which code serves a step', () => {
  test('never code that is older than the run, and no lease is spent finding that out', async () => {
    const engine = await withVersions([dollars], [dollars, task('b')])
    const id = await engine.start('pay')
    await engine.advance(SECOND)
    expect(await engine.claim(having(1))).toEqual([])
    expect(await engine.claim({ ...having(1), run_id: id })).toEqual([])
    expect((await engine.run(id)).waiting_on).toMatchObject({
      version: 2,
      message: expect.stringContaining('version 2 of pay'),
    })
    expect((await engine.lease(having(1, 2))).code_version).toBeUndefined()
    expect((await engine.journal(id)).filter(({ kind }) => kind === 'step_leased')).toHaveLength(1)
  })

  const over = (path) => foreach('f', task('charge'), { over: path })
  test.each([
    { name: 'the same template', v1: dollars, v2: [dollars, task('b')], served: true },
    { name: 'another template', v1: dollars, v2: [cents], served: false },
    {
      name: 'another template that accepts older input',
      v1: dollars,
      v2: [{ ...cents, accepts_older_input: true }],
      served: true,
    },
    {
      name: 'a new default in its schema',
      v1: task('charge'),
      v2: { steps: [task('charge')], input_schema: { properties: { dry_run: { default: true } } } },
      served: false,
    },
    {
      name: 'a new optional field',
      v1: task('charge'),
      v2: { steps: [task('charge')], input_schema: { properties: { note: { type: 'string' } } } },
      served: true,
    },
    {
      name: 'a body that is now at_most_once',
      v1: task('charge'),
      v2: [task('charge', { effect: 'at_most_once' })],
      served: false,
    },
    { name: 'no such step', v1: dollars, v2: [task('other')], served: false },
    { name: 'a wait of that id', v1: dollars, v2: [wait('charge')], served: false },
    {
      name: 'the default input spelled out',
      v1: task('charge'),
      v2: [task('charge', { input: '${input}' })],
      served: true,
    },
    { name: 'items of another array', v1: over('input.dollars'), v2: [over('input.cents')], served: false },
  ])('newer code with $name: $served', async ({ v1, v2, served }) => {
    const engine = await withVersions([v1], v2)
    await engine.start('pay', { dollars: [5] }, { version: 1 })
    expect(await engine.claim(having(2))).toMatchObject(served ? [{ definition_version: 1, code_version: 2 }] : [])
  })

  test('a report takes no follow-on lease that its code cannot serve, and a silent claim gets any', async () => {
    const engine = await withVersions([task('a'), dollars], [task('a'), cents])
    const id = await engine.start('pay', {}, { version: 1 })
    const { lease_id } = await engine.lease(having(2))
    expect((await engine.report([{ lease_id, type: 'complete' }], { ...having(2), take: { [id]: 1 } })).leases).toEqual(
      [],
    )
    expect(keysOf(await engine.claim())).toEqual(['charge'])
  })
})

describe('publishing', () => {
  test('names the live runs that the new code cannot serve, and the fix', async () => {
    const engine = await withVersions([sleep('s', DAY), dollars])
    const id = await engine.start('pay')
    const { stranded } = await engine.define('pay', [sleep('s', DAY), cents])
    expect(stranded).toMatchObject([{ version: 1, step_ids: ['charge'], run_ids: [id], has_more: false }])
    expect(stranded[0].message).toContain('accepts_older_input')
    expect((await engine.define('pay', [{ ...cents, accepts_older_input: true }])).stranded).toBeUndefined()
    const definitions = [dollars, cents].map((step) => ({ id: 'pay', body: { steps: [sleep('s', DAY), step] } }))
    const { registered } = await engine.post('/workers/register', { worker_id: 'w', definitions })
    expect(registered.map((definition) => definition.stranded)).toMatchObject([
      undefined,
      [{ version: 3, run_ids: [] }],
    ])
  })

  test('names newer runs when old code comes back, and no run that is past the step', async () => {
    const engine = await withVersions([dollars, sleep('s', DAY)])
    await engine.start('pay')
    await engine.serve()
    await engine.advance(10 * 60 * SECOND)
    expect((await engine.define('pay', [cents])).stranded).toBeUndefined()
    const id = await engine.start('pay')
    expect((await engine.define('pay', [dollars, sleep('s', DAY)])).stranded).toMatchObject([
      { version: 2, run_ids: [id] },
    ])
  })
})

test('a start that is repeated after a deploy changed the defaults gives the first run', async () => {
  const schema = (limit) => ({ type: 'object', properties: { limit: { default: limit } } })
  const engine = await withVersions({ steps: [dollars], input_schema: schema(1) })
  const id = await engine.start('pay', {}, { idempotency_key: 'k' })
  await engine.define('pay', { steps: [dollars], input_schema: schema(2) })
  expect(await engine.start('pay', {}, { idempotency_key: 'k' })).toBe(id)
  expect((await refusal(engine.start('pay', { limit: 2 }, { idempotency_key: 'k' }))).http).toBe(409)
  expect((await engine.run(id)).input).toEqual({ limit: 1 })
})

test.each([
  { fields: {}, prior: { a: { status: 'succeeded', output: 'secret' } } },
  { fields: { pool: 'vendor' }, prior: { a: { status: 'succeeded' } } },
  { fields: { pool: 'vendor', prior: true }, prior: { a: { status: 'succeeded', output: 'secret' } } },
])('the lease of a step with $fields has $prior', async ({ fields, prior }) => {
  const engine = newEngine()
  await engine.launch([task('a'), task('b', fields)])
  await engine.complete(await engine.lease(), 'secret')
  expect((await engine.lease({ pools: ['default', 'vendor'] })).prior).toEqual(prior)
})
