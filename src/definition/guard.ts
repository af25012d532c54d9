import { RenderError } from '../common/errors.ts'
import { clip, describeValue, jsonEqual } from '../common/json.ts'
import type { Json } from '../common/json-types.ts'
import { compareDecimals, compareText, isDecimal } from './decimal.ts'
import { loneReference } from './parse-template.ts'
import { readPath } from './path.ts'
import { compilePattern } from './pattern.ts'
import { readReference } from './template.ts'
import type { Comparison, Guard, Operator, Scope } from './types.ts'

type Test = (found: Json, operand: Json, comparison: Comparison) => boolean

function describeTyped(value: Json): string {
  if (typeof value === 'object') return describeValue(value)
  return `a ${typeof value} (${describeValue(value)})`
}

function mismatch(found: Json, operand: Json, { path, op, value }: Comparison, rule: string): RenderError {
  const other = loneReference(value) ? clip(String(value), 300) : 'its value'
  const sides = `${clip(path, 300)} is ${describeTyped(found)} and ${other} is ${describeTyped(operand)}`
  return new RenderError(`A guard cannot apply ${op}: ${sides}. ${rule}.`)
}

function orderOf(found: Json, operand: Json, comparison: Comparison): number {
  if (typeof found === 'number' && typeof operand === 'number') return found - operand
  const areTexts = typeof found === 'string' && typeof operand === 'string'
  // A string that the author wrote asks for the order of text. Two amounts that both came as data do not.
  const asksForText = areTexts && operand === comparison.value
  if (!asksForText && isDecimal(found) && isDecimal(operand)) return compareDecimals(found, operand)
  if (areTexts) return compareText(found, operand)
  throw mismatch(found, operand, comparison, 'It compares two strings, or numbers and plain decimal text such as "9.5"')
}

function ordered(accepts: (order: number) => boolean): Test {
  return (found, operand, comparison) =>
    found !== null && operand !== null && accepts(orderOf(found, operand, comparison))
}

const TESTS: Record<Operator, Test> = {
  eq: (found, operand) => jsonEqual(operand, found),
  ne: (found, operand) => !jsonEqual(operand, found),
  lt: ordered((order) => order < 0),
  lte: ordered((order) => order <= 0),
  gt: ordered((order) => order > 0),
  gte: ordered((order) => order >= 0),
  exists: (found) => found !== null,
  in(found, operand, comparison) {
    if (operand === null) return false
    if (!Array.isArray(operand)) throw mismatch(found, operand, comparison, 'The value must be an array')
    return operand.some((choice) => jsonEqual(choice, found))
  },
  matches(found, operand, comparison) {
    if (operand === null) return false
    if (typeof operand !== 'string') throw mismatch(found, operand, comparison, 'The value must be a pattern')
    return typeof found === 'string' && compilePattern(operand).test(found)
  },
}

/**
 * Evaluates a guard that has passed validation. A missing path, on either side, makes every comparison false, `ne`
 * included. Throws a RenderError for two values that the comparison cannot take.
 */
export function holds(guard: Guard, scope: Scope): boolean {
  if ('all' in guard) return guard.all.every((part) => holds(part, scope))
  if ('any' in guard) return guard.any.some((part) => holds(part, scope))
  if ('not' in guard) return !holds(guard.not, scope)
  const found = readPath(scope, guard.path)
  if (found === undefined) return false
  const reference = loneReference(guard.value)
  const operand = reference ? readReference(reference, scope) : (guard.value ?? null)
  return operand !== undefined && TESTS[guard.op](found, operand, guard)
}
