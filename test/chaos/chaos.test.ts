import { expect, test } from 'vitest'
import { runChaos } from './chaos.ts'

test.each([
  { place: 'polled', runs: 60, expected: { engine: 2, worker: 2 } },
  { place: 'embedded', runs: 60, expected: { engine: 4 } },
] as const)(
  'every promise holds for $place bodies while processes are killed',
  { timeout: 180_000 },
  async ({ place, runs, expected }) => {
    const { history, kills, chains } = await runChaos({ place, runs, kills: 4, seed: 1 })
    const { executions } = history.ledger
    expect(kills).toEqual(expected)
    expect([...history.records.values()].filter(({ run }) => run.depth === 0)).toHaveLength(runs)
    expect(chains.ended).toBe(16)
    // Only a polling worker sees its results acknowledged, and only it can outlive the call at which the kill came.
    if (place === 'polled') expect(executions.filter(({ accepted }) => accepted).length).toBeGreaterThan(30)
    else expect(chains.repeatedCalls + chains.failed).toBeGreaterThan(0)
    expect(executions.length).toBeGreaterThan(30)
  },
)
