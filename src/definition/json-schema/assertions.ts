import { canonicalJson, jsonBytes, jsonEqual, sizeOf } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { fitsFormat } from './formats.ts'
import type { Spend } from './members.ts'
import { fitsPattern } from './patterns.ts'

/** Whether a value passes one keyword. The operand's type was checked when the schema was stored. */
type Assertion = (value: Json, operand: never, spend: Spend) => boolean

function hasType(value: Json, type: string): boolean {
  if (type === 'integer') return Number.isInteger(value)
  return type === (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value)
}

function isSame(value: Json, constant: Json, spend: Spend): boolean {
  if (typeof constant === 'object') spend((jsonBytes(constant) + sizeOf(value)) / 8)
  return jsonEqual(constant, value)
}

const spellingsOfEnum = new WeakMap<Json[], Set<string>>()

function isAmong(value: Json, choices: Json[], spend: Spend): boolean {
  const spellings = spellingsOfEnum.get(choices) ?? new Set(choices.map(canonicalJson))
  spellingsOfEnum.set(choices, spellings)
  const spelling = canonicalJson(value)
  spend(spelling.length / 8)
  return spellings.has(spelling)
}

const ofNumber =
  (passes: (value: number, bound: number) => boolean): Assertion =>
  (value, bound) =>
    typeof value !== 'number' || passes(value, bound)

const ofText =
  (passes: (text: string, operand: string) => boolean): Assertion =>
  (value, operand, spend) => {
    if (typeof value !== 'string') return true
    spend(2 + value.length / 8)
    return passes(value, operand)
  }

function sizeBounds(subject: string, type: string): [string, Assertion][] {
  const bound =
    (sign: number): Assertion =>
    (value, limit: number, spend) => {
      if (!hasType(value, type)) return true
      const size = sizeOf(value)
      spend(size / 8)
      return sign * size <= sign * limit
    }
  return [
    [`min${subject}`, bound(-1)],
    [`max${subject}`, bound(1)],
  ]
}

/** Allows for binary rounding, so that 19.99 is a multiple of 0.01. */
function isMultiple(value: number, step: number): boolean {
  if (Number.isInteger(step)) return value % step === 0
  const quotient = value / step
  return Math.abs(quotient - Math.round(quotient)) <= Math.abs(quotient) * 2 * Number.EPSILON
}

function hasNoRepeats(value: Json, isAsked: boolean, spend: Spend): boolean {
  if (!isAsked || !Array.isArray(value)) return true
  spend(jsonBytes(value) / 4)
  return new Set(value.map(canonicalJson)).size === value.length
}

/** The keywords that judge a value with no subschema, in the order they are tried. */
const ASSERTIONS: [string, Assertion][] = [
  [
    'type',
    (value, type: string | string[]) =>
      Array.isArray(type) ? type.some((one) => hasType(value, one)) : hasType(value, type),
  ],
  ['const', isSame],
  ['enum', isAmong],
  ['minimum', ofNumber((value, bound) => value >= bound)],
  ['maximum', ofNumber((value, bound) => value <= bound)],
  ['exclusiveMinimum', ofNumber((value, bound) => value > bound)],
  ['exclusiveMaximum', ofNumber((value, bound) => value < bound)],
  ['multipleOf', ofNumber(isMultiple)],
  ...sizeBounds('Length', 'string'),
  ...sizeBounds('Items', 'array'),
  ...sizeBounds('Properties', 'object'),
  ['format', ofText(fitsFormat)],
  ['pattern', ofText((text, pattern) => fitsPattern(pattern, text))],
  ['uniqueItems', hasNoRepeats],
]

const assertionsOfSchema = new WeakMap<JsonObject, typeof ASSERTIONS>()

/** The first of those keywords that the value fails. */
export function failedKeyword(schema: JsonObject, value: Json, spend: Spend): string | undefined {
  let present = assertionsOfSchema.get(schema)
  if (!present) {
    present = ASSERTIONS.filter(([keyword]) => schema[keyword] !== undefined)
    assertionsOfSchema.set(schema, present)
  }
  return present.find(([keyword, passes]) => !passes(value, schema[keyword] as never, spend))?.[0]
}
