import { Validator } from '@cfworker/json-schema'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { RenderError } from '../../src/common/errors.ts'
import { formatPlace } from '../../src/common/field-path.ts'
import { canonicalJson, jsonBytes, setMember } from '../../src/common/json.ts'
import { parseJson } from '../../src/common/parse-json.ts'
import { checkGuard } from '../../src/definition/check-expressions.ts'
import { holds } from '../../src/definition/guard.ts'
import { checkInput, checkInputSchema } from '../../src/definition/input-schema.ts'
import { parsePath, readPath } from '../../src/definition/path.ts'
import { checkGuardForm } from '../../src/definition/schema.ts'
import { ANY, readsOf } from '../../src/definition/shapes.ts'
import { render } from '../../src/definition/template.ts'
import { validateDocument } from '../../src/definition/validate.ts'
import { everyField } from './every-field.ts'
import { always, refusalOf } from './support.ts'

const soup = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 })
const syntax = soup(
  ...'${ } $ { ?? input steps item . [ ] 0 " \\ a __proto__ constructor null 1e400 ( * , : \ud800'.split(' '),
)
const key = fc.oneof(
  fc.constantFrom('a', 'b', '__proto__', 'constructor', 'toString', 'length', ''),
  syntax,
  fc.string({ unit: 'binary' }),
)
const json = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(fc.constantFrom(null, true, false, 0, 1, -1, 0.5, 1e21), key),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
  ),
})).value

test('sizes, parsing and the canonical form agree with the built-in JSON', async () => {
  await always(json, (value) => {
    const text = JSON.stringify(value)
    expect(jsonBytes(value)).toBe(Buffer.byteLength(text))
    expect(JSON.stringify(parseJson(text))).toBe(`{"value":${text},"flaws":[]}`)
    expect(canonicalJson(JSON.parse(canonicalJson(value)))).toBe(canonicalJson(value))
  })
})

test('a whole number is kept exactly or reported', async () => {
  await always(fc.bigInt({ min: -(10n ** 20n), max: 10n ** 20n }), fc.nat(8), (whole, shift) => {
    const sent = String(whole / 10n ** BigInt(shift))
    const { value, flaws } = parseJson(sent)
    expect(flaws.length === 0).toBe(JSON.stringify(value) === sent)
  })
})

test('any text parses or is refused', async () => {
  await always(syntax, (text) => {
    expect([undefined, 'bad_request']).toContain(refusalOf(() => parseJson(text))?.error)
  })
})

test('every place in a value has a path that reads it', async () => {
  await always(
    fc.array(
      fc.oneof(
        fc.nat(3),
        key.map((name) => name.toWellFormed()).filter((name) => name.length < 120),
      ),
    ),
    (segments) => {
      const wrap = (inner, segment) =>
        typeof segment === 'number' ? [...Array(segment).fill(0), inner] : Object.fromEntries([[segment, inner]])
      const scope = { input: segments.reduceRight(wrap, 'found') }
      const path = formatPlace(['input', ...segments])
      expect(parsePath(path)).toEqual(['input', ...segments])
      expect(readPath(scope, path)).toBe('found')
      expect(render(`<\${${path}}>`, scope)).toBe('<found>')
    },
  )
})

test('data passes through a template unchanged', async () => {
  await always(json, (input) => {
    expect(JSON.stringify(render({ a: '${input}' }, { input }))).toBe(JSON.stringify({ a: input }))
  })
})

test('any template renders to JSON or throws a RenderError', async () => {
  await always(
    fc.oneof(
      json,
      syntax.map((text) => `\${input${text}}`),
    ),
    json,
    (template, input) => {
      let rendered = null
      try {
        rendered = render(template, { input, steps: input })
      } catch (error) {
        expect(error).toBeInstanceOf(RenderError)
      }
      expect(JSON.stringify(rendered)).toBeTypeOf('string')
    },
  )
})

