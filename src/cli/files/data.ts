import type { Json } from '../../definition/types.ts'
import { InputError } from '../failure.ts'
import { readJson } from './json.ts'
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
  try {
    return readJson(option, text).value
  } catch (error) {
    if (error instanceof InputError) error.message += ` Write ${option} '{"name": "value"}', or ${option} @FILE.`
    throw error
  }
}
