import { expect, test } from 'vitest'
import { deployApp } from './harness.ts'

const STEPS = 5_000
const LEAST_AT_ONCE = 100

const keysOf = (count) => Array.from({ length: count }, (_, index) => `each[${index}]`)

test('a fan-out of 1,000 slow calls has far more than six open at once', { timeout: 180_000 }, async () => {
  // No call is answered until that many are open, so a narrower engine would never finish.
  const wideEnough = Promise.withResolvers()
  const { runs, calls } = await deployApp(async ({ stepKey }) => {
    if (calls.length === LEAST_AT_ONCE) wideEnough.resolve()
    await wideEnough.promise
    await new Promise((resolve) => setTimeout(resolve, 500))
    return stepKey
  })
  const { output } = await runs.startAndWait({ definitionId: 'wide', input: Array(1_000).fill(0) })
  expect(output).toEqual(keysOf(1_000))
})

test(`${STEPS} steps in a row each call out once, in order`, { timeout: 180_000 }, async () => {
  const { runs, calls } = await deployApp(({ stepKey }) => stepKey)
  const { output } = await runs.startAndWait({ definitionId: 'long', input: Array(STEPS).fill(0) })
  expect(output).toEqual(keysOf(STEPS))
  expect(calls.map(({ stepKey }) => stepKey)).toEqual(keysOf(STEPS))
})
