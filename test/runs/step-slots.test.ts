import { describe, expect, test } from 'vitest'
import { definitionFormat } from '../../src/server/definitions/format.ts'
import { foreach, keysOf, LEASE_MS, MINUTE, range, SECOND, sleep, task, tries } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { doubled, inTurn, lost, newEngine, replyLost } from './engine.ts'
import { runWithVersions } from './migrating.ts'

const slots = (max, key = 'db') => ({ concurrency: { key, max } })
const inputsOf = (leases) => leases.map(({ input }) => input)

/** Runs of one limited step, whose inputs are their numbers. */
async function limited(count, fields = slots(1)) {
  const engine = newEngine()
  await engine.define('flow', [task('a', fields), sleep('rest', 60 * MINUTE)])
  return { engine, ids: await inTurn(range(count), (input) => engine.start('flow', input)) }
}

async function expectNoSlotLeft(engine) {
  await engine.advance(MINUTE)
  expect(engine.world.objects('Gate').flatMap(({ disk }) => disk.allRows())).toEqual([])
}

test('definitions share a key, other keys and steps go on, and a run says whom it waits for', async () => {
  const { engine, ids } = await limited(3, slots(2))
  const other = await engine.launch([task('b', slots(2))], 'other')
  await engine.launch([task('c', slots(1, '${input}'))], 'own key')
  await engine.launch([task('d')], 'no limit')
  const leases = await engine.claim()
  expect(inputsOf(leases).sort()).toEqual([0, 1, 'no limit', 'own key'])
  expect((await engine.run(ids[2])).waiting_on).toEqual({
    reason: 'concurrency',
    message: 'a is waiting for its turn: the concurrency limit is 2. It is number 2 in line.',
    step_key: 'a',
    key: 'db',
    place: 2,
    holders: [0, 1].map((index) => ({ run_id: ids[index], step_key: 'a' })),
  })
  expect((await engine.run(other)).waiting_on.place).toBe(1)
  engine.restart()
  await inTurn(leases, engine.complete)
  expect(inputsOf(await engine.serve()).sort()).toEqual([2, 'other'])
  await expectNoSlotLeft(engine)
})

test.each([
  { input: { k: '', n: 1 }, error: 'concurrency.key: The key is empty' },
  { input: { k: 'x', n: 0 }, error: 'concurrency.max: ${input.n} must be a whole number from 1' },
])('$input fails the step before it begins', async ({ input, error }) => {
  const engine = newEngine()
  const id = await engine.launch([task('a', slots('${input.n}', '${input.k}'))], input)
  expect(await engine.run(id)).toMatchObject({ error_code: 'invalid_input', error: expect.stringContaining(error) })
  expect(engine.world.objects('Gate')).toEqual([])
})

test.each([
  { limit: { key: 'k', max: 0 }, field: 'max' },
  { limit: { key: '', max: 1 }, field: 'key' },
  { limit: { key: '${steps.nope.output}', max: 1 }, field: 'key' },
])('$limit is refused by name', async ({ limit, field }) => {
  const { message } = await refusal(newEngine().define('flow', [task('a', { concurrency: limit })]))
  expect(message).toContain(`concurrency.${field}`)
})

test('a release that would ignore the limit cannot read the definition', () => {
  const formatOf = (node) => definitionFormat({ steps: [node] })
  expect(formatOf(task('a', slots(1)))).toBe(3)
  expect(formatOf(task('a', { compensate: { id: 'undo', ...slots(1) } }))).toBe(3)
  expect(formatOf(foreach('each', task('a'), { concurrency: 2 }))).toBe(1)
})

