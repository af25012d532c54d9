import { describe, expect, test } from 'vitest'
import { gateOf } from '../../src/server/limits/client.ts'
import { child, MINUTE, parallel, range, task } from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { doubled, inTurn, lost, newEngine, once, replyLost } from './engine.ts'

async function limited(inputs, concurrency, limits = {}) {
  const engine = newEngine()
  await engine.define('flow', { steps: [task('a')], limits: { concurrency, ...limits } })
  const ids = await inTurn(inputs, (input) => engine.start('flow', input))
  return { engine, ids }
}
const inputsOf = (leases) => leases.map(({ input }) => input)

test('hold further runs in arrival order, and say so', async () => {
  const { engine, ids } = await limited(range(6), { max: 2 })
  expect((await engine.run(ids[2])).waiting_on.reason).toBe('concurrency')
  const leases = await engine.claim()
  expect(inputsOf(leases)).toEqual([0, 1])
  engine.restart()
  await engine.complete(leases[1])
  expect(inputsOf(await engine.serve())).toEqual([2, 3, 4, 5])
})

test('count each key apart, and refuse an input with no key', async () => {
  const { engine } = await limited([{ k: 1 }, { k: '1' }, { k: 2 }], { max: 1, key: '${input.k}' })
  expect(inputsOf(await engine.claim())).toEqual([{ k: 1 }, { k: 2 }])
  expect((await refusal(engine.start('flow', {}))).http).toBe(400)
})

test.each([
  { name: 'the holder fails', act: (engine, lease) => engine.fail(lease), next: [1] },
  { name: 'the holder is cancelled twice', cancels: [0, 0], next: [1] },
  { name: 'a waiting run is cancelled', cancels: [1], next: [] },
  { name: 'the next in line and then the holder are cancelled', cancels: [1, 0], next: [2] },
])('when $name, $next run next', async ({ act, cancels = [], next }) => {
  const { engine, ids } = await limited(range(4), { max: 1 })
  const lease = await engine.lease()
  await act?.(engine, lease)
  for (const index of cancels) await engine.control(ids[index], 'cancel')
  expect(inputsOf(await engine.claim())).toEqual(next)
})

test('runs that time out in line leave no slot taken', async () => {
  const { engine, ids } = await limited(range(3), { max: 1 }, { run_timeout_ms: MINUTE })
  await engine.advance(2 * MINUTE)
  expect(await engine.statuses(ids)).toEqual(['timed_out', 'timed_out', 'timed_out'])
  await engine.start('flow', 'fresh')
  expect(inputsOf(await engine.claim())).toEqual(['fresh'])
})

test('hold children and retries as well', async () => {
  const { engine, ids } = await limited([0], { max: 1 })
  await engine.serve(failing('a'))
  await engine.launch([parallel('p', [child('x', 'flow'), child('y', 'flow')])])
  await engine.control(ids[0], 'retry')
  for (const _ of range(3)) {
    const leases = await engine.claim()
    expect(leases).toHaveLength(1)
    await engine.complete(leases[0])
  }
})

describe.each([lost, replyLost, doubled])('when a call to or from the slots is $name', (fault) => {
  test.each(range(7))('(call %i) no slot is leaked or freed twice', async (position) => {
    const engine = newEngine()
    let calls = 0
    engine.world.faults.carry = ({ from, to }, deliver) =>
      [from?.kind, to.kind].includes('Gate') && calls++ === position ? fault(deliver) : deliver()
    await engine.define('flow', { steps: [task('a')], limits: { concurrency: { max: 1 } } })
    await inTurn(range(3), () => engine.start('flow'))
    for (const _ of range(3)) {
      await engine.advance(MINUTE)
      const leases = await engine.claim()
      expect(leases).toHaveLength(1)
      await engine.complete(leases[0])
    }
  })
})

test('a request for a slot that arrives after its run was cancelled takes none', async () => {
  const engine = newEngine()
  await engine.define('flow', { steps: [task('a')], limits: { concurrency: { max: 1 } } })
  const delayed = once((deliver) => {
    engine.world.clock.after(MINUTE, deliver)
    return lost()
  })
  engine.world.faults.carry = ({ to }, deliver) => (to.kind === 'Gate' ? delayed(deliver) : deliver())
  await engine.control(await engine.start('flow'), 'cancel')
  await engine.advance(2 * MINUTE)
  await engine.start('flow', 'next')
  await engine.advance(5 * MINUTE)
  expect(inputsOf(await engine.claim())).toEqual(['next'])
})

test('cost nothing where they are not used', async () => {
  const engine = newEngine()
  await engine.launch([task('a')])
  await engine.serve()
  expect(engine.world.objects('Gate')).toEqual([])
})

test('old word that a run is running does not confirm a slot that a late request took after its end', async () => {
  const engine = newEngine()
  const gate = gateOf(engine.world.platform, 'slots')
  const runId = `run_${'0'.repeat(32)}`
  await gate.acquire({ runId, max: 1 })
  const { unchecked } = await gate.acquire({ runId: `run_${'1'.repeat(32)}`, max: 1 })
  await gate.settle({ running: [], ended: [runId, `run_${'1'.repeat(32)}`] })
  await gate.acquire({ runId, max: 1 })
  await gate.settle({ running: unchecked, ended: [] })
  await engine.advance(60_000)
  expect(engine.holders(runId)).toEqual([])
})
