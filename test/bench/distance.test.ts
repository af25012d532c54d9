/** The benchmark of distance runs in virtual time, so its figures are the same on every machine. */
import { expect, test } from 'vitest'
import { measureCatalog } from '../../bench/distance/catalog.ts'
import { measureDepth } from '../../bench/distance/depth.ts'
import { measureRates } from '../../bench/distance/rates.ts'
import { measureShards } from '../../bench/distance/shards.ts'

test.each([measureCatalog, measureDepth, measureRates, measureShards])('$name meets its targets', async (measure) => {
  expect((await measure()).filter(({ met }) => !met)).toEqual([])
})
