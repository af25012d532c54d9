import { jsonEqual } from './json.ts'
import { readPath } from './path.ts'
import { compilePattern } from './pattern.ts'
import type { Guard, Json, Operator, Scope } from './types.ts'

type Comparison = (found: Json, operand: Json | undefined) => boolean

/** Only two numbers or two strings have an order. */
function ordered(compare: (found: string | number, operand: string | number) => boolean): Comparison {
  return (found, operand) =>
    (typeof found === 'number' || typeof found === 'string') &&
    typeof found === typeof operand &&
    compare(found, operand as typeof found)
}

const COMPARISONS: Record<Operator, Comparison> = {
  eq: (found, operand) => jsonEqual(operand, found),
  ne: (found, operand) => !jsonEqual(operand, found),
  lt: ordered((found, operand) => found < operand),
  lte: ordered((found, operand) => found <= operand),
  gt: ordered((found, operand) => found > operand),
  gte: ordered((found, operand) => found >= operand),
  in: (found, operand) => Array.isArray(operand) && operand.some((choice) => jsonEqual(choice, found)),
  exists: (found) => found !== null,
  matches: (found, operand) =>
    typeof found === 'string' && typeof operand === 'string' && compilePattern(operand).test(found),
}

/** Evaluates a guard that has passed validation. A missing path makes every comparison false, `ne` included. */
export function holds(guard: Guard, scope: Scope): boolean {
  if ('all' in guard) return guard.all.every((part) => holds(part, scope))
  if ('any' in guard) return guard.any.some((part) => holds(part, scope))
  if ('not' in guard) return !holds(guard.not, scope)
  const found = readPath(scope, guard.path)
  return found !== undefined && COMPARISONS[guard.op](found, guard.value)
}