test.each([
  { name: 'fails', act: (engine, lease) => engine.fail(lease) },
  { name: 'waits to retry', act: (engine, lease) => engine.fail(lease, 'retryable') },
  { name: 'times out', act: (engine) => engine.advance(21 * SECOND), fields: { step_timeout_ms: 20 * SECOND } },
  { name: 'is cancelled', act: (engine, { run_id }) => engine.control(run_id, 'cancel') },
  {
    name: 'is cancelled and erased',
    act: (engine, { run_id }) => engine.control(run_id, 'cancel').then(() => engine.delete(`/runs/${run_id}`)),
  },
  {
    name: 'is paused and loses its lease',
    act: (engine, { run_id }) => engine.control(run_id, 'pause').then(() => engine.advance(LEASE_MS + SECOND)),
  },
])('the slot goes to the next when its holder $name', async ({ act, fields }) => {
  const { engine } = await limited(3, { ...slots(1), ...tries(2, { initial_ms: MINUTE }), ...fields })
  const lease = await engine.lease()
  await act(engine, lease)
  await engine.advance(SECOND)
  expect(inputsOf(await engine.claim())).toEqual([1])
  expect((await refusal(engine.send(lease, 'heartbeat'))).http).toBeGreaterThanOrEqual(404)
})

test('an attempt whose lease lapses keeps its slot, since its body may still be running', async () => {
  const { engine } = await limited(2)
  await engine.lease()
  await engine.advance(LEASE_MS + SECOND)
  expect(inputsOf(await engine.claim({ worker_id: 'another' }))).toEqual([0])
})

test('a paused run gives up its slot or its place, and asks again when it is resumed', async () => {
  const { engine, ids } = await limited(3)
  await inTurn(ids.slice(0, 2), (id) => engine.control(id, 'pause'))
  const lease = await engine.lease()
  await inTurn(ids.slice(0, 2), (id) => engine.control(id, 'resume'))
  expect([lease.input, await engine.claim()]).toEqual([2, []])
  await engine.complete(lease)
  expect(inputsOf(await engine.serve())).toEqual([0, 1])
})

test("a step that waits for its tenant's rate holds no slot", async () => {
  const engine = newEngine()
  await engine.define('flow', [task('a', { ...slots(1), rate: { key: '${input}', max: 1, per_ms: MINUTE } })])
  const ids = await inTurn(['busy', 'busy', 'busy', 'quiet'], (tenant) => engine.start('flow', tenant))
  const served = async () => inputsOf((await inTurn(range(3), () => engine.serve())).flat())
  expect(await served()).toEqual(['busy', 'quiet'])
  expect((await engine.run(ids[1])).waiting_on).toMatchObject({ reason: 'rate', step_key: 'a', key: 'busy' })
  for (const _ of range(2)) {
    await engine.advance(1.1 * MINUTE)
    expect(await served()).toEqual(['busy'])
  }
})

test('a claim that is refused a permit leaves the slot to the claim that was granted one', async () => {
  const engine = newEngine()
  const rate = { key: 'api', max: 1, per_ms: 3 * SECOND }
  const branches = [task('a', { ...slots(1), rate }), task('b', { rate, pool: 'heavy' })]
  const id = await engine.launch([task('first', { rate }), { id: 'both', kind: 'parallel', branches }])
  await engine.serve()
  const claimBoth = async () => {
    const claims = ['default', 'heavy'].map((pool) => engine.open.claim({ pools: [pool], run_id: id, wait_ms: 0 }))
    await engine.advance(10)
    return claims
  }
  const claims = []
  for (const _ of range(400)) claims.push(...(await claimBoth()))
  expect(keysOf((await Promise.all(claims)).flat())).toEqual(['both/a'])
})

test('a key that is limited to one definition is not told of the holders from another', async () => {
  const { engine, ids } = await limited(1)
  const id = await engine.launch([task('b', slots(1))])
  const { key } = await engine.post('/keys', { scopes: ['read'], definitions: ['flow_1'] })
  const read = await engine.fetch('GET', `/runs/${id}`, undefined, { authorization: `Bearer ${key}` })
  expect((await read.json()).run.waiting_on).toMatchObject({ place: 1, holders: [] })
  expect((await engine.run(id)).waiting_on.holders).toEqual([{ run_id: ids[0], step_key: 'a' }])
})

