import { expect, test } from 'vitest'
import { scaleOf } from '../../src/dashboard/run/scale.ts'

const WEEK = 604_800_000

test('a week of waiting is folded, and the work on either side keeps its proportions', () => {
  const { folds, place, timeAt } = scaleOf(
    [
      [0, 100],
      [WEEK, WEEK + 300],
    ],
    0,
    WEEK + 300,
  )
  expect(folds).toEqual([[100, WEEK]])
  expect(place(WEEK) - place(100)).toBeLessThan(0.25)
  expect(1 - place(WEEK)).toBeCloseTo(3 * place(100))
  expect(Math.abs(timeAt(place(WEEK + 150)) - WEEK - 150)).toBeLessThan(1)
})

test.each([
  ['long work', [[0, WEEK]]],
  ['work that goes on', [[0, Infinity]]],
  ['nothing but waiting', []],
])('%s is drawn to scale', (_, work) => {
  expect(scaleOf(work, 0, WEEK).place(WEEK / 4)).toBe(0.25)
})
