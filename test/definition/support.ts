import * as fc from 'fast-check'
import { Refusal } from '../../src/common/errors.ts'

const settings = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 1_000) }
export const always = (...parts) => fc.assert(fc.property(...parts), settings)

/** The answer that a caller would get, or `undefined` if nothing was refused. Any other throw fails the test. */
export function refusalOf(attempt) {
  try {
    attempt()
  } catch (error) {
    if (error instanceof Refusal) return error.body
    throw error
  }
}

export const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels))

/** An array whose items load on demand, as a container's outputs do. `reads` lists the indexes that were loaded. */
export function lazyArray(length, item) {
  const reads = []
  const array = new Proxy([], {
    get(_, key) {
      if (key === 'length') return length
      reads.push(Number(key))
      return item
    },
  })
  return { array, reads }
}