test('a compensation waits for its slot too', async () => {
  const { engine } = await limited(1)
  const lease = await engine.lease()
  await engine.launch([task('a', { compensate: { id: 'undo', ...slots(1) } }), task('b')])
  expect(keysOf(await engine.serve(failing('b')))).toEqual(['a', 'b'])
  await engine.complete(lease)
  expect(keysOf(await engine.serve())).toEqual(['undo'])
})

test('claim_timeout_ms bounds the wait, and names the limit', async () => {
  const { engine, ids } = await limited(2, { ...slots(1), claim_timeout_ms: 5 * SECOND })
  const lease = await engine.lease()
  await engine.advance(6 * SECOND)
  expect((await engine.run(ids[1])).error).toContain("the step's concurrency")
  await engine.complete(lease)
  await expectNoSlotLeft(engine)
})

describe('a step that no worker serves', () => {
  const stranded = (fields = {}) => task('a', { ...slots(1), pool: 'gone', ...fields })

  test('gives up its slot once, for all its items, and takes a turn when a worker comes', async () => {
    const engine = newEngine()
    const id = await engine.launch([foreach('each', stranded())], range(3))
    await engine.launch([task('b', slots(1)), task('c', slots(1)), task('d', slots(1))])
    expect(await engine.claim()).toEqual([])
    await engine.advance(31 * SECOND)
    await engine.complete(await engine.lease())
    await engine.complete(await engine.lease())
    const last = await engine.lease()
    expect((await engine.run(id)).waiting_on).toMatchObject({ reason: 'worker', pool: 'gone' })
    expect(await engine.claim({ pools: ['gone'] })).toEqual([])
    await engine.complete(last)
    expect(inputsOf(await engine.serve(undefined, { pools: ['gone'] })).sort()).toEqual(range(3))
    await expectNoSlotLeft(engine)
  })

  test('costs nothing while it waits, and is leased by the first claim', async () => {
    const engine = newEngine()
    await engine.launch([stranded()])
    await engine.advance(10 * MINUTE)
    await expectNoSlotLeft(engine)
    expect((await engine.costOf(() => engine.advance(60 * MINUTE))).commits).toBe(0)
    expect(keysOf(await engine.claim({ pools: ['gone'] }))).toEqual(['a'])
  })

  test('gives up its slot at once if the worker that took it lacks its code', async () => {
    const { engine } = await limited(2)
    await engine.fail(await engine.lease(), 'unservable')
    expect(inputsOf(await engine.claim())).toEqual([1])
  })

  test('gives up its slot some time after its only worker has died', async () => {
    const engine = newEngine()
    await engine.launch([stranded()])
    const lease = await engine.lease({ worker_id: 'doomed', pools: ['gone'] })
    await engine.launch([task('b', slots(1))])
    await engine.advance(LEASE_MS + 2 * MINUTE)
    expect(await engine.claim()).toEqual([])
    await engine.advance(3 * MINUTE)
    expect(keysOf(await engine.claim())).toEqual(['b'])
    expect((await refusal(engine.send(lease, 'heartbeat'))).http).toBe(409)
  })

  test('is still failed by its claim_timeout_ms', async () => {
    const engine = newEngine()
    const id = await engine.launch([stranded({ claim_timeout_ms: MINUTE })])
    await engine.advance(59 * SECOND)
    expect(await engine.statuses([id])).toEqual(['running'])
    await engine.advance(2 * SECOND)
    expect((await engine.run(id)).error).toContain('or raise claim_timeout_ms')
  })

  test('gives up its slot if the only worker has a newer version of the step', async () => {
    const engine = newEngine()
    await engine.define('flow', [task('a', { ...slots(1), input: 'old' })])
    await engine.start('flow')
    await engine.define('flow', [task('b', slots(1))])
    await engine.start('flow')
    const terms = { definitions: ['flow'], versions: { flow: [2] } }
    expect(await engine.claim(terms)).toEqual([])
    await engine.advance(31 * SECOND)
    expect(keysOf(await engine.claim(terms))).toEqual(['b'])
  })

  test('is not one whose worker is busy: that keeps its slot and its turn', async () => {
    const { engine } = await limited(4)
    await engine.define('slow', [task('b')])
    await inTurn(range(5), () => engine.start('slow', 'slow'))
    const served = await inTurn(range(8), async () => {
      const lease = await engine.lease({ lease_ms: 2 * MINUTE })
      if (lease.input === 'slow') await engine.advance(100 * SECOND)
      await engine.complete(lease)
      return lease.input
    })
    expect(served.filter((input) => input !== 'slow')).toEqual(range(4))
  })
})

