import { expect, test } from 'vitest'
import { SECOND } from '../engine/nodes.ts'
import { engineWithHost } from '../push/engine.ts'

test.each([
  { limits: {}, starts: true },
  { limits: { definitions: ['render', 'refund'], pools: ['gpu'] }, starts: true },
  { limits: { definitions: ['render'] }, starts: false },
  { limits: { pools: ['gpu'] }, starts: false },
])('a worker whose key has the limits $limits starts a child: $starts', async ({ limits, starts }) => {
  const engine = engineWithHost()
  await engine.define('refund', { steps: [{ id: 'pay', kind: 'task', pool: 'money' }] })
  await engine.define('render', { steps: [{ id: 'draw', kind: 'task', pool: 'gpu' }] })
  const { key } = await engine.post('/keys', { project: 'default', scopes: ['worker'], ...limits })
  await engine.start('render')
  const { leases } = await engine.as(key, 'POST', '/steps/claim', { worker_id: 'w', pools: ['gpu'], wait_ms: 0 })
  const step = { name: 'child', after: 0, node: { kind: 'subworkflow', definition: 'refund' } }
  const items = [{ lease_id: leases[0].lease_id, type: 'call', step }]
  const { answers } = await engine.as(key, 'POST', '/steps/report', { worker_id: 'w', items })
  await engine.advance(SECOND)
  expect(answers[0].message).toEqual(starts ? undefined : expect.stringContaining('its steps cannot start "refund"'))
  expect((await engine.get('/runs?definition_id=refund')).runs).toHaveLength(Number(starts))
})
