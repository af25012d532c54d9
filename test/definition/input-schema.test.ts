import { expect, test } from 'vitest'
import { z } from 'zod'
import { checkInput, checkInputSchema } from '../../src/definition/input-schema.ts'
import { nested, refusalOf } from './support.ts'

const refusalOfSchema = (schema) => refusalOf(() => checkInputSchema(schema, new Set()))
function refusalOfInput(schema, input) {
  checkInputSchema(schema, new Set())
  return refusalOf(() => checkInput(schema, input))
}

const tagged = (kind, field) => ({
  properties: { kind: { const: kind } },
  required: ['kind'],
  additionalProperties: field,
})

test.each([
  [
    { properties: { lines: { items: { required: ['sku'] } } } },
    { lines: [{ sku: 1 }] },
    { lines: [{}] },
    'input.lines[0].sku is required',
  ],
  [{ type: 'object' }, undefined, null, 'input must be an object, but is null'],
  [{ type: ['integer', 'null'] }, null, 1.5, 'a whole number or null'],
  [{ required: ['constructor'] }, { constructor: 1 }, {}, 'input.constructor is required'],
  [
    { properties: { name: true }, additionalProperties: false },
    { name: 1 },
    { nmae: 1 },
    'input.nmae is not a known field. Did you mean name?',
  ],
  [
    { patternProperties: { '^x-': { type: 'string' } } },
    { 'x-a': '', b: 1 },
    { 'x-a': 1 },
    'input.x-a must be a string',
  ],
  [{ propertyNames: { maxLength: 1 } }, { a: 1 }, { ab: 1 }, 'input.ab is not an allowed name'],
  [{ dependentRequired: { a: ['b'] } }, { b: 1 }, { a: 1 }, 'input.b is required'],
  [{ maxLength: 1 }, '😀', 'ab', 'at most 1 character, but has 2'],
  [{ multipleOf: 0.01 }, 19.99, 19.991, 'a multiple of 0.01'],
  [{ format: 'date-time' }, '2030-01-01T00:00:00Z', '2030-02-30T00:00:00Z', 'a valid date-time'],
  [{ format: 'email' }, 'a@example.com', 'a@', 'a valid email'],
  [{ pattern: '^\\u00e9\\p{L}$' }, 'éß', 'é1', 'must match'],
  [{ pattern: '^(?!a|b)(?=.*[)\\d])(c|\\w)+$' }, 'c1', 'b1', 'must match'],
  [{ pattern: '^(a+)+$' }, 'aa', `${'a'.repeat(100_000)}!`, 'must match'],
  [
    { patternProperties: { '^(a+)+$': true }, additionalProperties: false },
    { aa: 1 },
    { [`${'a'.repeat(9_000)}!`]: 1 },
    'not a known field',
  ],
  [
    { uniqueItems: true },
    [1, '1', [1]],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
    'twice',
  ],
  [{ prefixItems: [true], items: false }, [1], [1, 2], 'input[1] is not allowed'],
  [{ items: [true], additionalItems: { const: 0 } }, [1, 0], [1, 2], 'input[1] must be 0'],
  [
    { oneOf: [tagged('a', { type: 'string' }), tagged('b', { type: 'number' })] },
    { kind: 'b', n: 1 },
    { kind: 'b', n: '' },
    'input.n must be a number',
  ],
  [
    { allOf: [{ properties: { a: true } }], unevaluatedProperties: false },
    { a: 1 },
    { a: 1, b: 2 },
    'input.b is not a known field',
  ],
  [{ type: 'array', items: { $ref: '#' } }, nested(100), [[[1]]], 'input[0][0][0] must be an array'],
  [{ $ref: '#n', $defs: { a: { $anchor: 'n', minimum: 1 } } }, 1, 0, 'at least 1'],
  [{ $ref: '#/definitions/a~1b%20c', definitions: { 'a/b c': { minimum: 1 } } }, 1, 0, 'at least 1'],
  [{ $id: 'https://example.com/a', $ref: 'b', $defs: { b: { $id: 'b', minimum: 1 } } }, 1, 0, 'at least 1'],
])('%j takes one value and names the fault in another', (schema, good, bad, message) => {
  expect(refusalOfInput(schema, good)).toBeUndefined()
  const refusal = refusalOfInput(schema, bad)
  expect(refusal).toMatchObject({ error: 'bad_request', message: expect.stringContaining(message) })
  expect(refusal.message.startsWith(`${refusal.field} `)).toBe(true)
})

