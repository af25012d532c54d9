import { expect, test } from 'vitest'
import { z } from 'zod'
import { checkInput, checkInputSchema } from '../../src/definition/input-schema.ts'
import { nested, refusalOf } from './support.ts'

/** Also checks that the argument is left alone, and that a second check changes nothing. */
function filled(schema, input) {
  checkInputSchema(schema, new Set())
  const before = JSON.stringify([schema, input])
  const result = checkInput(schema, input)
  expect(JSON.stringify([schema, input])).toBe(before)
  expect(checkInput(schema, result)).toEqual(result)
  return result
}

const line = z.object({ sku: z.string(), quantity: z.int().default(1) })
const tree = z.object({
  open: z.boolean().default(false),
  get children() {
    return z.array(tree).default([])
  },
})
const payment = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('card'), capture: z.boolean().default(true) }),
  z.object({ kind: z.literal('bank'), days: z.int().default(3) }),
])

test.each([
  ['a missing field', z.object({ dryRun: z.boolean().default(true) }), {}],
  [
    'a field that is given',
    z.object({ a: z.boolean().default(true), b: z.int().nullable().default(1) }),
    { a: false, b: null },
  ],
  ['array items', z.array(line), [{ sku: 'a' }, { sku: 'b', quantity: 2 }]],
  ['a record', z.record(z.string(), line), { first: { sku: 'a' } }],
  ['a tuple', z.tuple([line, z.int().default(7)]), [{ sku: 'a' }]],
  ['an optional object', z.object({ a: line.optional(), b: line.nullable() }), { b: { sku: 'a' } }],
  ['a wrapped default', z.object({ a: z.int().default(1).nullable(), b: z.int().default(2).optional() }), {}],
  ['a shared schema', z.object({ a: z.int().default(1).meta({ id: 'count' }) }), {}],
  ['a prefault', z.object({ line: line.prefault({ sku: 'a' }) }), {}],
  ['a recursive schema', tree, { children: [{ children: [{}] }] }],
  ['a tagged union', z.array(payment), [{ kind: 'bank' }, { kind: 'card' }]],
  ['the first form that fits', z.union([line, z.object({ a: z.int().default(1) }), tree]), {}],
  ['an intersection', z.intersection(line, tree), { sku: 'a' }],
  ['a default that breaks its own rule', z.object({ note: z.string().min(1).default('') }), {}],
  ['no input', line.default({ sku: 'a', quantity: 5 }), undefined],
])('fills in what Zod does: %s', (_name, shape, input) => {
  expect(filled(z.toJSONSchema(shape, { io: 'input' }), input)).toEqual(shape.parse(input))
})

test('a field that is required and has a default may be left out', () => {
  const shape = z.array(payment)
  expect(filled(z.toJSONSchema(shape), [{ kind: 'bank' }])).toEqual([{ kind: 'bank', days: 3 }])
})

const has = (defaults, rest = {}) => ({
  properties: Object.fromEntries(Object.entries(defaults).map(([key, value]) => [key, { default: value }])),
  ...rest,
})

test.each([
  ['no input and no schema', true, undefined, {}],
  ['no input', has({ a: 1 }), undefined, { a: 1 }],
  ['null, which is an input', has({ a: 1 }), null, null],
  ["Python's None", { properties: { n: { type: 'integer', default: null } } }, {}, { n: null }],
  ['the form that names most fields', { anyOf: [has({ a: 1 }), has({ b: 2, c: 3 })] }, { b: 0 }, { b: 0, c: 3 }],
  [
    'a condition on a default',
    has({ a: 1 }, { if: { required: ['a'] }, else: false, dependentSchemas: { a: has({ b: 2 }) } }),
    {},
    { a: 1, b: 2 },
  ],
  ['the other side of a condition', { if: { required: ['a'] }, else: has({ b: 2 }) }, {}, { b: 2 }],
  [
    'a default that brings in another',
    { allOf: [{ dependentSchemas: { a: has({ b: 2 }) } }, has({ a: 1 })] },
    {},
    { a: 1, b: 2 },
  ],
  [
    'names of the prototype',
    JSON.parse('{"properties":{"__proto__":{"default":1},"constructor":{"default":2}}}'),
    {},
    JSON.parse('{"__proto__":1,"constructor":2}'),
  ],
])('fills in: %s', (_name, schema, input, expected) => {
  expect(JSON.stringify(filled(schema, input))).toBe(JSON.stringify(expected))
})

test('each use of a default is a copy', () => {
  const schema = { items: has({ tags: [] }) }
  checkInput(schema, [{}])[0].tags.push('mine')
  expect(checkInput(schema, [{}])).toEqual([{ tags: [] }])
})

const tag = (kind) => ({ properties: { kind: { const: kind, default: kind } } })

test.each([
  [
    'a wrong value beside a default',
    { properties: { n: { type: 'integer', default: 1 } } },
    { n: null },
    'input.n must',
  ],
  ['a choice that only a default would settle', { oneOf: [tag('a'), tag('b')] }, {}, 'exactly one'],
  ['defaults that never end', { properties: { next: { $ref: '#', default: {} } } }, {}, 'schemas deep'],
  ['a result past the size limit', { items: has({ a: 'x'.repeat(50_000) }) }, Array(100).fill({}), '4 MiB'],
  ['a result far past it', { items: has({ a: 'x'.repeat(500_000) }) }, Array(100_000).fill({}), 'too much work'],
])('refuses %s', (_name, schema, input, message) => {
  expect(refusalOf(() => checkInput(schema, input))?.message).toContain(message)
})

test('fills a schema that branches at every level of the input', () => {
  const level = { items: { $ref: '#' } }
  const input = JSON.parse(JSON.stringify(nested(90)).replace('[]', '[{}]'))
  expect(JSON.stringify(filled(has({ a: 1 }, { allOf: [level, { ...level }] }), input))).toContain('[{"a":1}]')
})

test('fills 100,000 items of a union', () => {
  const input = Array.from({ length: 100_000 }, () => ({ kind: 'bank' }))
  expect(checkInput(z.toJSONSchema(z.array(payment), { io: 'input' }), input).at(-1)).toEqual({ kind: 'bank', days: 3 })
})
