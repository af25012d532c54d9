import { expect } from 'vitest'
import { child, foreach, SECOND, task, tries, wait } from '../engine/nodes.ts'

export const MARKER = 'marker7f3a'

/** Runs a tree of three runs to its end, with `MARKER` wherever a user's data can go. Gives the root's id. */
export async function runMarkedTree(driver) {
  const key = '${input.text}'
  await driver.define('marked_child', { steps: [task('a', tries(2, { initial_ms: 0 }))], output: '${steps.a.output}' })
  await driver.define('marked', {
    steps: [
      wait('early', { event: ['early', 'unused'], key }),
      foreach('f', child('c', 'marked_child'), { over: 'input.items' }),
      task('b', { rate: { key, max: 9, per_ms: 3_600 * SECOND } }),
      wait('late', { event: 'late', key }),
      wait('signalled', { key }),
    ],
    output: '${steps.f.outputs}',
    limits: { concurrency: { max: 1, key } },
    cancel_on: [{ event: 'stop', key }],
  })
  const large = MARKER.repeat(2_000)
  await driver.publish({ event: 'early', key: MARKER, payload: large, event_id: MARKER })
  const fields = { correlation: { user_id: MARKER }, idempotency_key: MARKER }
  const id = await driver.start('marked', { text: MARKER, items: [MARKER, large] }, fields)
  await driver.signal(id, { payload: MARKER, event_id: MARKER })
  for (let served = 0; served < 5; served++) {
    const lease = await driver.lease({ wait_ms: 20 * SECOND, definitions: ['marked', 'marked_child'] })
    const span = {
      span_id: 'a'.repeat(16),
      name: MARKER,
      kind: 'tool',
      status: 'ok',
      start_time: '2027-01-01T00:00:00Z',
    }
    await driver.send(lease, 'heartbeat', { checkpoint: MARKER, spans: [span] })
    if (lease.step_id === 'a' && lease.attempt === 0) {
      await driver.send(lease, 'fail', { error: { class: 'retryable', message: MARKER, details: large } })
    } else await driver.complete(lease, large, { state: { [MARKER]: MARKER } })
  }
  await driver.publish({ event: 'late', key: MARKER, payload: MARKER })
  expect((await driver.get(`/runs/${id}/result?wait_ms=20000`)).status).toBe('succeeded')
  return id
}
