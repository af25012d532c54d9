/** The form for an input schema that describes an object: a field for each of its properties. */
import { isObject } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { Schema } from '../../definition/json-schema/keywords.ts'
import { survey } from '../../definition/json-schema/survey.ts'
import { messageOf } from '../../sdk/errors.ts'
import { readJson } from '../parts/dialog.tsx'

export interface InputField {
  name: string
  /** What is typed is the value itself. Otherwise it is the value's JSON. */
  isText: boolean
  /** The JSON of each value, if there are only a few. */
  choices?: string[]
  /** Its type, whether it is required, and its default. */
  terms: string
  description?: string
}

/** What has been typed, by field. */
export type Typed = ReadonlyMap<string, string>

export function fieldsOf(schema: Schema | undefined): InputField[] {
  if (!isObject(schema)) return []
  const targets = survey(schema)
  const resolved = (part: Json | undefined): JsonObject =>
    isObject(part) ? { ...resolved(targets.get(part)), ...part } : {}
  const { properties, required } = resolved(schema)
  return Object.entries(isObject(properties) ? properties : {}).map(([name, property]) =>
    fieldOf(name, resolved(property), Array.isArray(required) && required.includes(name)),
  )
}

function fieldOf(name: string, schema: JsonObject, isRequired: boolean): InputField {
  const types = [schema.type ?? []].flat()
  const only = types.filter((type) => type !== 'null').join()
  const values = 'const' in schema ? [schema.const] : (schema.enum ?? (only === 'boolean' && [true, false]))
  const choices = Array.isArray(values) ? values.map((value) => JSON.stringify(value)) : undefined
  const isText = only === 'string' && !choices
  const form = isText || choices || ['number', 'integer'].includes(only) ? only : `JSON ${types.join(' or ')}`.trim()
  const fallback = 'default' in schema ? `default ${JSON.stringify(schema.default)}` : isRequired && 'required'
  const description = schema.description ?? schema.title
  return {
    name,
    isText,
    choices,
    terms: [schema.format ?? form, fallback].filter(Boolean).join(', '),
    description: typeof description === 'string' ? description : undefined,
  }
}

function filledIn(fields: InputField[], typed: Typed): [name: string, json: string][] {
  return fields.flatMap(({ name, isText }): [string, string][] => {
    const text = typed.get(name) ?? ''
    return text.trim() ? [[name, isText ? JSON.stringify(text) : text.trim()]] : []
  })
}

/** An empty field is left out, and an empty form is no input, so the engine applies the schema's defaults. */
export function inputOf(fields: InputField[], typed: Typed): Json | undefined {
  const members = filledIn(fields, typed).map(([name, json]) => {
    try {
      return [name, readJson(json)]
    } catch (error) {
      throw new Error(`${name}: ${messageOf(error)}`)
    }
  })
  return members.length > 0 ? Object.fromEntries(members) : undefined
}

/** The same input as text to edit. A field that is not yet valid is carried over as it is. */
export function inputTextOf(fields: InputField[], typed: Typed): string {
  const lines = filledIn(fields, typed).map(([name, json]) => `  ${JSON.stringify(name)}: ${json}`)
  return lines.length > 0 ? `{\n${lines.join(',\n')}\n}` : ''
}
