import { describe, expect, test } from 'vitest'
import { queueOf } from '../../src/server/dispatch/client.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'
import { sortable } from '../../src/server/platform/rows.ts'
import { range, SECOND } from '../engine/nodes.ts'
import { inTurn, newEngine } from './engine.ts'

const nameOf = (n, fields = {}) => ({ runId: `run_${n}`, definitionId: 'a', pool: 'default', seq: 1, at: n, ...fields })

class FilledQueue extends OBJECT_CLASSES.Queue {
  constructor(host, platform) {
    super(host, platform)
    this.host = host
  }

  fill({ count, keys }) {
    for (let n = 0; n < count; n++) {
      const fairness = keys ? String(Math.floor((n * keys) / count)).padStart(6, '0') : undefined
      void this.offer({ ...nameOf(n, { fairness }), count: 1 })
    }
  }

  /** The row that the first release writes for an offer. */
  storeAsFirstRelease(name) {
    const key = `${name.pool}/${name.definitionId}/${sortable(name.at)}/${name.runId}/${name.seq}`
    this.host.keyed.put(key, JSON.stringify({ format: 1, value: { name, count: 1 } }))
  }
}

function newQueue() {
  const engine = newEngine({}, { Queue: FilledQueue })
  const queue = queueOf(engine.world.platform, 'default', 0)
  let offered = 0
  async function serve(max = 1, remaining = () => 0) {
    const { tickets } = await queue.take({ workerId: 'w', pools: ['default'], max, since: engine.now(), parkMs: 0 })
    const settlements = tickets.map(({ name }) => ({ name, remaining: remaining(name), useless: false }))
    await queue.settle({ workerId: 'w', settlements })
    return tickets.map(({ name }) => name)
  }
  return {
    ...engine,
    queue,
    serve,
    offer: (times, fields, count = 1) =>
      inTurn(range(times), () => queue.offer({ ...nameOf(++offered, fields), count })),
    /** One field of each offer, as claims of one step take them. */
    async order(field, claims, between = () => {}) {
      const served = await inTurn(range(claims), () => Promise.try(between).then(() => serve()))
      return served.flat().map((name) => name[field] ?? '-')
    },
  }
}

test('a higher priority goes first, and within one the oldest', async () => {
  const { offer, serve } = newQueue()
  for (const priority of [-100, undefined, 9, 100, -2, 10, 9]) await offer(1, { priority })
  expect((await serve(10)).map(({ at }) => at)).toEqual([4, 6, 3, 7, 2, 5, 1])
})

test('definitions take turns, and within each its fairness keys', async () => {
  const { offer, serve } = newQueue()
  await offer(4, { fairness: 'x' })
  await offer(2, { fairness: 'y' })
  await offer(1)
  await offer(3, { definitionId: 'b' })
  const served = [...(await serve(3)), ...(await serve(1)), ...(await serve(10))]
  expect(served.map(({ definitionId, fairness = '' }) => definitionId + fairness).join(' ')).toBe(
    'ax b ay b a b ax ay ax ax',
  )
})

test('a definition whose runs come one at a time does not starve a backlog', async () => {
  const { offer, order } = newQueue()
  await offer(10)
  expect((await order('definitionId', 6, () => offer(1, { definitionId: 'b' }))).join('')).toBe('ababab')
})

test.each([undefined, 'x'])('a wide offer lets the stored ones of its own flow (%s) through', async (fairness) => {
  const { offer, serve, restart } = newQueue()
  await offer(1, { fairness }, 1_000)
  await offer(120, { fairness })
  restart()
  const served = await inTurn(range(240), () => serve(1, ({ at }) => (at === 1 ? 1_000 : 0)))
  expect(new Set(served.flat().map(({ at }) => at)).size).toBe(121)
})

describe('in a Queue that restarts between any two claims', () => {
  test('fairness keys keep their turns', async () => {
    const { offer, order, restart, advance } = newQueue()
    for (const fairness of ['x', 'y', 'z']) await offer(5, { fairness })
    expect((await order('fairness', 7, () => advance(20 * SECOND).then(restart))).join('')).toBe('xyzxyzx')
  })

  test('a definition that had nothing waiting goes first, and backlogs share the rest', async () => {
    const { offer, order, restart } = newQueue()
    await offer(50)
    await offer(50, { definitionId: 'b' })
    await order('definitionId', 2)
    await offer(1, { definitionId: 'c' })
    const [first, ...rest] = await order('definitionId', 41, restart)
    expect(first).toBe('c')
    for (const id of ['a', 'b']) expect(rest.filter((served) => served === id).length).toBeGreaterThan(10)
  })
})

test.each([
  ['no fairness key', () => 0],
  ['a key for each', (count) => count],
])('a claim reads no more rows behind 100,000 offers than behind 100, with %s', async (_name, keysOf) => {
  const [few, many] = await inTurn([100, 100_000], async (count) => {
    const { queue, serve, costOf, restart } = newQueue()
    await queue.fill({ count, keys: keysOf(count) })
    const claim = async () => (await costOf(async () => expect(await serve(16)).toHaveLength(16))).rowsRead
    const warm = await claim()
    restart()
    return { warm, cold: await claim(), next: await claim() }
  })
  for (const state of ['warm', 'cold', 'next']) expect(many[state], state).toBeLessThanOrEqual(few[state])
})

test('an offer with neither a priority nor a key costs its own row and no other', async () => {
  const { offer, order, costOf, advance } = newQueue()
  const rowsFor = (definitionId) =>
    costOf(async () => {
      await offer(5)
      await offer(5, { definitionId })
      await order('at', 10, () => advance(2 * SECOND))
    })
  await rowsFor('a')
  expect((await rowsFor('b')).rowsWritten).toBe(20)
})

test('offers that the first release stored are served and deleted, also those that it was sent with new fields', async () => {
  const { queue, serve, restart, holders } = newQueue()
  await queue.storeAsFirstRelease(nameOf(1))
  await queue.storeAsFirstRelease(nameOf(2, { priority: 5, fairness: 'x' }))
  restart()
  expect((await serve(5)).map(({ runId }) => runId)).toEqual(['run_1', 'run_2'])
  expect(holders('run_')).toEqual([])
})
