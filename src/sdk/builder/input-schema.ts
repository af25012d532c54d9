/** The engine checks a start against JSON Schema alone, so a schema object must lose nothing in becoming one. */

import { type FieldPath, formatPlace } from '../../common/field-path.ts'
import { isObject, jsonEqual } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { DAY_MS } from '../../common/limits.ts'
import { WITH_SUBSCHEMAS } from '../../definition/json-schema/keywords.ts'
import { subschemasOf } from '../../definition/json-schema/survey.ts'
import { follow } from '../../definition/path.ts'
import { jsonText } from '../json-text.ts'
import type { InputSchema, SchemaObject } from './options.ts'
import { LOST_RULE, MARKING_OPTIONS } from './schema-rules.ts'

/** Names the rule that a subschema lacks. `twin` is what stands in its place in another writing of the schema. */
type Inspect = (schema: JsonObject, twin: JsonObject) => Json | undefined

/** Where the input and the output of a schema may differ though it changes no value that it is given. */
const DIFFER_BY_DEFAULTS = ['required', 'default', 'minItems', 'examples']
/** Moves the year, the month, the weekday and every part of the time. */
const CLOCK_SHIFT_MS = 403 * DAY_MS + 3_661_001

/** Gives the JSON Schema, or throws a TypeError that names the field and the rule that it would lose. */
export function toJsonSchema(workflowId: string, schema: InputSchema | undefined): unknown {
  if (!isSchemaObject(schema)) return schema
  const name = `the inputSchema of "${workflowId}"`
  const { vendor, jsonSchema } = schema['~standard']
  if (!jsonSchema) {
    throw new TypeError(`${name} cannot write itself as JSON Schema. Convert it with ${vendor}'s own converter first.`)
  }
  const libraryOptions = MARKING_OPTIONS.get(vendor)
  const write = (side: 'input' | 'output'): JsonObject => {
    try {
      return JSON.parse(jsonText('schema', jsonSchema[side]({ target: 'draft-2020-12', libraryOptions })))
    } catch (cause) {
      const reason = cause instanceof Error ? cause.message : cause
      throw new TypeError(`${name} has a rule that JSON Schema cannot hold: ${reason}`, { cause })
    }
  }
  const startedAt = Date.now()
  const written = write('input')
  const refuseAny = (other: JsonObject, inspect: Inspect): void => {
    const lost = findLost(written, other, ['input'], inspect)
    if (!lost) return
    const advice = 'The engine checks a start against JSON Schema alone. Move the rule into a step.'
    throw new TypeError(`${name} cannot be enforced: ${lost}. ${advice}`)
  }
  refuseAny(written, (part) => part[LOST_RULE])
  // `Date.now` itself, given as the function, escapes the shifted clock.
  const isNow = (value?: Json) => typeof value === 'number' && value > 0 && value >= startedAt && value <= Date.now()
  refuseAny(
    atAnotherTime(() => write('input')),
    ({ default: first }, { default: second }) =>
      jsonEqual(first, second) && !isNow(first) ? undefined : 'a default that is computed each time',
  )
  if (vendor !== 'zod') refuseAny(write('output'), findTransform)
  return written
}

function isSchemaObject(schema: InputSchema | undefined): schema is SchemaObject {
  return schema instanceof Object && '~standard' in schema
}

/** Whether what the schema gives out is described like what it takes in. Any library can be asked this. */
const findTransform: Inspect = (input, output) => {
  const keywords = Object.keys({ ...input, ...output }).filter(
    (keyword) => !WITH_SUBSCHEMAS.includes(keyword) && !DIFFER_BY_DEFAULTS.includes(keyword),
  )
  return keywords.every((keyword) => jsonEqual(input[keyword], output[keyword])) ? undefined : 'a transform'
}

function findLost(schema: Json, twin: Json | undefined, field: FieldPath, inspect: Inspect): string | undefined {
  if (!isObject(schema)) return undefined
  const rule = inspect(schema, isObject(twin) ? twin : {})
  if (rule) return `${formatPlace(field)} has ${rule}`
  for (const [part, steps] of subschemasOf(schema, WITH_SUBSCHEMAS)) {
    const lost = findLost(part, follow(twin, steps), fieldUnder(field, steps), inspect)
    if (lost) return lost
  }
  return undefined
}

/** The field that a subschema speaks of. Any item of an array is shown as the first, and a shared schema by its name. */
function fieldUnder(field: FieldPath, [keyword, name]: FieldPath): FieldPath {
  if (keyword === '$defs') return [String(name)]
  if (keyword === 'properties' || keyword === 'prefixItems' || keyword === 'items') return [...field, name ?? 0]
  return field
}

/**
 * A library does not tell whether a default is a function, and one that reads the clock gives the same answer twice
 * in a row. `read` is synchronous, so no other code sees the shifted clock.
 */
function atAnotherTime<Result>(read: () => Result): Result {
  const RealDate = Date
  const now = (): number => RealDate.now() + CLOCK_SHIFT_MS
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, parts) => Reflect.construct(target, parts.length > 0 ? parts : [now()]),
    get: (target, key) => (key === 'now' ? now : Reflect.get(target, key)),
  })
  try {
    return read()
  } finally {
    globalThis.Date = RealDate
  }
}
