import type { JsonObject } from '../../common/json-types.ts'

export type Schema = JsonObject | boolean

/** Keywords whose subschemas see the same value as their parent does. */
export const IN_PLACE = ['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else', 'dependentSchemas', 'dependencies']

/** Keywords that hold subschemas under names of the author's choosing. */
export const NAMED = ['properties', 'patternProperties', 'dependentSchemas', 'dependencies', '$defs', 'definitions']

const LISTS = ['allOf', 'anyOf', 'oneOf', 'prefixItems']
const SINGLES = [
  ...['not', 'if', 'then', 'else', 'contains', 'propertyNames'],
  ...['additionalItems', 'additionalProperties', 'unevaluatedItems', 'unevaluatedProperties'],
]
export const WITH_SUBSCHEMAS = [...NAMED, ...LISTS, ...SINGLES, 'items']

const each = (keywords: string[], form: JsonObject): JsonObject =>
  Object.fromEntries(keywords.map((keyword) => [keyword, form]))
const bounds = (subjects: string[]): string[] => subjects.flatMap((subject) => [`min${subject}`, `max${subject}`])

const subschema = { type: ['object', 'boolean'] }
const names = { type: 'array', items: { type: 'string' } }
const typeName = { enum: ['null', 'boolean', 'integer', 'number', 'string', 'array', 'object'] }

/** The form of one level of a user's schema, as a schema. Unknown keywords are annotations, as the standard has it. */
export const FORM_OF_SCHEMA: JsonObject = {
  ...subschema,
  properties: {
    ...each(SINGLES, subschema),
    ...each(LISTS, { type: 'array', minItems: 1 }),
    ...each(NAMED, { type: 'object' }),
    ...each(['$id', '$ref', '$anchor', 'pattern', 'format'], { type: 'string' }),
    ...each(['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'], { type: 'number' }),
    ...each(bounds(['Length', 'Items', 'Properties', 'Contains']), { type: 'integer', minimum: 0 }),
    ...each(['$dynamicRef', '$recursiveRef'], { not: true, errorMessage: 'is not supported. Use $ref' }),
    type: { anyOf: [typeName, { type: 'array', minItems: 1, items: typeName }] },
    enum: { type: 'array', minItems: 1 },
    multipleOf: { type: 'number', exclusiveMinimum: 0 },
    uniqueItems: { type: 'boolean' },
    required: names,
    dependentRequired: { type: 'object', additionalProperties: names },
    dependencies: { type: 'object', additionalProperties: { items: { type: 'string' } } },
  },
}
