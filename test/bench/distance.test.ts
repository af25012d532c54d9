/** The benchmark of distance runs in virtual time, so its figures are the same on every machine. */
import { expect, test } from 'vitest'
import { measureDepth } from '../../bench/distance/depth.ts'

test.each([measureDepth])('$name meets its targets', async (measure) => {
  expect((await measure()).filter(({ met }) => !met)).toEqual([])
})
