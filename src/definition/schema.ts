import { Ajv } from 'ajv'
import definitionSchema from '../../schemas/definition.schema.json' with { type: 'json' }
import type { Place } from './place.ts'
import { refusalOfFault, toFault } from './schema-errors.ts'

/** Compiling is paid at every cold start, so whatever only tidies or re-checks the generated code is off. */
export const ajv = new Ajv({
  schemas: [definitionSchema],
  keywords: ['errorMessage', 'patternErrorMessage'],
  verbose: true,
  messages: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  inlineRefs: false,
  strictTypes: false,
  code: { optimize: false },
})

/**
 * Makes a check that returns its value or throws a Refusal for the first mistake. `place` is where the value sits.
 * Call this at a module's top level: Workers generate code only while modules load.
 */
export function compileSchema<Checked>(schema: object): (value: unknown, place?: Place) => Checked {
  const validate = ajv.compile(schema)
  return (value, place = []) => {
    const error = validate(value) ? undefined : validate.errors?.[0]
    if (error) throw refusalOfFault(toFault(error, value), place)
    return value as Checked
  }
}
