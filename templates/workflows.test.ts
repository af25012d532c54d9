import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createTestEngine } from 'stepward/testing'
import { order } from './workflows.ts'

// The test engine is the real one, in this process, on a virtual clock: a week passes in milliseconds.
// `env` stands in for the Worker's variables and bindings.
const options = { workflows: [order], env: { CURRENCY: 'usd' } }

test('a small order is charged at once', async () => {
  const { client } = await createTestEngine(options)
  const run = await client.runs.startAndWait(order, { id: 'A-1', amount: 40 })
  assert.deepEqual(run.output, { charged: 45 })
})

test('a large order is charged once it is approved', async () => {
  const { client } = await createTestEngine(options)
  const { run_id } = await client.runs.start(order, { id: 'A-2', amount: 400 })
  await client.events.publish({ event: 'approved', key: 'A-2' })
  assert.deepEqual((await client.runs.wait(run_id)).output, { charged: 405 })
})

test('a large order fails after a week without approval', async () => {
  const { client } = await createTestEngine(options)
  const { run_id } = await client.runs.start(order, { id: 'A-3', amount: 400 })
  assert.equal((await client.runs.wait(run_id)).error_code, 'wait_timed_out')
})
