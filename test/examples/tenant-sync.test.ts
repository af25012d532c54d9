import { createTestEngine } from 'stepward/testing'
import { expect, onTestFinished, test } from 'vitest'
import { sourceApi } from '../../examples/tenant-sync/source-api.ts'
import { syncSetup } from '../../examples/tenant-sync/workflow.ts'

const SECRET = 'the-secret-that-the-source-sends'
const MINUTE_MS = 60_000
const NIGHT_MS = 4 * 60 * MINUTE_MS

/** Each write takes 10 ms, and the worker makes one at a time. */
async function setUp(accounts) {
  const api = sourceApi(accounts)
  const writes = []
  const alerts = []
  const systems = {
    async get(path) {
      const response = await api.request(path)
      if (!response.ok) throw new Error(await response.text())
      return response.json()
    },
    async upsert(tenant, { id }) {
      writes.push({ tenant, id, at: engine.now().getTime() })
      await engine.sleep({ signal: new AbortController().signal }, 10)
    },
    alert: async (text) => void alerts.push(text),
  }
  const engine = await createTestEngine({
    ...syncSetup(systems, SECRET),
    worker: { concurrency: 1, onStepFailure() {} },
  })
  onTestFinished(() => engine.stop())
  const writesOf = (id) => writes.filter(({ tenant }) => tenant === id)
  return { engine, writes, writesOf, alerts }
}

test('the night syncs every tenant at its own rate, lets 1% of a page fail, and reports a sync that fails', async () => {
  const { engine, writesOf, alerts } = await setUp([
    { id: 'slow', priority: 0, rate: 5, contacts: 30 },
    { id: 'flawed', priority: 0, rate: 50, contacts: 200, broken: ['c7', 'c150'] },
    { id: 'corrupt', priority: 0, rate: 50, contacts: 150, broken: ['c1', 'c2'] },
  ])
  await engine.advance(NIGHT_MS)
  const slow = writesOf('slow').map(({ at }) => at)
  expect(slow).toHaveLength(30)
  expect(Math.min(...slow.slice(5).map((at, index) => at - slow[index]))).toBeGreaterThanOrEqual(1_000)
  expect(new Set(writesOf('flawed').map(({ id }) => id)).size).toBe(198)
  expect(alerts).toEqual([expect.stringMatching(/^The sync of corrupt failed: .*is corrupt/)])
})

test('a premium tenant overtakes those before it in the list', async () => {
  const tenants = ['a', 'b', 'premium'].map((id) => ({
    id,
    priority: id === 'premium' ? 10 : 0,
    rate: 1_000,
    contacts: 60,
  }))
  const { engine, writes } = await setUp(tenants)
  await engine.advance(NIGHT_MS)
  expect(writes).toHaveLength(180)
  // A worker looks for something more urgent every 150 ms, which is 15 writes.
  expect(writes.findLastIndex(({ tenant }) => tenant === 'premium')).toBeLessThan(60 + 20)
})

test("a burst of a tenant's changes makes one sync, with its priority", async () => {
  const tenant = { id: 'acme', priority: 10, rate: 50 }
  const { engine, writes } = await setUp([{ ...tenant, contacts: 3 }])
  for (let change = 0; change < 10; change++) {
    const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ tenant }) }
    expect((await engine.fetch(`/v1/hooks/default/changed?token=${SECRET}`, init)).ok).toBe(true)
    await engine.advance(5_000)
  }
  await engine.advance(5 * MINUTE_MS)
  expect((await engine.client.runs.list()).runs).toMatchObject([
    { status: 'succeeded', priority: 10, fairness_key: 'acme' },
  ])
  expect(writes).toHaveLength(3)
})