test('a guard that passes validation has an answer, or fails for want of an order', async () => {
  const op = fc.constantFrom('eq', 'ne', 'lt', 'lte', 'gt', 'gte', 'in', 'exists', 'matches')
  const path = fc.oneof(fc.constantFrom('input', 'input.a', 'input[0]', 'input.constructor'), syntax)
  const comparison = fc.record({ path, op, value: json }, { requiredKeys: ['path', 'op'] })
  await always(
    fc.oneof(comparison, fc.record({ any: fc.array(comparison, { maxLength: 2 }) })),
    json,
    (guard, input) => {
      if (refusalOf(() => checkGuard(checkGuardForm(guard), [], readsOf({ input: ANY })))) return
      let answer: boolean
      try {
        answer = holds(guard, { input })
      } catch (error) {
        expect(error).toBeInstanceOf(RenderError)
        expect(error.message).toMatch(/^A guard cannot apply [lg]te?:/)
        return
      }
      expect(holds({ not: guard }, { input })).toBe(!answer)
    },
  )
})

test('eq means the same canonical JSON', async () => {
  await always(json, json, (input, other) => {
    for (const value of [other, JSON.parse(canonicalJson(input))]) {
      expect(holds({ path: 'input', op: 'eq', value }, { input })).toBe(canonicalJson(input) === canonicalJson(value))
    }
  })
})

function slotsOf(value) {
  if (typeof value !== 'object' || value === null) return []
  return Object.keys(value).flatMap((name) => [[value, name], ...slotsOf(value[name])])
}

test('a damaged definition is accepted, or refused by field in a short message', async () => {
  const damage = fc.tuple(fc.nat(10_000), fc.constantFrom('replace', 'copy', 'remove', 'add'), key, json)
  await always(fc.array(damage, { minLength: 1, maxLength: 3 }), (damages) => {
    const document = JSON.parse(JSON.stringify(everyField))
    for (const [position, how, name, value] of damages) {
      const slots = slotsOf(document)
      const [parent, slot] = slots[position % slots.length]
      const [donor, donorSlot] = slots[(position * 7) % slots.length]
      const replacement = JSON.parse(JSON.stringify(how === 'copy' ? donor[donorSlot] : value))
      if (how !== 'remove') setMember(parent, how === 'add' && !Array.isArray(parent) ? name : slot, replacement)
      else if (Array.isArray(parent)) parent.splice(Number(slot), 1)
      else delete parent[slot]
    }
    const refusal = refusalOf(() => validateDocument(document))
    if (!refusal) return
    expect(refusal.message.startsWith(`${refusal.field} `)).toBe(true)
    expect(refusal.message.length).toBeLessThan(1_000)
  })
})

test('input_schema gives the verdicts of an independent validator', async () => {
  const name = fc.constantFrom('a', 'b', 'ab')
  const small = fc.nat(2)
  const value = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.oneof(small, name, fc.constantFrom(null, true, 0.5)),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(name, tie('value'), { noNullPrototype: true }),
    ),
  })).value
  const pick = (keywords, operand) => fc.tuple(fc.constantFrom(...keywords.split(' ')), operand)
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof({ maxDepth: 3, depthSize: 'xlarge' }, fc.boolean(), {
      weight: 8,
      arbitrary: fc.array(tie('keyword'), { minLength: 1, maxLength: 3 }).map(Object.fromEntries),
    }),
    keyword: fc.oneof(
      pick('type', fc.constantFrom('null', 'boolean', 'integer', 'number', 'string', 'array', 'object')),
      pick(
        'minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems minProperties maxProperties',
        small,
      ),
      pick('const', value),
      pick('pattern', name),
      pick('uniqueItems', fc.boolean()),
      pick('required enum', fc.uniqueArray(name, { minLength: 1, maxLength: 2 })),
      pick(
        'not if then else items contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties',
        tie('schema'),
      ),
      pick('allOf anyOf oneOf prefixItems', fc.array(tie('schema'), { minLength: 1, maxLength: 2 })),
      pick(
        'properties patternProperties dependentSchemas',
        fc.dictionary(name, tie('schema'), { noNullPrototype: true }),
      ),
    ),
  }))
  await always(schema, fc.array(value, { minLength: 10, maxLength: 10 }), (rules, inputs) => {
    checkInputSchema(rules, new Set())
    const reference = new Validator(structuredClone(rules), '2020-12')
    for (const input of inputs)
      expect(refusalOf(() => checkInput(rules, input)) === undefined).toBe(reference.validate(input).valid)
  })
})