describe('in a migration', () => {
  test('a renamed step keeps its slot and its place', async () => {
    const versions = ['a', 'b'].map((id) => [foreach('each', task(id, slots(2)))])
    const { engine, migrate } = await runWithVersions(versions, { input: range(3) })
    const leases = await engine.claim()
    await migrate({ rename: { a: 'b' } })
    expect([leases.length, await engine.claim()]).toEqual([2, []])
    await inTurn(leases, engine.complete)
    expect(inputsOf(await engine.serve())).toEqual([2])
    await expectNoSlotLeft(engine)
  })

  test('the key changes only for a step that no worker has', async () => {
    const versions = ['db', 'other', 'third'].map((key) => [task('a', slots(1, key))])
    const { engine, migrate, refused } = await runWithVersions(versions, { input: 'moved' })
    await engine.start('flow', 'behind', { version: 1 })
    await migrate()
    const leases = await engine.claim()
    expect(inputsOf(leases).sort()).toEqual(['behind', 'moved'])
    expect((await refused({ version: 3 })).message).toContain('its concurrency key cannot change')
    await inTurn(leases, engine.complete)
    await expectNoSlotLeft(engine)
  })
})

describe.each([lost, replyLost, doubled])('when a call to or from the Gate is $name', (fault) => {
  test.each(range(8))('(call %i) no slot is leaked or given twice', async (position) => {
    const engine = newEngine()
    let calls = 0
    engine.world.faults.carry = ({ from, to }, deliver) =>
      [from?.kind, to.kind].includes('Gate') && calls++ === position ? fault(deliver) : deliver()
    await engine.define('flow', [task('a', slots(1)), task('b', slots(1))])
    await inTurn(range(2), () => engine.start('flow'))
    for (const _ of range(4)) {
      await engine.advance(MINUTE)
      // The slot has run out, so the call that fails may be the one that this claim makes.
      const first = await engine.claim()
      await engine.advance(10 * SECOND)
      const leases = [...first, ...(await engine.claim())]
      expect(leases).toHaveLength(1)
      await engine.complete(leases[0])
    }
    await expectNoSlotLeft(engine)
  })
})

test('a request that arrives again after its slot was returned takes none', async () => {
  const engine = newEngine()
  const stop = engine.intercept('Gate.stepSlots', (deliver) => {
    engine.world.clock.after(10 * SECOND, deliver)
    return deliver()
  })
  await engine.launch([task('a', slots(1)), sleep('rest', 60 * MINUTE)])
  stop()
  await engine.serve()
  await expectNoSlotLeft(engine)
})

describe('in a wide foreach', () => {
  async function costOfTen(width) {
    const engine = newEngine()
    await engine.launch([foreach('each', task('a', slots(2)), { max_items: width })], range(width))
    await engine.advance(SECOND)
    let [lease] = await engine.claim()
    return engine.costOf(async () => {
      for (const _ of range(10)) {
        const items = [{ lease_id: lease.lease_id, type: 'complete' }]
        const { leases } = await engine.report(items, { take: { [lease.run_id]: 5 } })
        expect(leases, 'a result is answered with the next lease').toHaveLength(1)
        lease = leases[0]
      }
    })
  }

  test('a step costs the same however many wait', async () => {
    expect(await costOfTen(2_000)).toEqual(await costOfTen(20))
  })

  test('only so many slots are held for steps that no worker has taken', async () => {
    const engine = newEngine()
    await engine.launch([foreach('each', task('a', slots(1, '${item}')))], range(300))
    await engine.advance(SECOND)
    expect(engine.world.objects('Gate')).toHaveLength(256)
    expect(await engine.serve()).toHaveLength(300)
  })
})
