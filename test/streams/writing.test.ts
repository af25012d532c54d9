import { expect, test } from 'vitest'
import { DAY, LEASE_MS, MIB, parallel, range, SECOND, task, textOfBytes, tries } from '../engine/nodes.ts'
import { refusal } from '../runs/driver.ts'
import { newEngine } from '../runs/engine.ts'
import { brief, stored, write } from './support.ts'

async function leased(steps = [task('a')]) {
  const engine = newEngine()
  const id = await engine.launch(steps)
  return { engine, id, lease: await engine.lease() }
}

test('chunks of any JSON come with a heartbeat or a result, and are there after a restart', async () => {
  const { engine, id, lease } = await leased([task('a'), task('b')])
  await write(engine, lease, 0, 'text', null, { deep: [1] })
  await engine.complete(lease, 1, { chunks: [false], chunk_offset: 3 })
  await engine.fail(await engine.lease(), 'fatal', { chunks: ['\n\nid: 9'], chunk_offset: 0 })
  engine.restart()
  const events = await stored(engine, id)
  expect(brief(events)).toEqual(['text', null, { deep: [1] }, false, '\n\nid: 9'])
  expect(events.at(-1)).toEqual({ id: 5, type: 'chunk', run_id: id, step_key: 'b', attempt: 0, chunk: '\n\nid: 9' })
  expect((await engine.detail(id)).last_stream_id).toBe(5)
})

test('a repeated or overlapping report stores nothing twice', async () => {
  const { engine, id, lease } = await leased()
  await write(engine, lease, 0, 'a', 'b')
  await write(engine, lease, 0, 'a', 'b')
  await write(engine, lease, 1, 'b', 'c')
  await write(engine, lease, 0, 'a')
  const result = { chunks: ['c', 'd'], chunk_offset: 2 }
  await engine.complete(lease, 1, result)
  expect(await refusal(engine.complete(lease, 1, result))).toMatchObject({ reason: 'already_applied' })
  expect(brief(await stored(engine, id))).toEqual(['a', 'b', 'c', 'd'])
})

test('a retry voids what the step wrote, and nothing of the step beside it', async () => {
  const engine = newEngine()
  const id = await engine.launch([parallel('p', [task('a', tries(3, { initial_ms: 0 })), task('b')])])
  const [a, b] = await engine.claim()
  await write(engine, a, 0, 'first try')
  await write(engine, b, 0, 'beside')
  await engine.fail(a, 'retryable')
  await engine.fail(await engine.lease(), 'retryable')
  await write(engine, await engine.lease(), 0, 'third try')
  const events = await stored(engine, id)
  expect(brief(events)).toEqual(['first try', 'beside', 'reset p/a', 'third try'])
  expect(events.map(({ attempt }) => attempt)).toEqual([0, 0, 1, 2])
})

test('a lease that has lapsed writes on until there is a newer one, and is then fenced', async () => {
  const { engine, id, lease } = await leased()
  await write(engine, lease, 0, 'one')
  await engine.advance(LEASE_MS + SECOND)
  await write(engine, lease, 1, 'two')
  await engine.advance(LEASE_MS + SECOND)
  const newer = await engine.lease()
  expect(await refusal(write(engine, lease, 2, 'late'))).toMatchObject({ reason: 'fenced' })
  await write(engine, newer, 0, 'again')
  expect(brief(await stored(engine, id))).toEqual(['one', 'two', 'reset a', 'again'])
})

test.each([
  { name: 'no offset', body: { chunks: [1] }, http: 400, field: 'chunk_offset' },
  { name: 'a gap', body: { chunks: [1], chunk_offset: 1 }, http: 400, field: 'chunk_offset' },
  { name: 'no list', body: { chunks: 'text', chunk_offset: 0 }, http: 400, field: 'chunks' },
  { name: 'too many', body: { chunks: range(10_001), chunk_offset: 0 }, http: 400, field: 'chunks' },
  {
    name: 'one too large',
    body: { chunks: [1, textOfBytes(MIB + 1)], chunk_offset: 0 },
    http: 413,
    field: 'chunks[1]',
  },
  { name: 'too much', body: { chunks: Array(4).fill(textOfBytes(MIB)), chunk_offset: 0 }, http: 413, field: 'chunks' },
])('chunks with $name are refused whole, and the lease lives on', async ({ body, http, field }) => {
  const { engine, id, lease } = await leased()
  expect(await refusal(engine.send(lease, 'heartbeat', body))).toMatchObject({ http, field })
  await write(engine, lease, 0, textOfBytes(MIB))
  expect(brief(await stored(engine, id))).toEqual([textOfBytes(MIB)])
})

test('a result whose chunks cannot be kept fails its step and says why', async () => {
  const { engine, id, lease } = await leased()
  await refusal(engine.complete(lease, 1, { chunks: [1], chunk_offset: 5 }))
  expect(await engine.run(id)).toMatchObject({ status: 'failed', error: expect.stringContaining('chunk_offset is 5') })
})

test('a batch of chunks is one row, and those with a result are none', async () => {
  const { engine, lease } = await leased([task('a'), task('b'), task('c'), task('d')])
  const rowsOf = async (act) => (await engine.costOf(act)).rowsWritten
  expect(await rowsOf(() => write(engine, lease, 0, ...range(900).map(String)))).toBe(1)
  await engine.complete(lease)
  const b = await engine.lease()
  const plain = await rowsOf(() => engine.complete(b))
  const c = await engine.lease()
  expect(await rowsOf(() => engine.complete(c, 1, { chunks: range(100), chunk_offset: 0 }))).toBe(plain)
})

test('workers that each send ten times a second, out of step, share ten rows a second', async () => {
  const engine = newEngine()
  const id = await engine.launch([
    parallel(
      'p',
      range(20).map((n) => task(`t${n}`)),
    ),
  ])
  const leases = await engine.claim()
  for (const lease of leases) await write(engine, lease, 0, 0)
  const stream = async (lease, index) => {
    await engine.world.clock.sleep(5 * index)
    for (const n of range(20)) {
      const sentAt = engine.now()
      await write(engine.open, lease, n + 1, n + 1)
      await engine.world.clock.sleep(sentAt + 100 - engine.now())
    }
  }
  const { rowsWritten } = await engine.costOf(() => Promise.all([...leases.map(stream), engine.advance(2_200)]))
  expect(rowsWritten).toBeLessThanOrEqual(22)
  const events = await stored(engine, id)
  for (const { step_key } of leases)
    expect(brief(events.filter((event) => event.step_key === step_key))).toEqual(range(21))
})

test('erasure and retention take the stream', async () => {
  const engine = newEngine()
  const ids = [await engine.launch([task('a')]), await engine.launch([task('a')])]
  await engine.serve(() => ({ chunks: ['a-private-word'], chunk_offset: 0 }))
  expect(engine.holders('a-private-word')).toEqual(['Run', 'Run'])
  await engine.delete(`/runs/${ids[0]}`)
  await engine.put('/projects/default', { retention_ms: DAY })
  await engine.advance(2 * DAY)
  await engine.post('/sweep', {})
  expect(engine.holders('a-private-word')).toEqual([])
  for (const id of ids) expect(await refusal(stored(engine, id))).toMatchObject({ http: 404 })
})
