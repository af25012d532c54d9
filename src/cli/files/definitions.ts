import { Refusal, RenderError } from '../../common/errors.ts'
import type { FieldPath } from '../../common/field-path.ts'
import { isObject } from '../../common/json.ts'
import { parsePath } from '../../definition/path.ts'
import type { DefinitionDocument } from '../../definition/types.ts'
import { validateDocument } from '../../definition/validate.ts'
import { InputError } from '../failure.ts'
import { readDataFile } from './data.ts'
import { isModule, type Sourced } from './source.ts'

/** The checked definitions of a JSON or YAML file, which may hold a list of them, or of a module. */
export async function readDefinitions(file: string): Promise<DefinitionDocument[]> {
  const found = isModule(file)
    ? (await (await import('./module.ts')).loadWorkflows(file)).definitions
    : (await readDataFile(file)).flatMap(itemsOf)
  if (found.length === 0) throw new InputError('The file holds no definition.', { file })
  return found.map(checkDefinition)
}

export function checkDefinition({ value, locate }: Sourced): DefinitionDocument {
  try {
    return validateDocument(value)
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    const { field, message } = error.body
    throw new InputError(message, { ...locate(placeOf(field ?? '', value)), field })
  }
}

function itemsOf(source: Sourced): Sourced[] {
  if (!Array.isArray(source.value)) return [source]
  return source.value.map((value, index) => ({ value, locate: (place) => source.locate([index, ...place]) }))
}

/** A field of the body is named from the body, and one of the wrapper from the top. */
function placeOf(field: string, document: unknown): FieldPath {
  try {
    const place = parsePath(`document${field.startsWith('[') ? '' : '.'}${field}`).slice(1)
    const inBody = isObject(document) && isObject(document.body) && Object.hasOwn(document.body, place[0] ?? '')
    return inBody ? ['body', ...place] : place
  } catch (error) {
    if (error instanceof RenderError) return []
    throw error
  }
}
