import { isPlainObject } from '../copies.ts'

export type JsonSchema = Record<string, unknown>

/** A schema's keywords. `true` and other values that are no object set none. */
export function keywordsOf(schema: unknown): JsonSchema {
  return isPlainObject(schema) ? schema : {}
}

export function listOf(value: unknown): unknown[] {
  return value === undefined ? [] : [value].flat()
}

/** The target of `#`, `#/$defs/name` or `#/definitions/name`, which are the references that strict mode knows. */
export function resolve(reference: unknown, root: JsonSchema): unknown {
  if (reference === '#') return root
  const [, section = '', name = ''] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(reference)) ?? []
  return keywordsOf(root[section])[name]
}

/** The plain schemas that a value may fit, with references followed and unions opened. */
export function alternativesOf(schemas: unknown[], root: JsonSchema): JsonSchema[] {
  const found: JsonSchema[] = []
  const pending = new Set(schemas)
  for (const schema of pending) {
    const keywords = keywordsOf(schema)
    const { $ref, anyOf, oneOf, allOf } = keywords
    const inner = $ref === undefined ? listOf(anyOf ?? oneOf ?? allOf) : [resolve($ref, root)]
    if (inner.length === 0 || keywords.properties) found.push(keywords)
    for (const alternative of inner) pending.add(alternative)
  }
  return found
}

export function allowsNull(schemas: unknown[], root: JsonSchema): boolean {
  return alternativesOf(schemas, root).some(
    (schema) => listOf(schema.type ?? 'null').includes('null') && isListed(null, schema),
  )
}

/** False if the schema has a `const` or an `enum`, and the value is not in it. */
export function isListed(value: unknown, schema: JsonSchema): boolean {
  return 'const' in schema ? schema.const === value : !Array.isArray(schema.enum) || schema.enum.includes(value)
}
