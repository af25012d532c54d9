import { expect, onTestFinished, test } from 'vitest'
import { startTestEngine } from '../support/engine.ts'

test('the Cron Trigger runs the sweep, which applies retention', async () => {
  const { api, miniflare, stop } = await startTestEngine()
  onTestFinished(stop)
  await api.post('/definitions', { id: 'brief', body: { steps: [{ id: 'nap', kind: 'sleep', ms: 0 }] } })
  const { run_id } = await api.post('/runs?wait_ms=30000', { definition_id: 'brief' })
  await api.put('/projects/default', { retention_ms: 1 })

  const statusAfterTrigger = async () => {
    await (await miniflare.getWorker()).scheduled()
    return (await api.request('GET', `/runs/${run_id}`)).status
  }
  await expect.poll(statusAfterTrigger, { timeout: 20_000 }).toBe(404)
})
