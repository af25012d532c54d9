/** The outputs that a retry was given by hand, by step key. */
import type { JsonObject } from '../../common/json-types.ts'

interface Given {
  outputs?: JsonObject
}

export const isGiven = ({ outputs }: Given, key: string): boolean =>
  outputs !== undefined && Object.hasOwn(outputs, key)

export function outputsUnder({ outputs = {} }: Given, key: string): JsonObject | undefined {
  const under = Object.entries(outputs).filter(([name]) => name.startsWith(`${key}/`))
  return under.length > 0
    ? Object.fromEntries(under.map(([name, value]) => [name.slice(key.length + 1), value]))
    : undefined
}
