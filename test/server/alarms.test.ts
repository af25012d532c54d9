import { describe, expect, test } from 'vitest'
import { gateOf } from '../../src/server/limits/client.ts'
import { DAY, HOUR, MINUTE, range, SECOND, task, wait } from '../engine/nodes.ts'
import { lost, newEngine } from '../runs/engine.ts'

const runId = (n) => `run_${String(n).repeat(32)}`

/** Makes the calls from one kind of object to another fail until `mend` is called. Those of one instant count as one try. */
function outage({ world }, caller, callee) {
  const calls = { failed: 0, passed: 0, mend: () => {} }
  let isDown = true
  let lastAt = -1
  calls.mend = () => {
    isDown = false
  }
  world.faults.carry = ({ from, to }, deliver) => {
    if (from?.kind !== caller || to.kind !== callee) return deliver()
    if (lastAt !== world.clock.now()) calls[isDown ? 'failed' : 'passed']++
    lastAt = world.clock.now()
    return isDown ? lost() : deliver()
  }
  return calls
}

describe.each([
  {
    name: 'a Gate that cannot confirm a slot',
    route: ['Gate', 'Run'],
    begin: (engine) => gateOf(engine.world.platform, 'slots').acquire({ runId: runId(0), max: 1 }),
  },
  {
    name: 'a Mailbox that cannot deliver',
    route: ['Mailbox', 'Run'],
    async begin(engine) {
      await engine.launch([wait('w', { timeout_ms: DAY })])
      const mend = engine.intercept('Run.deliver', lost)
      await engine.publish()
      mend()
    },
  },
  {
    name: 'a Mailbox that cannot purge',
    route: ['Mailbox', 'Catalog'],
    async begin(engine) {
      await engine.publish()
      await engine.advance(30 * DAY)
    },
  },
  {
    name: 'a Schedule that cannot start its run',
    route: ['Schedule', 'Run'],
    async begin(engine) {
      await engine.define('flow', [task('a')])
      await engine.put('/schedules/s', { definition_id: 'flow', cron: '@hourly' })
      await engine.advance(HOUR)
    },
  },
])('$name', ({ route, begin }) => {
  test('tries again soon, backs off to five minutes through restarts, and then recovers', async () => {
    const engine = newEngine()
    const calls = outage(engine, ...route)
    await begin(engine)
    await engine.advance(10 * SECOND)
    expect(calls.failed).toBeGreaterThan(1)
    await engine.advance(HOUR)
    const before = calls.failed
    for (const _ of range(60)) {
      engine.restart()
      await engine.advance(MINUTE)
    }
    expect(calls.failed - before).toBe(12)
    calls.mend()
    await engine.advance(5 * MINUTE)
    expect(calls.passed).toBeGreaterThan(0)
  })
})

test('a Gate frees the slot of an ended run although another holder does not answer', async () => {
  const engine = newEngine()
  const gate = gateOf(engine.world.platform, 'slots')
  engine.intercept('Run.admit', (deliver, { to }) => (to.name === runId(0) ? lost() : deliver()))
  for (const n of range(2)) await gate.acquire({ runId: runId(n), max: 2 })
  await engine.advance(MINUTE)
  expect([engine.holders(runId(0)), engine.holders(runId(1))]).toEqual([['Gate'], []])
})
