// OpenAI's strict mode takes a subset of JSON Schema: an object at the root, every object closed, and every field
// required. An optional field is therefore asked for as "or null", and that null is taken out of the answer again.
import { isPlainObject } from '../copies.ts'
import { allowsNull, alternativesOf, isListed, type JsonSchema, keywordsOf, listOf, resolve } from './json-schema.ts'
import type { ResponseFormat } from './types.ts'

const MAX_NAME_CHARS = 64
const MAX_DEPTH = 10
const MAX_FIELDS = 5_000
const MAX_ENUM_VALUES = 1_000

/** Other rules are left out. The prompt still states them, and the transport still checks them. */
const KEPT_KEYWORDS =
  /^(type|title|description|enum|const|multipleOf|m(in|ax)imum|exclusiveM(in|ax)imum|m(in|ax)Items)$/
const KEPT_FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/
/** Lookaround, back references and Unicode properties. */
const UNSUPPORTED_IN_PATTERN = /\(\?[=!<]|\\[1-9kpP]/

/**
 * The most that can be demanded of a provider without its refusing the request or forbidding a right answer: a strict
 * schema, or else any JSON object, or else nothing.
 */
export function toStrictFormat({ type, name, schema }: ResponseFormat): Partial<ResponseFormat> | undefined {
  if (!schema) return { type }
  const alternatives = alternativesOf([schema], schema)
  if (!alternatives.every((alternative) => alternative.type === 'object')) return undefined
  const strict = alternatives.length === 1 ? toStrictSchema(keywordsOf(alternatives[0]), schema) : undefined
  if (!strict) return { type }
  return { type, name: name.replace(/[^\w-]/g, '_').slice(0, MAX_NAME_CHARS), schema: strict }
}

function toStrictSchema(top: JsonSchema, root: JsonSchema): JsonSchema | undefined {
  let expressible = true
  let fields = 0
  let enumValues = 0

  function convert(given: unknown, depth: number): JsonSchema {
    const schema = keywordsOf(given)
    const { $ref, allOf, anyOf = schema.oneOf } = schema
    const strict = Object.fromEntries(Object.entries(schema).filter(([keyword, value]) => isKept(keyword, value)))
    const types = listOf(schema.type)
    enumValues += listOf(schema.enum).length
    if (depth > MAX_DEPTH || ((allOf || anyOf) && schema.properties)) expressible = false
    if ($ref !== undefined) {
      if (!resolve($ref, root)) expressible = false
      return { $ref }
    }
    if (allOf) {
      if (listOf(allOf).length !== 1) expressible = false
      return convert(listOf(allOf)[0], depth)
    }
    if (anyOf) return { ...strict, anyOf: listOf(anyOf).map((alternative) => convert(alternative, depth)) }
    if (types.length === 0 || schema.prefixItems) expressible = false
    if (types.includes('array')) strict.items = convert(schema.items, depth)
    return types.includes('object') ? { ...strict, ...closeObject(schema, depth) } : strict
  }

  function closeObject(schema: JsonSchema, depth: number): JsonSchema {
    if (!schema.properties || schema.additionalProperties || schema.patternProperties) expressible = false
    const required = new Set(listOf(schema.required))
    const properties = mapValues(schema.properties, (field, name) => {
      const strict = convert(field, depth + 1)
      fields++
      return required.has(name) || allowsNull([field], root) ? strict : { anyOf: [strict, { type: 'null' }] }
    })
    return { properties, required: Object.keys(properties), additionalProperties: false }
  }

  const strict = convert(top, 0)
  for (const section of ['$defs', 'definitions']) {
    if (root[section]) strict[section] = mapValues(root[section], (definition) => convert(definition, 0))
  }
  return expressible && fields <= MAX_FIELDS && enumValues <= MAX_ENUM_VALUES ? strict : undefined
}

function isKept(keyword: string, value: unknown): boolean {
  if (keyword === 'format') return KEPT_FORMATS.test(String(value))
  return keyword === 'pattern' ? !UNSUPPORTED_IN_PATTERN.test(String(value)) : KEPT_KEYWORDS.test(keyword)
}

function mapValues(record: unknown, map: (value: unknown, name: string) => JsonSchema): JsonSchema {
  return Object.fromEntries(Object.entries(keywordsOf(record)).map(([name, value]) => [name, map(value, name)]))
}

/** Takes out each `null` that stands for an optional field left out. One that the schema allows is kept. */
export function dropUnsetFields(value: unknown, root: JsonSchema, schemas: unknown[] = [root]): unknown {
  if (schemas.length === 0 || typeof value !== 'object') return value
  const alternatives = alternativesOf(schemas, root)
  if (Array.isArray(value)) {
    const items = alternatives.flatMap((schema) => listOf(schema.items))
    return value.map((item) => dropUnsetFields(item, root, items))
  }
  if (!isPlainObject(value)) return value
  const shapes = alternatives.filter((schema) => mayDescribe(schema, value))
  const kept = Object.entries(value).flatMap(([name, member]) => {
    const fields = shapes.flatMap((shape) => listOf(ownField(shape, name)))
    const optional = shapes.some((shape) => ownField(shape, name) && !listOf(shape.required).includes(name))
    if (member === null && optional && !allowsNull(fields, root)) return []
    return [[name, dropUnsetFields(member, root, fields)]]
  })
  return Object.fromEntries(kept)
}

function ownField(shape: JsonSchema, name: string): unknown {
  const properties = keywordsOf(shape.properties)
  return Object.hasOwn(properties, name) ? properties[name] : undefined
}

/** Tells a union's members apart by their required fields and their tags. */
function mayDescribe(shape: JsonSchema, value: Record<string, unknown>): boolean {
  return listOf(shape.required)
    .map(String)
    .every((name) => Object.hasOwn(value, name) && isListed(value[name], keywordsOf(ownField(shape, name))))
}
