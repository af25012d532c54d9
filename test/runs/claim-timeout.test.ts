import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { engineWith } from '../embedded/engine.ts'
import { HOUR, MINUTE, SECOND, task, tries, undoable } from '../engine/nodes.ts'
import { down, engineWithHost } from '../push/engine.ts'
import { chain } from '../push/workflows.ts'
import { refusal } from './driver.ts'
import { newEngine } from './engine.ts'

const CLAIM = { claim_timeout_ms: 5 * MINUTE }

/** It is still running a second before `ms` have passed, and has failed a second after. */
async function expectFailureAfter(engine, id, ms) {
  await engine.advance(ms - SECOND)
  expect((await engine.run(id)).status).toBe('running')
  await engine.advance(2 * SECOND)
  const run = await engine.run(id)
  expect(run).toMatchObject({ status: 'failed', error: expect.stringContaining('within claim_timeout_ms') })
  return run
}

test('a step that nobody takes fails for good, names its pool, and runs in a retry', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', { ...CLAIM, ...tries(3), pool: 'gpu' })])
  const { error } = await expectFailureAfter(engine, id, 5 * MINUTE)
  expect(error).toContain('no worker of the pool gpu took a within claim_timeout_ms (300000). Start or add workers')
  await engine.retry(id)
  expect(await engine.lease({ pools: ['gpu'] })).toMatchObject({ step_key: 'a' })
})

test('the time does not run while a worker has the step, or during a backoff', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', { ...CLAIM, ...tries(2, { initial_ms: HOUR, max_ms: HOUR }) })])
  await engine.advance(4 * MINUTE)
  const lease = await engine.lease({ lease_ms: 3 * MINUTE })
  await engine.advance(2 * MINUTE)
  await engine.fail(lease, 'retryable')
  await expectFailureAfter(engine, id, HOUR + 5 * MINUTE)
})

test('it begins again when a lease is lost, and the step is then in doubt', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', CLAIM)])
  await engine.lease({ lease_ms: MINUTE })
  await expectFailureAfter(engine, id, 6 * MINUTE)
  expect((await engine.control(id, 'retry', { dry_run: true })).in_doubt).toEqual(['a'])
})

test('it begins again when a paused run is resumed', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a', CLAIM)])
  await engine.control(id, 'pause')
  await engine.advance(HOUR)
  await engine.control(id, 'resume')
  await expectFailureAfter(engine, id, 5 * MINUTE)
})

test('a compensation cannot have one, since giving up would leave the work standing', async () => {
  const engine = newEngine()
  const steps = [undoable('a', { compensate: { id: 'undo', ...CLAIM } })]
  expect((await refusal(engine.define('flow', steps))).message).toContain('claim_timeout_ms')
})

test("in the engine's Worker it spares a body that sleeps for longer, and fails a step of a pool that nobody serves", async () => {
  const flow = workflow({ id: 'flow' })
    .agent('nap', (ctx) => ctx.sleep('long', { ms: HOUR }), { claimTimeoutMs: MINUTE })
    .remote('render', { pool: 'gpu', claimTimeoutMs: MINUTE })
  const engine = engineWith([flow])
  const run = await expectFailureAfter(engine, await engine.start('flow'), HOUR + MINUTE)
  expect(run.failed_step).toBe('render')
})

test('it fails a pushed step whose endpoint stays down', async () => {
  const engine = engineWithHost()
  await engine.push([chain(1, () => 1, { claimTimeoutMs: 5 * MINUTE })])
  engine.host.standIn = down
  await expectFailureAfter(engine, await engine.start('chain'), 5 * MINUTE)
})
