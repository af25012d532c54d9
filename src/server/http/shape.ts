/**
 * Checks requests against schemas/requests.schema.json. The schemas are interpreted, at a few microseconds a request,
 * because compiling them all would add some 30 ms to every cold start.
 */
import requests from '../../../schemas/requests.schema.json' with { type: 'json' }
import { refusalAt } from '../../common/field-path.ts'
import { isObject } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { Evaluation } from '../../definition/json-schema/evaluate.ts'
import { refusalOfFault } from '../../definition/schema-errors.ts'
import type { Requests } from '../../wire/generated.ts'

type SchemaName = keyof Requests

const OWN_SCHEMA = '#/$defs/'

const inlined = new Map<SchemaName, JsonObject>()

/** With every `$ref` replaced by its target. None of these schemas is recursive. */
function schemaOf(name: SchemaName): JsonObject {
  const inline = (_key: string, value: Json): Json => {
    if (!isObject(value) || typeof value.$ref !== 'string') return value
    // The other references are to definitions and guards, which their handlers give to src/definition to check.
    if (!value.$ref.startsWith(OWN_SCHEMA)) return { type: 'object' }
    return schemaOf(value.$ref.slice(OWN_SCHEMA.length) as SchemaName)
  }
  const schema: JsonObject = inlined.get(name) ?? JSON.parse(JSON.stringify(requests.$defs[name]), inline)
  inlined.set(name, schema)
  return schema
}

function fieldsOf({ properties }: JsonObject): [string, JsonObject][] {
  return Object.entries(properties ?? {})
}

export function propertiesOf(name: keyof Requests): Map<string, JsonObject> {
  return new Map(fieldsOf(schemaOf(name)))
}

/** Refuses a field that the route takes in its `other` part, and says where it goes. `project` may be in either. */
export function checkPlacement(
  value: unknown,
  own: keyof Requests,
  other: keyof Requests | undefined,
  home: string,
): void {
  if (!other || !isObject(value)) return
  for (const [key] of fieldsOf(schemaOf(other))) {
    if (key === 'project') continue
    if ((value[key] ?? null) !== null && !propertiesOf(own).has(key)) throw refusalAt([key], `belongs in ${home}`)
  }
}

/** Many clients write null for a field they have no value for. Where any JSON may stand, null is a value and stays. */
function dropNulls(schema: JsonObject, value: Json | undefined): void {
  const { items, required, additionalProperties } = schema
  if (Array.isArray(value) && isObject(items)) for (const item of value) dropNulls(items, item)
  if (!isObject(value)) return
  if (additionalProperties === false) {
    const known = new Map(fieldsOf(schema))
    for (const key of Object.keys(value)) if (value[key] === null && !known.has(key)) delete value[key]
  }
  const fields = isObject(additionalProperties)
    ? Object.keys(value).map((key): [string, JsonObject] => [key, additionalProperties])
    : fieldsOf(schema)
  for (const [key, field] of fields) {
    if (value[key] !== null) dropNulls(field, value[key])
    else if ((field.type ?? field.anyOf) && !(Array.isArray(required) && required.includes(key))) delete value[key]
  }
}

function withAnyItems(schema: JsonObject, list: string): JsonObject {
  const fields = fieldsOf(schema).map(([key, field]) => [key, key === list ? { ...field, items: {} } : field])
  return { ...schema, properties: Object.fromEntries(fields) }
}

/** Returns the value, or throws a Refusal that names its first mistake. The items of the list `batch` go unchecked. */
export function checkShape<Name extends keyof Requests>(name: Name, value: unknown, batch?: string): Requests[Name] {
  const schema = batch ? withAnyItems(schemaOf(name), batch) : schemaOf(name)
  const json = value as Json
  const firstFault = () => new Evaluation(json, []).firstFault(schema, json)
  if (firstFault()) {
    dropNulls(schema, json)
    const fault = firstFault()
    if (fault) throw refusalOfFault(fault, [])
  }
  return value as Requests[Name]
}
