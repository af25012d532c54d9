import { refusalAt } from '../../common/field-path.ts'
import type { Requests } from './requests.ts'
import { checkPlacement, checkShape, propertiesOf } from './shape.ts'

/** Text that is not of the declared type stays text, for the schema to refuse by name. */
function typed(text: string, type: unknown): string | number | boolean {
  if (type === 'integer' && /^-?\d{1,16}$/.test(text)) return Number(text)
  if (type === 'boolean' && /^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true'
  return text
}

/** An empty parameter counts as absent. */
export function readQuery<Name extends keyof Requests>(name: Name, url: string, body?: keyof Requests): Requests[Name] {
  if (!url.includes('?')) return {} as Requests[Name]
  const properties = propertiesOf(name)
  const query = new Map<string, unknown>()
  for (const [key, text] of new URL(url).searchParams) {
    if (text === '') continue
    const value = typed(text, properties.get(key)?.type)
    if ((query.get(key) ?? value) !== value) throw refusalAt([key], 'is given twice, with different values')
    query.set(key, value)
  }
  const fields = Object.fromEntries(query)
  checkPlacement(fields, name, body, 'the JSON body, not the query string')
  return checkShape(name, fields)
}
