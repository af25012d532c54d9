import { expect, test } from 'vitest'
import { runChaos } from './chaos.ts'

test.each([
  { place: 'polled', runs: 60, expected: { engine: 2, worker: 2 } },
  { place: 'embedded', runs: 60, expected: { engine: 4 } },
  { place: 'pushed', runs: 30, expected: { engine: 2, endpoint: 2 } },
] as const)(
  'every promise holds for $place bodies while processes are killed',
  { timeout: 180_000 },
  async ({ place, runs, expected }) => {
    const { history, kills, chains } = await runChaos({ place, runs, kills: 4, seed: 1 })
    const { executions } = history.ledger
    expect(kills).toEqual(expected)
    expect([...history.records.values()].filter(({ run }) => run.depth === 0)).toHaveLength(runs)
    expect(chains.ended).toBe(16)
    // A body in the engine's Worker never sees its result acknowledged.
    expect(executions.filter(({ accepted }) => accepted || place === 'embedded').length).toBeGreaterThan(runs / 2)
    // With two workers, the one that is killed may not be the one that called.
    if (place !== 'polled') expect(chains.repeatedCalls + chains.failed).toBeGreaterThan(0)
  },
)
