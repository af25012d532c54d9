import type { ErrorObject } from 'ajv'
import type { Refusal } from '../common/errors.ts'
import { type FieldPath, refusalAt } from '../common/field-path.ts'
import { clip, describeValue, isObject, sizeOf } from '../common/json.ts'
import type { Json, JsonObject } from '../common/json-types.ts'
import { listOf, nearestName, suggest } from '../common/nearest.ts'
import { followPointer } from './path.ts'

/** A value that fails one keyword of a schema. Ajv's errors and those of `input_schema` are both worded from this. */
export interface Fault {
  place: (string | number)[]
  keyword: string
  schema: JsonObject
  value: unknown
  /** The member that is missing, unknown or badly named. */
  key?: string
}

export function toFault(error: ErrorObject, root: unknown): Fault {
  const { place } = followPointer(root as Json, error.instancePath)
  const schema = isObject(error.parentSchema) ? error.parentSchema : {}
  const key = error.params.missingProperty ?? error.params.additionalProperty ?? error.propertyName
  return { place, keyword: error.keyword, schema, value: error.data, key }
}

/** `outer` is where the checked value itself sits. */
export function refusalOfFault(fault: Fault, outer: FieldPath): Refusal {
  const { keyword, schema, value, key } = fault
  const place = [...outer, ...fault.place]
  if (key === undefined) return refusalAt(place, complaintOf(fault))
  const known = Object.keys(isObject(schema.properties) ? schema.properties : {})
  const unknownField = (name: string): Refusal =>
    refusalAt([...place, name], `is not a known field. ${suggest(name, known)}`)
  if (keyword === 'additionalProperties' || keyword === 'unevaluatedProperties') return unknownField(key)
  if (!['required', 'dependencies', 'dependentRequired'].includes(keyword)) {
    const rule = isObject(schema.propertyNames) ? schema.propertyNames.patternErrorMessage : undefined
    return refusalAt(
      [...place, key],
      `is not an allowed name${typeof rule === 'string' ? `: it ${clip(rule, 300)}` : ''}`,
    )
  }
  // A misspelt name shows up as a missing one too, and the misspelling is the mistake.
  const isClosed = schema.additionalProperties === false && schema.patternProperties === undefined
  const stranger = isClosed && isObject(value) ? Object.keys(value).find((name) => !known.includes(name)) : undefined
  if (stranger !== undefined && nearestName(stranger, known) === key) return unknownField(stranger)
  return refusalAt([...place, key], 'is required')
}

const TYPE_NAMES: Record<string, string> = {
  array: 'an array',
  boolean: 'true or false',
  integer: 'a whole number',
  number: 'a number',
  object: 'an object',
  string: 'a string',
}

const NUMBER_BOUNDS: Record<string, string> = {
  minimum: 'at least',
  maximum: 'at most',
  exclusiveMinimum: 'more than',
  exclusiveMaximum: 'less than',
  multipleOf: 'a multiple of',
}

const SIZE_UNITS: Record<string, string> = { Length: 'character', Items: 'item', Properties: 'field' }

const FIXED_COMPLAINTS: Record<string, string> = {
  anyOf: 'matches none of the forms that the schema allows',
  oneOf: 'must match exactly one of the forms that the schema allows',
  contains: 'does not have the right number of items that match contains',
  not: 'has a form that the schema rules out',
  uniqueItems: 'must not hold the same item twice',
}

function complaintOf({ keyword, schema, value }: Fault): string {
  if (typeof schema.errorMessage === 'string') return clip(schema.errorMessage, 300)
  const bound = schema[keyword]
  const found = describeValue(value)
  const choices = (Array.isArray(bound) && keyword !== 'const' ? bound : [bound]).map((choice) =>
    keyword === 'type' ? (TYPE_NAMES[String(choice)] ?? 'null') : clip(JSON.stringify(choice ?? null), 200),
  )
  if (keyword === 'type' || keyword === 'const') return `must be ${choices.join(' or ')}, but is ${found}`
  if (keyword === 'enum') return `must be one of ${listOf(choices)}, but is ${found}`
  if (keyword === 'format') return `must be a valid ${bound}, but is ${found}`
  if (keyword === 'pattern') {
    const rule = typeof schema.patternErrorMessage === 'string' ? schema.patternErrorMessage : `must match ${bound}`
    return `${clip(rule, 300)}, but is ${found}`
  }
  if (NUMBER_BOUNDS[keyword]) return `must be ${NUMBER_BOUNDS[keyword]} ${bound}, but is ${found}`
  const unit = SIZE_UNITS[keyword.slice(3)]
  if (!unit) return FIXED_COMPLAINTS[keyword] ?? 'is not allowed'
  const side = keyword.startsWith('min') ? 'at least' : 'at most'
  return `must have ${side} ${bound} ${unit}${bound === 1 ? '' : 's'}, but has ${sizeOf(value)}`
}
