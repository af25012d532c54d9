import { expect, test } from 'vitest'
import { bundleServer } from '../../scripts/bundles.js'

const buildOf = async (entry) => /BUILD ?= ?"([0-9a-f]{16})"/.exec(await bundleServer(entry))?.[1]

test('Platform.build is the same for the same code, and differs for other code', async () => {
  const [first, again, other] = await Promise.all([undefined, undefined, 'bench/workerd/metered.ts'].map(buildOf))
  expect([first, other]).not.toContain(undefined)
  expect(again).toBe(first)
  expect(other).not.toBe(first)
})
