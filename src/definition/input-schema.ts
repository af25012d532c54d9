import { checkAt } from './check-expressions.ts'
import { isObject } from './json.ts'
import { Evaluation, type Targets } from './json-schema/evaluate.ts'
import { FORM_OF_SCHEMA, IN_PLACE, type Schema } from './json-schema/keywords.ts'
import { checkPattern } from './json-schema/patterns.ts'
import { placeOf, subschemasOf, survey } from './json-schema/survey.ts'
import { refusalAt } from './place.ts'
import { refusalOfFault } from './schema-errors.ts'
import type { Json, JsonObject } from './types.ts'

/** Bounds on the schemas that judge one and the same value, once every `$ref` is followed. */
const MAX_APPLIED = 50_000
const MAX_CHAIN = 100

const knownTargets = new WeakMap<JsonObject, Targets>()

/**
 * Gives the input as the run gets it, or refuses it and names the field. No input counts as `{}`. The schema has passed
 * `checkInputSchema`.
 */
export function checkInput(schema: Schema | undefined, value: Json = {}): Json {
  if (schema === undefined) return value
  const targets = isObject(schema) ? (knownTargets.get(schema) ?? survey(schema)) : undefined
  if (isObject(schema) && targets) knownTargets.set(schema, targets)
  const fault = new Evaluation(value, ['input'], targets).firstFault(schema, value)
  if (fault) throw refusalOfFault(fault, ['input'])
  return value
}

/** Refuses a schema that is malformed, or that no input could be checked against in reasonable time. */
export function checkInputSchema(root: Schema, patterns: Set<string>): void {
  const forms = new Evaluation(root, ['input_schema'])
  const targets = survey(root, (site) => {
    const { schema } = site
    const fault = forms.firstFault(FORM_OF_SCHEMA, schema)
    if (fault) throw refusalOfFault(fault, placeOf(site))
    if (!isObject(schema)) return
    const { pattern, patternProperties } = schema
    if (typeof pattern === 'string') checkAt([...placeOf(site), 'pattern'], () => checkPattern(pattern, patterns))
    for (const key of Object.keys(patternProperties ?? {})) {
      checkAt([...placeOf(site), 'patternProperties'], () => checkPattern(key, patterns))
    }
  })
  checkReferences(targets)
}

/** A `$ref` may recur on a member of the value, which is finite, but not on the value itself. */
function checkReferences(targets: Targets): void {
  const counts = new Map<JsonObject, number>()
  const countApplied = (schema: Json | undefined, chain: number): number => {
    if (!isObject(schema)) return 1
    let count = counts.get(schema)
    if (count !== undefined) return count
    if (chain > MAX_CHAIN) {
      const complaint = `has a $ref that leads back to itself, or a chain of more than ${MAX_CHAIN} schemas on one value`
      throw refusalAt(['input_schema'], complaint)
    }
    count = countApplied(targets.get(schema), chain + 1)
    for (const [part] of subschemasOf(schema, IN_PLACE)) count += countApplied(part, chain + 1)
    if (count > MAX_APPLIED) {
      throw refusalAt(['input_schema'], `applies at least ${count} schemas to one value; the limit is ${MAX_APPLIED}`)
    }
    counts.set(schema, count)
    return count
  }
  for (const schema of targets.keys()) countApplied(schema, 0)
}
