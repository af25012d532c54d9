import { refusalAt } from '../../common/field-path.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { Requests } from '../../wire/generated.ts'
import { TAG_PARAMETER as TAG } from '../../wire/tags.ts'
import { checkPlacement, checkShape, propertiesOf } from './shape.ts'

const NOT_FILTERS = ['limit', 'order', 'count_up_to']

/** Text that is not of the declared type stays text, for the schema to refuse by name. */
function typed(text: string, { type, anyOf }: JsonObject = {}): Json {
  if (type === 'integer' && /^-?\d{1,16}$/.test(text)) return Number(text)
  if (type === 'boolean' && /^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true'
  // It takes one value or several.
  if (anyOf && text.includes(',')) return text.split(',').map((item) => item.trim())
  return text
}

/**
 * An empty filter or project is left for the schema to refuse: it is most often a variable that was never set, and
 * without it the request would reach every run, or another project. Any other empty parameter counts as absent.
 */
function isAbsent(name: keyof Requests, key: string, text: string, schema: JsonObject | undefined): boolean {
  if (text !== '') return false
  if (key === 'cursor') return true
  if (name !== 'RunsQuery') return schema?.type !== 'string'
  return schema ? NOT_FILTERS.includes(key) : !key.startsWith(TAG)
}

/** A query spells each of `tags` as a parameter of its own: `tag.order=A-1`. */
function withTags(query: Map<string, Json>): JsonObject {
  if (query.has('tags')) throw refusalAt(['tags'], `is spelt ${TAG}NAME=VALUE in a query, once for each tag`)
  const tags = [...query].flatMap(([key, value]) => (key.startsWith(TAG) ? [[key.slice(TAG.length), value]] : []))
  const others = Object.fromEntries([...query].filter(([key]) => !key.startsWith(TAG)))
  return tags.length > 0 ? { ...others, tags: Object.fromEntries(tags) } : others
}

export function readQuery<Name extends keyof Requests>(name: Name, url: string, body?: keyof Requests): Requests[Name] {
  if (!url.includes('?')) return {} as Requests[Name]
  const properties = propertiesOf(name)
  const query = new Map<string, Json>()
  for (const [key, text] of new URL(url).searchParams) {
    const schema = properties.get(key)
    if (isAbsent(name, key, text, schema)) continue
    const value = typed(text, schema)
    if (String(query.get(key) ?? value) !== String(value))
      throw refusalAt([key], `is given twice, with different values${schema?.anyOf ? '; join them with a comma' : ''}`)
    query.set(key, value)
  }
  const fields = properties.has('tags') ? withTags(query) : Object.fromEntries(query)
  checkPlacement(fields, name, body, 'the JSON body, not the query string')
  return checkShape(name, fields)
}
