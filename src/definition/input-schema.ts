import { refusalAt } from '../common/field-path.ts'
import { checkNesting, checkValueSize, isObject } from '../common/json.ts'
import type { Json, JsonObject } from '../common/json-types.ts'
import { checkAt } from './check-expressions.ts'
import { withDefaults } from './json-schema/defaults.ts'
import { Evaluation, type Targets } from './json-schema/evaluate.ts'
import { FORM_OF_SCHEMA, IN_PLACE, type Schema } from './json-schema/keywords.ts'
import { checkPattern } from './json-schema/patterns.ts'
import { placeOf, subschemasOf, survey } from './json-schema/survey.ts'
import { refusalOfFault } from './schema-errors.ts'

/** Bounds on the schemas that judge one and the same value, once every `$ref` is followed. */
const MAX_APPLIED = 50_000
const MAX_CHAIN = 100

const INPUT = ['input']

interface Surveyed {
  targets: Targets
  hasDefaults: boolean
}

const surveys = new WeakMap<JsonObject, Surveyed>()

function surveyed(root: JsonObject): Surveyed {
  const known = surveys.get(root)
  if (known) return known
  let hasDefaults = false
  const targets = survey(root, ({ schema }) => {
    hasDefaults ||= isObject(schema) && schema.default !== undefined
  })
  surveys.set(root, { targets, hasDefaults })
  return { targets, hasDefaults }
}

/**
 * Gives the input as the run gets it, with the schema's defaults filled in, or refuses it and names the field. No input
 * counts as the schema's own default, or else as `{}`. Checking the result again changes nothing. The schema has passed
 * `checkInputSchema`.
 */
export function checkInput(schema: Schema | undefined, given?: Json): Json {
  const { targets, hasDefaults } = isObject(schema) ? surveyed(schema) : { targets: new Map(), hasDefaults: false }
  let input = given
  if (input === undefined) input = structuredClone(new Evaluation(null, INPUT, targets).defaultOf(schema)) ?? {}
  if (hasDefaults && isObject(schema)) {
    input = withDefaults(schema, input, INPUT, targets)
    checkNesting('input', input)
    checkValueSize('input', input)
  }
  const fault = new Evaluation(input, INPUT, targets).firstFault(schema, input)
  if (fault) throw refusalOfFault(fault, INPUT)
  return input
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
