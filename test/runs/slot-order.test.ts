import { describe, expect, test } from 'vitest'
import { gateOf } from '../../src/server/limits/client.ts'
import { foreach, range, task } from '../engine/nodes.ts'
import { inTurn, newEngine } from './engine.ts'

const ONE = { key: 'db', max: 1 }
const inputsOf = (leases) => leases.map(({ input }) => input)

describe.each([
  { level: 'runs', body: { steps: [task('a')], limits: { concurrency: ONE } } },
  { level: 'steps', body: [task('a', { concurrency: ONE })] },
])('slots of $level', ({ body }) => {
  /** The order in which they are served, behind a first that holds the slot. It must be the one that they were told. */
  async function orderOf(starts) {
    const engine = newEngine()
    await engine.define('flow', body)
    await engine.start('flow', 'first')
    const ids = await inTurn(Object.entries(starts), ([input, fields]) => engine.start('flow', input, fields))
    const runs = await inTurn(ids, engine.run)
    const told = runs.sort((a, b) => a.waiting_on.place - b.waiting_on.place).map(({ input }) => input)
    engine.restart()
    expect(inputsOf(await engine.serve())).toEqual(['first', ...told])
    return told
  }

  test('go by priority, and then by arrival', async () => {
    const priorities = { a: -100, b: 0, c: -1, d: 100, e: 0, f: 1, g: 100 }
    const starts = Object.fromEntries(Object.entries(priorities).map(([name, priority]) => [name, { priority }]))
    expect((await orderOf(starts)).join('')).toBe('dgfbeca')
  })

  test('go to each fairness key in turn, and to the runs with none', async () => {
    const names = ['a1', 'a2', 'a3', 'n1', 'n2', 'b1', 'b2']
    const keyOf = ([letter]) => (letter === 'n' ? undefined : letter)
    const order = await orderOf(Object.fromEntries(names.map((name) => [name, { fairness_key: keyOf(name) }])))
    expect(order.map(([, round]) => round).join('')).toBe('1112223')
  })
})

test('definitions take turns at the slots of steps, however many keys or items one has', async () => {
  const engine = newEngine()
  await engine.define('many', [task('a', { concurrency: ONE })])
  await engine.define('wide', [foreach('each', task('a', { concurrency: ONE }))])
  await inTurn(range(4), (n) => engine.start('many', 'm', { fairness_key: `tenant ${n}` }))
  await engine.start('wide', [...'wwww'])
  expect(inputsOf(await engine.serve()).join('')).toBe('mwmwmwmw')
})

test("a step's own priority passes the run's other steps", async () => {
  const engine = newEngine()
  await engine.launch([task('a', { concurrency: ONE })], 'first')
  await engine.launch([foreach('each', task('a', { concurrency: ONE, priority: '${item}' }))], [0, 5, 0, 9])
  expect(inputsOf(await engine.serve())).toEqual(['first', 9, 5, 0, 0])
})

const runId = (n) => `run_${String(n).padStart(32, '0')}`

test('the rows that a hand-over and a place read do not grow with the line', async () => {
  async function rowsRead(waiting) {
    const engine = newEngine()
    const gate = gateOf(engine.world.platform, 'slots')
    await inTurn(range(waiting), (n) => gate.acquire({ runId: runId(n), max: 1, fairness: `key${n % 250}` }))
    const cost = await engine.costOf(async () => {
      expect(await gate.settle({ running: [], ended: [runId(0)] })).toHaveLength(1)
      expect((await gate.placeOf({ id: runId(waiting - 1) })).place).toBeGreaterThan(0.95 * waiting)
    })
    return cost.rowsRead
  }
  expect(await rowsRead(3_000)).toBeLessThanOrEqual(await rowsRead(1_000))
})

test('a Gate that the last release stored keeps its holders and its line', async () => {
  const engine = newEngine()
  const rows = {
    tally: { max: 1, held: 1, arrivals: 9 },
    [`run/${runId(1)}`]: {},
    [`run/${runId(2)}`]: { ticket: 7 },
    [`run/${runId(3)}`]: { ticket: 8 },
    'line/000000000000007': runId(2),
    'line/000000000000008': runId(3),
  }
  const { keyed } = engine.world.object('Gate', 'slots').disk
  for (const [key, value] of Object.entries(rows)) keyed.set(key, JSON.stringify({ format: 1, value }))
  const gate = gateOf(engine.world.platform, 'slots')
  await gate.acquire({ runId: runId(4), max: 1 })
  expect(await gate.placeOf({ id: runId(3) })).toEqual({ place: 2, holders: [{ runId: runId(1) }] })
  expect(JSON.parse(keyed.get('tally')).format, 'that release can still read it').toBe(1)
  await gate.acquire({ runId: runId(5), max: 1, priority: 1 })
  expect(JSON.parse(keyed.get('tally')).format, 'that release would lose the run with a priority').toBe(2)
  const next = await inTurn([1, 5, 2, 3], (n) => gate.settle({ running: [], ended: [runId(n)] }))
  expect(next.flat().map((grant) => grant.runId)).toEqual([5, 2, 3, 4].map(runId))
})
