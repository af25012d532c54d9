import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { RenderError } from '../../src/common/errors.ts'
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
  ['95', 'gt', 80, true],
  ['100', 'lt', 80, false],
  [95, 'gt', '80', true],
  ['-0.50', 'lt', -0.25, true],
  ['-0.0', 'gte', 0, true],
  ['007.10', 'lte', 7.1, true],
  ['80.000000000000000001', 'gt', 80, true],
  ['9007199254740993', 'gt', 9007199254740992, true],
  ['1000000000000000000000', 'lt', 1e21, false],
  ['0.00000011', 'gt', 1e-7, true],
  ['${', 'eq', '${', true],
  ['a-${input}', 'eq', 'a-${input}', true],
  ['${a}', 'eq', '${"${a}"}', true],
  [null, 'gte', 'a', false],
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

test.each([
  ['high', 80, 'input is a string ("high") and its value is a number (80)'],
  ['', 80, 'a string ("")'],
  ['1e3', 80, 'a string ("1e3")'],
  ['1,000', 80, 'a string ("1,000")'],
  [true, 0, 'a boolean (true)'],
  [[95], 80, 'an array'],
  [{}, 'a', 'an object and its value is a string'],
  [20300101, '2030-01-01', 'a number (20300101) and its value is a string'],
])('%j has no order with %j', (input, value, message) => {
  const attempt = () => holds({ not: { path: 'input', op: 'gt', value } }, { input })
  expect(attempt).toThrow(RenderError)
  expect(attempt).toThrow(message)
})

test('decimal text is ordered as exact arithmetic orders it', () => {
  const cents = fc.oneof(fc.bigInt(-200n, 200n), fc.bigInt(10n ** 30n, 10n ** 30n + 200n), fc.bigInt())
  const spell = (amount) => String(amount).replace(/\d+/, (digits) => digits.padStart(3, '0').replace(/..$/, '.$&'))
  const isLess = (a, b) => holds({ path: 'a', op: 'lt', value: '${b}' }, { a: spell(a), b: `${spell(b)}0` })
  fc.assert(
    fc.property(cents, cents, (a, b) => isLess(a, b) === a < b),
    { seed: 1, numRuns: 2_000 },
  )
})

const compare = (a, op, b, value = '${input.b}') => holds({ path: 'input.a', op, value }, { input: { a, b } })

test.each([
  [900, 'gt', 100, true],
  ['900', 'lt', '1000', true],
  ['2030-01-02', 'gt', '2030-01-01', true],
  [1, 'gt', null, false],
  [1, 'ne', undefined, false],
  [null, 'eq', undefined, false],
  [null, 'eq', null, true],
  ['${input.b}', 'eq', '${input.b}', true],
  ['x', 'in', ['x'], true],
  ['x', 'in', null, false],
  ['x', 'matches', '^x', true],
])('%j %s a path that holds %j is %s', (a, op, b, expected) => {
  expect(compare(a, op, b)).toBe(expected)
})

test('a value may have a fallback', () => {
  expect(compare(5, 'gt', undefined, '${input.b ?? 1}')).toBe(true)
})

test.each([
  ['in', 'xy', 'input.a is a string ("x") and ${input.b} is a string ("xy"). The value must be an array'],
  ['matches', 1, 'must be a pattern'],
  ['matches', '(', 'not a usable pattern'],
])('%s fails on a path that holds %j', (op, b, message) => {
  expect(() => compare('x', op, b)).toThrow(message)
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
          { path: 'input.length', op: 'eq', value: 100_000 },
        ],
      },
      { input: array },
    ),
  ).toBe(true)
  expect(reads).toEqual([])
})
