import { expect, test } from 'vitest'
import { child, LEASE_MS, MINUTE, ONCE, SECOND, task, tries } from '../engine/nodes.ts'
import { failing } from './driver.ts'
import { newEngine } from './engine.ts'

const charge = (fields = {}, compensate = {}) =>
  task('charge', { step_timeout_ms: 10 * MINUTE, ...fields, compensate: { id: 'refund', ...compensate } })
const IN_DOUBT = [{ step_key: 'charge', compensation: 'refund', status: 'in_doubt' }]

test.each([
  { name: 'timed out', fields: { step_timeout_ms: SECOND }, act: (engine) => engine.advance(SECOND), shown: IN_DOUBT },
  { name: 'lost its worker', act: (engine) => engine.advance(LEASE_MS), shown: IN_DOUBT },
  {
    name: 'timed out, then failed',
    fields: { step_timeout_ms: SECOND, ...tries(2) },
    act: async (engine) => engine.advance(2 * SECOND).then(() => engine.serve(failing('charge'))),
    shown: IN_DOUBT,
  },
  {
    name: 'was at_most_once and had started',
    fields: ONCE,
    act: (engine, lease) => engine.send(lease, 'started').then(() => engine.advance(LEASE_MS + 2 * MINUTE)),
    shown: IN_DOUBT,
  },
  { name: 'was at_most_once and never started', fields: ONCE, act: (engine) => engine.advance(LEASE_MS) },
  { name: 'reported its failure', act: (engine, lease) => engine.fail(lease) },
  {
    name: 'reported its failure late',
    act: (engine, lease) => engine.advance(LEASE_MS).then(() => engine.fail(lease)),
  },
  { name: 'was handed back', act: (engine, { lease_id }) => engine.report([{ lease_id, type: 'release' }]) },
])('a step that $name', async ({ fields, act, shown }) => {
  const engine = newEngine()
  const id = await engine.launch([charge(fields)])
  await act(engine, await engine.lease())
  const run = await engine.control(id, 'cancel')
  expect([run.status === 'running', run.compensations]).toEqual([false, shown])
})

test('when_unknown runs the undo, and a retry then charges under a new key', async () => {
  const engine = newEngine()
  const input = '${steps.charge.status} ${steps.charge.output}'
  const id = await engine.launch([charge({ step_timeout_ms: SECOND }, { when_unknown: true, input })])
  const first = await engine.lease()
  await engine.advance(SECOND)
  expect(await engine.serve()).toMatchObject([{ step_key: 'refund', input: 'failed ' }])
  expect((await engine.run(id)).compensations).toEqual([{ ...IN_DOUBT[0], status: 'succeeded' }])
  await engine.retry(id)
  expect((await engine.lease()).idempotency_key).not.toBe(first.idempotency_key)
})

test('the doubt lasts through a retry that does not get to the step', async () => {
  const engine = newEngine()
  const id = await engine.launch([charge({ step_timeout_ms: SECOND })])
  await engine.lease()
  await engine.advance(SECOND)
  expect((await engine.control(await engine.retry(id), 'cancel')).compensations).toEqual(IN_DOUBT)
})

test.each(['fails', 'is cancelled'])('the root shows it when the tree %s', async (how) => {
  const engine = newEngine()
  await engine.define('leaf', [charge({ step_timeout_ms: SECOND })])
  await engine.define('middle', [child('d', 'leaf')])
  const id = await engine.launch([child('c', 'middle')])
  await engine.advance(SECOND)
  const { run_id } = await engine.lease()
  if (how === 'is cancelled') expect((await engine.control(id, 'cancel')).ending_as).toBe('cancelled')
  await engine.advance(MINUTE)
  expect((await engine.run(id)).compensations).toEqual([{ ...IN_DOUBT[0], step_key: 'c/d/charge', run_id }])
})
