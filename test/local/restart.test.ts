import { afterAll, beforeAll, expect, test } from 'vitest'
import { type EngineProcess, spawnEngine } from '../support/engine-process.ts'

/** Long enough to kill the engine first, on a busy machine too. */
const DELAY_MS = 4_000
const PATIENCE = { timeout: 30_000 }

let engine: EngineProcess
beforeAll(async () => {
  engine = await spawnEngine()
})
afterAll(() => engine.stop())

async function start(id: string, steps: object[], output?: unknown) {
  await engine.api.post('/definitions', { id, body: { steps, output } })
  return (await engine.api.post('/runs', { definition_id: id })).run_id
}

async function claim(definition: string, terms = {}) {
  const request = { worker_id: 'w', max: 1, wait_ms: 30_000, definitions: [definition], ...terms }
  const { leases } = await engine.api.post('/steps/claim', request)
  expect(leases).toHaveLength(1)
  return leases[0]
}

const complete = (lease, output) => engine.api.post(`/steps/${lease.lease_id}/complete`, { output })
const resultOf = (runId) => engine.api.get(`/runs/${runId}/result?wait_ms=30000`)

/** Asking for a run would wake it. The list is answered by the catalog, which hears only what runs tell it. */
async function listedStatus(definition: string) {
  return (await engine.api.get(`/runs?definition_id=${definition}`)).runs[0]?.status
}

test('kill -9 during a sleep, a wait, a backoff and a leased step loses nothing', async () => {
  const wait = { id: 'approval', kind: 'wait_event', event: 'approved' }
  const waiting = await start('waiting', [{ ...wait, key: 'a', timeout_ms: 600_000 }], '${steps.approval.output}')
  const retry = { max_attempts: 2, initial_ms: DELAY_MS }
  const backingOff = await start('backing_off', [{ id: 'work', kind: 'task', retry }], '${steps.work.output}')
  const abandoned = await start('abandoned', [{ id: 'work', kind: 'task' }], '${steps.work.output}')
  const held = await start('held', [{ id: 'work', kind: 'task', effect: 'at_most_once' }], '${steps.work.output}')

  const heldLease = await claim('held', { lease_ms: 600_000 })
  await engine.api.post(`/steps/${heldLease.lease_id}/started`)
  const failing = await claim('backing_off')
  await engine.api.post(`/steps/${failing.lease_id}/fail`, { error: { class: 'retryable', message: 'busy' } })
  const lostLease = await claim('abandoned', { lease_ms: DELAY_MS })
  const expiring = await start('expiring', [{ ...wait, key: 'b', timeout_ms: DELAY_MS }])
  const sleeping = await start('sleeping', [{ id: 'nap', kind: 'sleep', ms: DELAY_MS }])

  await engine.kill()
  const killedAt = Date.now()
  await engine.restart()

  await expect.poll(() => listedStatus('sleeping'), PATIENCE).toBe('succeeded')
  await expect.poll(() => listedStatus('expiring'), PATIENCE).toBe('failed')
  for (const runId of [sleeping, expiring])
    expect(Date.parse((await resultOf(runId)).ended_at)).toBeGreaterThan(killedAt)

  const retried = await claim('backing_off')
  expect(retried).toMatchObject({ attempt: 1, idempotency_key: failing.idempotency_key })
  await complete(retried, 'retried')
  const requeued = await claim('abandoned')
  expect(requeued).toMatchObject({ attempt: 0, idempotency_key: lostLease.idempotency_key })
  await complete(requeued, 'requeued')
  await complete(heldLease, 'held')
  const receipt = await engine.api.post('/events', { event: 'approved', key: 'a', payload: 'approved' })
  expect(receipt.outcome).toBe('delivered')

  const results = await Promise.all([backingOff, abandoned, held, waiting].map(resultOf))
  expect(results).toMatchObject(
    ['retried', 'requeued', 'held', 'approved'].map((output) => ({ status: 'succeeded', output })),
  )
})

test('outputs of null, false, 0 and "" are still results after a restart', async () => {
  const outputs = { a: null, b: false, c: 0, d: '' }
  const ids = Object.keys(outputs)
  const all = Object.fromEntries(ids.map((id) => [id, `\${steps.${id}.output}`]))
  const steps = [...ids.map((id) => ({ id, kind: 'task' })), { id: 'last', kind: 'task', input: all }]
  const runId = await start('falsy', steps, all)
  for (const output of Object.values(outputs)) await complete(await claim('falsy'), output)

  await engine.restart()

  const last = await claim('falsy')
  expect([last.step_key, last.input]).toEqual(['last', outputs])
  await complete(last, true)
  expect(await resultOf(runId)).toMatchObject({ status: 'succeeded', output: outputs, steps_used: 5 })
  const { attempts } = await engine.api.get(`/runs/${runId}`)
  expect(attempts.map(({ output }) => output)).toEqual([...Object.values(outputs), true])
})
