import type { ValidateFunction } from 'ajv'
import type { FieldPath } from '../common/field-path.ts'
import { refusalOfFault, toFault } from './schema-errors.ts'
import type { DefinitionBody, DefinitionDocument, Guard } from './types.ts'
import { validBody, validDocument, validGuard } from './validators.ts'

/** Makes a check that returns its value or throws a Refusal for the first mistake. `place` is where the value sits. */
function checkWith<Checked>(validate: ValidateFunction): (value: unknown, place?: FieldPath) => Checked {
  return (value, place = []) => {
    const error = validate(value) ? undefined : validate.errors?.[0]
    if (error) throw refusalOfFault(toFault(error, value), place)
    return value as Checked
  }
}

export const checkDocumentForm = checkWith<DefinitionDocument>(validDocument)
export const checkBodyForm = checkWith<DefinitionBody>(validBody)
export const checkGuardForm = checkWith<Guard>(validGuard)
