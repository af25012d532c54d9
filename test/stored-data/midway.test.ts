import { expect, test } from 'vitest'
import { DAY_MS } from '../../src/common/limits.ts'
import { sweep } from '../../src/server/sweep/sweep.ts'
import { task } from '../engine/nodes.ts'
import { refusal } from '../runs/driver.ts'
import { newEngine } from '../runs/engine.ts'
import { readScenes, restore } from './rows.ts'

const scenes = readScenes('0.1.0')

/** Today's engine, on the rows that `write-rows.ts` had 0.1.0 leave. */
function upgraded(scene: string) {
  const engine = newEngine()
  return { engine, ...restore(engine.world, scenes[scene]) }
}

test('leases granted before the upgrade heartbeat, complete and fail', async () => {
  const { engine, runId, leases } = upgraded('leases')
  await engine.send(leases.beating, 'heartbeat', { usage: { cost_usd: 0.5 } })
  await engine.complete(leases.beating, 'late', { usage: { cost_usd: 0.75 } })
  await engine.fail(leases.failing, 'retryable')
  await engine.complete(leases.once, 'once')
  await engine.advance(2_000)

  expect(await engine.serve(() => ({ output: 'again' }))).toMatchObject([
    { step_id: 'failed', attempt: 1, idempotency_key: leases.failed.idempotency_key },
    { step_id: 'failing', attempt: 1, idempotency_key: leases.failing.idempotency_key, checkpoint: { page: 3 } },
  ])
  expect(await engine.run(runId)).toMatchObject({
    status: 'succeeded',
    cost_usd: 0.75,
    output: { done: 'early', failed: 'again', beating: 'late', failing: 'again', once: 'once' },
  })
})

test('a result that was stored before the upgrade is known when it comes again', async () => {
  const { engine, runId, leases } = upgraded('leases')
  const before = await engine.journal(runId)
  const applied = { http: 409, reason: 'already_applied' }
  expect(await refusal(engine.complete(leases.done, 'early'))).toMatchObject(applied)
  expect(await refusal(engine.fail(leases.failed, 'retryable'))).toMatchObject(applied)
  expect(await engine.journal(runId)).toEqual(before)
})

test('compensation goes on through the sealed pages of a foreach, newest first', async () => {
  const { engine, runId, lease } = upgraded('compensating')
  await engine.complete(lease)
  const undone = [lease, ...(await engine.serve())].map(({ step_key, input }) => [step_key, input])
  expect(undone).toEqual([...Array(260).keys()].reverse().map((index) => [`each[${index}]/unbook`, index]))
  expect((await engine.run(runId)).status).toBe('failed')
})

test('a run that was paused while it compensated stays paused', async () => {
  const { engine, runId } = upgraded('paused')
  expect(await engine.run(runId)).toMatchObject({ paused: true, ending_as: 'failed' })
  expect(await engine.claim()).toEqual([])
  await engine.control(runId, 'resume')
  expect(await engine.serve()).toMatchObject([{ step_key: 'undo' }])
  expect((await engine.run(runId)).status).toBe('failed')
})

test('a draining child that had given up a step does not succeed, and a retry runs that step', async () => {
  const { engine, runId, lease } = upgraded('draining')
  await engine.complete(lease)
  await engine.advance(1_000)
  expect(await engine.statuses([lease.run_id, runId])).toEqual(['cancelled', 'failed'])

  await engine.retry(runId)
  expect((await engine.serve()).map(({ step_key }) => step_key).sort()).toEqual(['all/breaks', 'both/given_up'])
})

test('a step of a draining child gets no further attempt', async () => {
  const { engine, lease } = upgraded('draining')
  await engine.fail(lease, 'retryable')
  const { run, attempts } = await engine.detail(lease.run_id)
  expect(run.status).toBe('failed')
  expect(attempts.filter(({ step_key }) => step_key === lease.step_key)).toMatchObject([{ status: 'failed' }])
})

test('a retry that was between two pages keeps every result, and each signal once', async () => {
  const { engine, runId } = upgraded('copying')
  await engine.advance(10_000)
  expect((await engine.serve(() => ({}))).map(({ step_key }) => step_key)).toEqual(['breaks'])
  expect((await engine.run(runId)).waiting_on).toMatchObject({ reason: 'event', step_key: 'second' })
})

test.each([0, 1])('a retry is a 503 while the run at depth %i still answers as 0.1.0 did', async (depth) => {
  const { engine, runId } = upgraded('ended')
  const behind = (await engine.tree(runId))[depth].run_id
  const catchUp = engine.intercept('Run.reviewRetry', async (deliver, { to }) => {
    const reply = await deliver()
    if (to.name !== behind) return reply
    const { run, review } = JSON.parse(reply).value
    const { unsafe, strays, children, firstCreatedAt } = review
    return JSON.stringify({ value: { run, review: { unsafe, strays, children, firstCreatedAt } } })
  })
  expect(await refusal(engine.control(runId, 'retry'))).toMatchObject({ http: 503 })

  catchUp()
  const retry = await engine.retry(runId)
  await engine.serve()
  expect((await engine.run(retry)).status).toBe('succeeded')
})

test('an event parked before the upgrade is purged, although later runs are live', async () => {
  const { engine } = upgraded('ended')
  await sweep(engine.world.platform)
  await engine.advance(2 * DAY_MS)
  await engine.launch([task('unserved')])
  expect(engine.holders('never taken')).toEqual(['Mailbox'])
  await engine.advance(30 * DAY_MS)
  expect(engine.holders('never taken')).toEqual([])
})
