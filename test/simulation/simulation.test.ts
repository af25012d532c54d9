import { expect, test } from 'vitest'
import { Coverage } from './coverage.ts'
import { FAULTS } from './faults.ts'
import { simulate } from './simulate.ts'

const SEEDS = 1_200

const MUST_BE_REACHED = [
  ...FAULTS.map((fault) => `fault ${fault}`),
  ...['task', 'agent', 'sleep', 'sleep_until', 'wait_event', 'parallel', 'foreach', 'loop', 'subworkflow'].map(
    (kind) => `node ${kind}`,
  ),
  ...['succeeded', 'step_failed', 'cancelled', 'wait_timed_out', 'max_steps', 'max_cost_usd', 'run_timeout_ms'].map(
    (end) => `run ${end}`,
  ),
  ...['run retried', 'run compensated', 'run scheduled', 'entry run_paused', 'subject erased'],
  ...['delivered', 'parked', 'duplicate'].flatMap((outcome) => [`event ${outcome}`, `signal ${outcome}`]),
]

test(`every promise holds for the first ${SEEDS} seeds, which reach every node, fault and ending`, {
  timeout: 180_000,
}, async () => {
  const coverage = new Coverage()
  for (let seed = 0; seed < SEEDS; seed++) {
    const simulation = await simulate(seed).catch((cause: unknown) => {
      throw new Error(`Seed ${seed} failed: npm run simulate -- --from ${seed} --count 1 --trace`, { cause })
    })
    coverage.add(simulation)
  }
  expect(MUST_BE_REACHED.filter((situation) => !coverage.counts.has(situation))).toEqual([])
})

test.each([1_236, 1_993, 3_405, 10_985, 16_129, 36_136])('seed %i, which once found a bug, passes', async (seed) => {
  await expect(simulate(seed)).resolves.toHaveProperty('history')
})

test('a seed plays the same way every time', async () => {
  const play = async () => {
    const lines: string[] = []
    for (const seed of [1, 2, 3]) await simulate(seed, { trace: (line) => lines.push(line) })
    return lines
  }
  const first = await play()
  expect(first.length).toBeGreaterThan(100)
  expect(await play()).toEqual(first)
})
