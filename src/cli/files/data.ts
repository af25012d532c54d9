import type { Json } from '../../common/json-types.ts'
import { InputError } from '../failure.ts'
import { readJson } from './json.ts'
import { changeOf } from './scalars.ts'
import { readText, type Sourced } from './source.ts'

/** The documents of a YAML file, or the one value of any other, which is read as JSON. */
export async function readDataFile(file: string): Promise<Sourced<Json>[]> {
  const text = await readText(file)
  if (/\.ya?ml$/i.test(file)) return (await import('./yaml.ts')).readYaml(file, text)
  return [readJson(file === '-' ? '<stdin>' : file, text)]
}

export async function readOneValue(file: string): Promise<Json> {
  const documents = await readDataFile(file)
  if (documents[0] && documents.length === 1) return documents[0].value
  throw new InputError(`The file holds ${documents.length} YAML documents; it must hold one.`, { file })
}

/** The value of an option that takes JSON, `@FILE`, or `@-` for standard input. */
export async function readValueOption(option: string, text: string): Promise<Json> {
  if (text.startsWith('@')) return readOneValue(text.slice(1))
  const value = readTyped(option, text)
  // The shell takes the quotes off "1.10", so a number that stands alone may have been meant as text.
  const change = typeof value === 'number' && changeOf(text.trim(), value, `'"${text.trim()}"'`)
  if (change) throw new InputError(change, { file: option })
  return value
}

function readTyped(option: string, text: string): Json {
  try {
    return readJson(option, text).value
  } catch (error) {
    if (error instanceof InputError) error.message += ` Write ${option} '{"name": "value"}', or ${option} @FILE.`
    throw error
  }
}
