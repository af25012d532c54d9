import { expect, test } from 'vitest'
import { runChaos } from './chaos.ts'

test('every promise holds while the engine and its workers are killed', { timeout: 180_000 }, async () => {
  const { history, kills } = await runChaos({ runs: 60, kills: 4, seed: 1 })
  expect(kills).toEqual({ engine: 2, worker: 2 })
  expect([...history.records.values()].filter(({ run }) => run.depth === 0)).toHaveLength(60)
  expect(history.ledger.executions.filter(({ accepted }) => accepted).length).toBeGreaterThan(30)
})
