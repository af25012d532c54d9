import { type FieldPath, refusalAt } from '../../common/field-path.ts'
import { describeValue, isObject } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { followPointer } from '../path.ts'
import type { Targets } from './evaluate.ts'
import { NAMED, type Schema, WITH_SUBSCHEMAS } from './keywords.ts'

/** Where a schema sits. A chain, since a whole place for each would cost depth times size. */
export interface Site {
  schema: Json
  parent?: Site
  /** From the parent. */
  steps: FieldPath
}

/** Stands in for the address of a schema that has no `$id`. Nothing is ever fetched. */
const DEFAULT_BASE = 'schema:/input'
const MAX_ADDRESS_CHARS = 2_000

export function placeOf(site: Site): FieldPath {
  return site.parent ? [...placeOf(site.parent), ...site.steps] : site.steps
}

/** The subschemas directly under the given keywords, each with the steps that lead to it. */
export function subschemasOf(schema: JsonObject, keywords: string[]): [Json, FieldPath][] {
  return keywords.flatMap((keyword): [Json, FieldPath][] => {
    const operand = schema[keyword]
    if (operand === undefined) return []
    if (Array.isArray(operand)) return operand.map((member, index) => [member, [keyword, index]])
    if (!NAMED.includes(keyword) || !isObject(operand)) return [[operand, [keyword]]]
    const named = Object.entries(operand).filter(([, member]) => keyword !== 'dependencies' || !Array.isArray(member))
    return named.map(([name, member]) => [member, [keyword, name]])
  })
}

/** Walks a schema once, showing every subschema to `inspect`, and resolves each `$ref` to a place within it. */
export function survey(root: Schema, inspect?: (site: Site) => void): Targets {
  const addressed = new Map<string, JsonObject>()
  const walked = new Set<Json>([true, false])
  const referrers: [JsonObject, Site, string][] = []
  const visit = (site: Site, outerBase: string): void => {
    inspect?.(site)
    const { schema } = site
    if (!isObject(schema)) return
    walked.add(schema)
    const [base, fragment] = schema.$id === undefined ? [outerBase, ''] : resolve(site, '$id', schema.$id, outerBase)
    if (!addressed.has(base)) addressed.set(base, schema)
    const anchor = schema.$anchor ?? fragment
    if (anchor) addressed.set(`${base}#${anchor}`, schema)
    if (schema.$ref !== undefined) referrers.push([schema, site, base])
    for (const [child, steps] of subschemasOf(schema, WITH_SUBSCHEMAS))
      visit({ schema: child, parent: site, steps }, base)
  }
  visit({ schema: root, steps: ['input_schema'] }, DEFAULT_BASE)

  const targets = new Map<JsonObject, Schema>()
  for (const [schema, site, base] of referrers) {
    const [address, fragment] = resolve(site, '$ref', schema.$ref, base)
    const isPointer = fragment === '' || fragment.startsWith('/')
    const target = isPointer
      ? followPointer(addressed.get(address), fragment).value
      : addressed.get(`${address}#${fragment}`)
    if (target === undefined || !walked.has(target)) {
      const complaint = `is ${describeValue(schema.$ref)}, which is no schema inside input_schema`
      throw refusalAt([...placeOf(site), '$ref'], `${complaint}. Nothing is fetched: put shared schemas under $defs`)
    }
    targets.set(schema, target as Schema)
  }
  return targets
}

/** Gives the address and the decoded fragment. */
function resolve(site: Site, keyword: string, reference: Json | undefined, base: string): [string, string] {
  try {
    const { href, hash } = new URL(String(reference), base)
    const [address = ''] = href.split('#')
    if (address.length <= MAX_ADDRESS_CHARS) return [address, decodeURIComponent(hash.slice(1))]
  } catch {
    // Refused below, like one that is too long.
  }
  const complaint = `must be a URI reference of at most ${MAX_ADDRESS_CHARS} characters, but is ${describeValue(reference)}`
  throw refusalAt([...placeOf(site), keyword], complaint)
}
