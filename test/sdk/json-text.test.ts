import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { jsonText } from '../../src/sdk/json-text.ts'

class Row {
  id = 1
  save() {}
}

class Money {
  #cents = 500
  currency = 'EUR'
  format() {
    return `${this.#cents} ${this.currency}`
  }
}

class Order extends Row {
  get total() {
    return 5
  }
}

test.each([
  ['a class of plain fields', new Row(), '{"id":1}'],
  ['an object with no prototype', Object.assign(Object.create(null), { a: 1 }), '{"a":1}'],
  ["another realm's values", runInNewContext('({ a: [new Date(0)] })'), '{"a":["1970-01-01T00:00:00.000Z"]}'],
  ['what says how it is written', new URL('https://example.com/a'), '"https://example.com/a"'],
  ['negative zero', -0, '0'],
])('keeps %s', (_name, value, text) => {
  expect(jsonText('output', value)).toBe(text)
})

test.each([
  ['a is of type Buffer', Buffer.from('hi')],
  ['a is of type Float32Array', new Float32Array(2)],
  ['a is of type ArrayBuffer', new ArrayBuffer(2)],
  ['a is of type Error', new Error('no')],
  ['a is of type RegExp', /a/],
  ['a is of type URLSearchParams', new URLSearchParams('a=1')],
  ['a is a function', () => 1],
  ['a is a symbol', Symbol('s')],
  ['a is an invalid Date', new Date('soon')],
  ['a[1] is undefined', [1, undefined]],
  ['a[0] is undefined', Array(2)],
  ['a.count is a named member of an array', Object.assign([1], { count: 1 })],
  ['a is of type Money, with private fields', new Money()],
  ['a is of type Order, with the getter or inherited member "total"', new Order()],
  ['a is of type Object, with the getter or inherited member "b"', Object.create({ b: 1 })],
  ['a.ids is of type Set', { toJSON: () => ({ ids: new Set() }) }],
])('refuses: %s', (message, a) => {
  expect(() => jsonText('output', { a })).toThrow(`output.${message}, which JSON cannot hold`)
})
