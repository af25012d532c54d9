import { afterAll, expect, test } from 'vitest'
import { Client } from '../../src/sdk/index.ts'
import { startTestEngine } from '../support/engine.ts'

const { api, url, key, stop } = await startTestEngine()
afterAll(stop)

async function startWithThreeItems() {
  const steps = [{ id: 'each', kind: 'foreach', over: 'input', body: { id: 'item', kind: 'task' } }]
  await api.post('/definitions', { id: 'three', body: { steps } })
  const { run_id } = await api.post('/runs', { definition_id: 'three', input: ['a', 'b', 'c'] })
  const { leases } = await api.post('/steps/claim', { worker_id: 'w', run_id, max: 3, wait_ms: 10_000 })
  const complete = (index: number) => api.post(`/steps/${leases[index].lease_id}/complete`, { output: `out ${index}` })
  return { run_id, path: `/runs/${run_id}`, complete }
}

test('resume_cursor gives what has ended since, and then what is live', async () => {
  const { path, complete } = await startWithThreeItems()
  await complete(0)
  expect((await api.get(`${path}?limit=2`)).page).toMatchObject({ has_more: true, resume_cursor: expect.any(String) })
  const [detail, trace] = [await api.get(path), await api.get(`${path}/trace`)]
  await complete(2)

  const { attempts } = await api.get(`${path}?cursor=${detail.page.resume_cursor}`)
  expect(attempts.map(({ step_key, status }) => `${step_key} ${status}`)).toEqual([
    'each[2] succeeded',
    'each[1] leased',
  ])
  const { spans } = await api.get(`${path}/trace?cursor=${trace.page.resume_cursor}`)
  expect(spans.map(({ name }) => name)).toEqual(['each[2]', 'each[1]'])
  expect((await api.get(`${path}?limit=1`)).page.resume_cursor).toBeUndefined()
})

test('step_key gives one step with its values', async () => {
  const { run_id, complete } = await startWithThreeItems()
  await complete(1)
  const { attempts } = await new Client({ url, key }).runs.get(run_id, { stepKey: 'each[1]' })
  expect(attempts).toMatchObject([{ step_key: 'each[1]', input: 'b', output: 'out 1' }])
})

test('a watch after seq, with values off, carries only the news and no data', async () => {
  const { run_id, path, complete } = await startWithThreeItems()
  await complete(0)
  const { run, seq } = await api.get(`${path}?values=false`)
  expect(run).not.toHaveProperty('input')
  await complete(1)
  await complete(2)

  const entries = []
  for await (const entry of new Client({ url, key }).runs.watch(run_id, { after: seq, values: false }))
    entries.push(entry)
  expect(entries[0]).toMatchObject({ seq: seq + 1, kind: 'step_finished', payload: { step_key: 'each[1]' } })
  expect(JSON.stringify([entries, await api.get(`${path}/events?values=false`)])).not.toContain('out ')
})
