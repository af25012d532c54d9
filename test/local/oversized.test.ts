import { expect, onTestFinished, test } from 'vitest'
import { startTestEngine } from '../support/engine.ts'

test('a client that is still sending an oversized body gets the refusal, not a broken pipe', async () => {
  const { api, stop } = await startTestEngine()
  onTestFinished(stop)
  const body = JSON.stringify({ definition_id: 'any', input: 'x'.repeat(20_000_000) })
  for (let round = 0; round < 5; round++) expect((await api.request('POST', '/runs', body)).status).toBe(413)
})
