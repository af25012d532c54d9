import { expect, onTestFinished, test } from 'vitest'
import { foreach, range, sequence, task, wait } from '../engine/nodes.ts'
import { driverOver } from '../runs/driver.ts'
import { startTestEngine } from '../support/engine.ts'

const ITEMS = 10_000

test('10,000 items that each hold a step, a wait and a step run in one object under a 128 MB heap', async () => {
  const engine = await startTestEngine()
  onTestFinished(engine.stop)
  const driver = driverOver(engine.api.request, { wait_ms: 1_000, prior: false })
  const item = sequence('item', [task('a'), wait('w'), task('b', { input: '${steps.a.output}' })])
  const definition = { steps: [foreach('f', item, { max_items: ITEMS })], output: '${steps.f.outputs}' }
  const id = await driver.launch(definition, range(ITEMS))
  const serveAll = async () => {
    for (let served = 0; served < ITEMS; ) served += (await driver.serve()).length
  }

  await serveAll()
  expect((await driver.get(`/runs/${id}?limit=1`)).steps[0].members).toEqual({ total: ITEMS, ended: 0, failed: 0 })
  for (const batch of range(ITEMS / 500)) {
    await driver.post('/events/batch', {
      events: range(500).map((n) => ({ event: 'go', key: 'k', event_id: `${batch}.${n}` })),
    })
  }
  await serveAll()
  expect(await driver.get(`/runs/${id}/result?wait_ms=30000`)).toMatchObject({
    output: range(ITEMS),
    steps_used: 2 * ITEMS,
  })
  expect([(await driver.list()).length, engine.logs]).toEqual([1, []])
}, 300_000)
