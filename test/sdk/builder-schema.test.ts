import { workflow } from 'stepward'
import * as v from 'valibot'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { checkInput } from '../../src/definition/input-schema.ts'
import { validateDocument } from '../../src/definition/validate.ts'

const storedSchema = (inputSchema) => validateDocument(workflow({ id: 'w', inputSchema }).document()).body.input_schema

test.each([
  ['a refinement', z.number().refine((n) => n > 0)],
  [
    'a refinement',
    z
      .object({})
      .superRefine(() => {})
      .optional(),
  ],
  ['a transform', z.string().transform(Number)],
  ['a transform', z.preprocess(String, z.string())],
  ['a transform', z.stringbool()],
  ['a coercion', z.coerce.number()],
  ['a catch', z.number().catch(0)],
  ['a rule that rewrites the value', z.string().trim().min(1).nullable()],
  ['a default that is computed each time', z.string().default(() => crypto.randomUUID())],
  ['a default that is computed each time', z.number().default(Date.now)],
  ['a default that is computed each time', z.string().default(() => new Date().toISOString().slice(0, 10))],
  ['a pattern with the flags "i"', z.string().regex(/a/i)],
  ["a URL's protocol", z.httpUrl()],
  ['the format jwt', z.jwt()],
  ['the format iban', z.iban()],
  ['the format even', z.stringFormat('even', (text) => text.length % 2 === 0)],
  ['the type date', z.date()],
  ['a refinement', z.looseRecord(z.string().regex(/a/).refine(Boolean), z.int())],
  ['a bound on the numeric keys', z.record(z.number().min(5), z.int())],
  ['a default for every key', z.record(z.enum(['a']), z.int().default(0))],
])('refuses %s by its field (%#)', (rule, field) => {
  const inputSchema = z.object({ lines: z.array(z.object({ field })) })
  expect(() => workflow({ id: 'w', inputSchema })).toThrow(`"w" cannot be enforced: input.lines[0].field has ${rule}`)
})

test('names a shared schema that has such a rule', () => {
  const money = z.object({ cents: z.coerce.number() }).meta({ id: 'Money' })
  expect(() => storedSchema(z.object({ price: money }))).toThrow('Money.cents has a coercion')
})

test('a schema whose rules all hold is stored as its library writes it, and the clock is left as it was', () => {
  const RealDate = Date
  const shape = z.strictObject({
    to: z.email().describe('Who gets it'),
    every: z.iso.duration().default('P1D'),
    tags: z.array(z.string().min(1).startsWith('#')).default(() => []),
    size: z.int().positive().multipleOf(2).brand('size').readonly(),
    by: z.record(z.string(), z.union([z.literal(1), z.enum(['a']), z.null()])).optional(),
  })
  expect(storedSchema(shape)).toEqual(z.toJSONSchema(shape, { io: 'input' }))
  expect(Date).toBe(RealDate)
})

test('a URL stays one when it has a pattern too', () => {
  const schema = storedSchema(z.url().regex(/^https:/))
  expect(checkInput(schema, 'https://example.com')).toBe('https://example.com')
  expect(() => checkInput(schema, 'https://')).toThrow('valid uri')
  expect(() => checkInput(schema, 'ftp://example.com')).toThrow('must match')
})

const library = (input, output) => ({ '~standard': { vendor: 'other', jsonSchema: { input, output } } })
const holding =
  (n, rest = {}) =>
  () => ({ type: 'object', properties: { n }, ...rest })

test('another library is refused if its output is not its input, give or take the defaults', () => {
  const input = holding({ type: 'string', default: '1' })
  expect(storedSchema(library(input, holding({ type: 'string' }, { required: ['n'] })))).toEqual(input())
  expect(() => storedSchema(library(input, holding({ type: 'number' })))).toThrow('input.n has a transform')
  const unwritable = () => {
    throw new Error('n is a morph')
  }
  expect(() => storedSchema(library(input, unwritable))).toThrow('JSON Schema cannot hold: n is a morph')
})

test('a schema that cannot write JSON Schema is refused', () => {
  expect(() => storedSchema(v.object({}))).toThrow("Convert it with valibot's own converter")
})
