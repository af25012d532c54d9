/** Which subschemas speak of a member of an object or an array. */
import { isObject } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import { fitsPattern } from './patterns.ts'

/** Charges for work that grows with the value or the operand. */
export type Spend = (steps: number) => void

const NONE: Json[] = []

export const listAt = (operand: Json | undefined): Json[] => (Array.isArray(operand) ? operand : NONE)
export const entriesAt = (operand: Json | undefined): [string, Json][] =>
  isObject(operand) ? Object.entries(operand) : []

/** Those under `properties` and `patternProperties`. */
export function rulesOfKey({ properties, patternProperties }: JsonObject, key: string, spend: Spend): Json[] {
  const rules: Json[] = isObject(properties) && Object.hasOwn(properties, key) ? [properties[key] ?? true] : []
  for (const [pattern, rule] of entriesAt(patternProperties)) {
    spend(2 + key.length / 8)
    if (fitsPattern(pattern, key)) rules.push(rule)
  }
  return rules
}

/** Drafts before 2020-12 wrote a tuple as `items` and the rest as `additionalItems`. */
export function rulesOfItems(schema: JsonObject): [tuple: Json[], rest: Json | undefined] {
  return Array.isArray(schema.items)
    ? [schema.items, schema.additionalItems]
    : [listAt(schema.prefixItems), schema.items]
}