test('takes what a schema generator writes', () => {
  const shape = z.object({
    to: z.email(),
    id: z.uuid(),
    at: z.iso.datetime(),
    site: z.url(),
    host: z.hostname(),
    n: z.int().nullable(),
  })
  const schema = z.toJSONSchema(shape)
  const input = {
    to: 'a@example.com',
    id: crypto.randomUUID(),
    at: '2030-01-01T00:00:00Z',
    site: 'https://example.com',
    host: 'example.com',
    n: null,
  }
  expect(refusalOfInput(schema, input)).toBeUndefined()
  expect(refusalOfInput(schema, { ...input, to: 'a..b@example.com' })?.field).toBe('input.to')
})

const doubling = Object.fromEntries(
  Array.from({ length: 40 }, (_, n) => [n, n === 0 ? {} : { allOf: Array(2).fill({ $ref: `#/$defs/${n - 1}` }) }]),
)

test.each([
  [{ properties: { a: { minLength: '1' } } }, 'input_schema.properties.a.minLength', 'a whole number'],
  [{ properties: { a: 'string' } }, 'input_schema.properties.a', 'must be an object'],
  [{ required: 'a' }, 'input_schema.required', 'an array'],
  [{ type: 'int' }, 'input_schema.type', 'must be one of'],
  [{ anyOf: [] }, 'input_schema.anyOf', 'at least 1 item'],
  [{ items: { pattern: '(' } }, 'input_schema.items.pattern', 'not a usable pattern'],
  [{ pattern: '^(?!a)b|c' }, 'input_schema.pattern', 'lookaround'],
  [{ patternProperties: { '(a)\\1': true } }, 'input_schema.patternProperties', 'backreferences'],
  [{ $ref: '#/$defs/none' }, 'input_schema.$ref', 'no schema inside'],
  [{ $ref: '#/default', default: { required: 1 } }, 'input_schema.$ref', 'no schema inside'],
  [{ $ref: 'https://example.com/a.json' }, 'input_schema.$ref', 'Nothing is fetched'],
  [{ $ref: '#%' }, 'input_schema.$ref', 'URI reference'],
  [{ $dynamicRef: '#a' }, 'input_schema.$dynamicRef', 'not supported'],
  [{ anyOf: [{ not: { $ref: '#' } }] }, 'input_schema', 'back to itself'],
  [{ $ref: '#/$defs/39', $defs: doubling }, 'input_schema', 'the limit is 50000'],
])('refuses a broken schema (%#)', (schema, field, message) => {
  expect(refusalOfSchema(schema)).toEqual({ error: 'bad_request', field, message: expect.stringContaining(message) })
})

test('checks a schema that branches at every level of the input', () => {
  const level = { items: { $ref: '#' } }
  expect(refusalOfInput({ allOf: [level, { ...level }] }, nested(100))).toBeUndefined()
})

test('gives up on work that is out of proportion to the input', () => {
  const schema = { items: { allOf: Array(1_000).fill({ type: 'integer' }) } }
  expect(refusalOfInput(schema, Array(10_000).fill(0))?.message).toContain('too much work')
})

test('checks 200,000 items for repeats', () => {
  expect(
    refusalOfInput(
      { uniqueItems: true },
      Array.from({ length: 200_000 }, (_, n) => n),
    ),
  ).toBeUndefined()
})
