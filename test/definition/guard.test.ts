import { expect, test } from 'vitest'
import { holds } from '../../src/definition/guard.ts'
import { lazyArray } from './support.ts'

test.each([
  [{ a: [1], b: null }, 'eq', { b: null, a: [1] }, true],
  [{ a: 1, b: 2 }, 'eq', { a: 1 }, false],
  [1, 'eq', '1', false],
  [[], 'eq', {}, false],
  [null, 'eq', null, true],
  [null, 'ne', 1, true],
  [[1], 'ne', [1], false],
  [1, 'lt', 2, true],
  [2, 'lt', 2, false],
  [2, 'lte', 2, true],
  ['b', 'gt', 'a', true],
  ['10', 'gt', '9', false],
  [2, 'gte', 2, true],
  ['3', 'gte', 2, false],
  [null, 'lt', 1, false],
  [{ a: 1 }, 'in', [0, { a: 1 }], true],
  [1, 'in', ['1'], false],
  [false, 'exists', undefined, true],
  [null, 'exists', undefined, false],
  ['a refund', 'matches', 'fun', true],
  ['a refund', 'matches', '^fun', false],
  ['ÉTÉ', 'matches', '(?i)^été$', true],
  [12, 'matches', '1', false],
])('%j %s %j is %s', (input, op, value, expected) => {
  expect(holds({ path: 'input', op, value }, { input })).toBe(expected)
})

test.each(['eq', 'ne', 'lt', 'lte', 'gt', 'gte', 'in', 'exists', 'matches'])('a missing path makes %s false', (op) => {
  expect(holds({ path: 'input.a.b', op, value: op === 'in' ? [null] : '' }, { input: {} })).toBe(false)
})

test('all, any and not combine', () => {
  const yes = { path: 'input', op: 'exists' }
  const no = { path: 'input.x', op: 'exists' }
  const guards = [{ all: [yes, yes] }, { all: [yes, no] }, { any: [no, yes] }, { any: [no] }, { not: no }]
  expect(guards.map((guard) => holds(guard, { input: 1 }))).toEqual([true, false, true, false, true])
})

test('a pattern that would backtrack for ever gives its answer', () => {
  expect(holds({ path: 'input', op: 'matches', value: '^(a+)+$' }, { input: `${'a'.repeat(100_000)}!` })).toBe(false)
})

test('asks about a huge array without loading an item', () => {
  const { array, reads } = lazyArray(100_000, 'item')
  expect(
    holds(
      {
        all: [
          { path: 'input', op: 'exists' },
          { path: 'input', op: 'ne', value: [] },
        ],
      },
      { input: array },
    ),
  ).toBe(true)
  expect(reads).toEqual([])
})
