import { refusalAt } from '../../common/field-path.ts'
import type { Requests } from '../../wire/generated.ts'
import { checkPlacement, checkShape, propertiesOf } from './shape.ts'

/** Text that is not of the declared type stays text, for the schema to refuse by name. */
function typed(text: string, type: unknown): string | number | boolean {
  if (type === 'integer' && /^-?\d{1,16}$/.test(text)) return Number(text)
  if (type === 'boolean' && /^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true'
  return text
}

/**
 * An empty filter or project is left for the schema to refuse: it is most often a variable that was never set, and
 * without it the request would reach every run, or another project. Any other empty parameter counts as absent.
 */
const isAbsent = (key: string, text: string, type: unknown): boolean =>
  text === '' && (type !== 'string' || key === 'cursor')

export function readQuery<Name extends keyof Requests>(name: Name, url: string, body?: keyof Requests): Requests[Name] {
  if (!url.includes('?')) return {} as Requests[Name]
  const properties = propertiesOf(name)
  const query = new Map<string, unknown>()
  for (const [key, text] of new URL(url).searchParams) {
    const type = properties.get(key)?.type
    if (isAbsent(key, text, type)) continue
    const value = typed(text, type)
    if ((query.get(key) ?? value) !== value) throw refusalAt([key], 'is given twice, with different values')
    query.set(key, value)
  }
  const fields = Object.fromEntries(query)
  checkPlacement(fields, name, body, 'the JSON body, not the query string')
  return checkShape(name, fields)
}
