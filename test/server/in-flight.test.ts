import { expect, test } from 'vitest'
import { Budget } from '../../src/server/platform/in-flight.ts'
import { MIB, SECOND } from '../engine/nodes.ts'
import { newEngine } from '../runs/engine.ts'

/** `begin` asks for a share under a name. `events` lists those that were let in or refused. */
function newBudget(shareMs = undefined) {
  const engine = newEngine()
  const budget = new Budget(8 * MIB, shareMs)
  const events = []
  const ends = {}
  const begin = (name, bytes, platform = engine.world.platform) => {
    const work = () => new Promise((end) => events.push(name) && Object.assign(ends, { [name]: end }))
    budget.during(platform, bytes, work).catch(({ body }) => events.push(`${name} ${body.error}`))
  }
  return { engine, events, ends, begin }
}

test('large work takes turns in order, and small work never waits', async () => {
  const { engine, events, ends, begin } = newBudget()
  for (const [name, mib] of Object.entries({ a: 4, b: 4, whole: 16, c: 1 })) begin(name, mib * MIB)
  await engine.advance(1)
  begin('small', 60_000)
  ends.a()
  await engine.advance(1)
  expect(events).toEqual(['a', 'b', 'small'])
  for (const [ended, next] of Object.entries({ b: 'whole', whole: 'c' })) {
    ends[ended]()
    await engine.advance(1)
    expect(events.at(-1)).toBe(next)
  }
})

test('requests that were cancelled while holding or waiting stop counting', async () => {
  const { engine, events, begin } = newBudget()
  begin('holds', 8 * MIB)
  begin('waits', 8 * MIB, { ...engine.world.platform, setTimer: () => () => {} })
  begin('alive', 8 * MIB)
  await engine.advance(11 * SECOND)
  expect(events).toEqual(['holds', 'alive'])
})

test('work that finds no room in 30 s is refused', async () => {
  const { engine, events, begin } = newBudget(60 * SECOND)
  for (const name of ['a', 'b']) begin(name, 8 * MIB)
  await engine.advance(29 * SECOND)
  expect(events).toEqual(['a'])
  await engine.advance(2 * SECOND)
  expect(events).toEqual(['a', 'b unavailable'])
})
