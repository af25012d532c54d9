/** Fields in which a lone `${path}` may stand for a number or a name. What it gives is held to the field's own bounds. */
import { RenderError } from '../common/errors.ts'
import { describeValue } from '../common/json.ts'
import { MAX_DURATION_MS } from '../common/limits.ts'
import { render, renderKey } from './template.ts'
import type { Rendered, Scope } from './types.ts'

const wholeFrom = (least: number, most: number) => ({
  rule: `a whole number from ${least} to ${most}`,
  fits: (value: number) => Number.isInteger(value) && value >= least && value <= most,
})

const POSITIVE = { rule: 'a number above 0', fits: (value: number) => value > 0 }

const NUMBERS = {
  ms: wholeFrom(0, MAX_DURATION_MS),
  timeout_ms: wholeFrom(1, MAX_DURATION_MS),
  priority: wholeFrom(-100, 100),
  'rate.max': wholeFrom(1, 100_000),
  'concurrency.max': wholeFrom(1, Number.MAX_SAFE_INTEGER),
  'limits.concurrency.max': wholeFrom(1, Number.MAX_SAFE_INTEGER),
  'limits.max_cost_usd': POSITIVE,
  'limits.budget.max_usd': POSITIVE,
}

const NAME = /^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}$/
const NAME_RULE = 'up to 128 letters, digits and "_ . : -", beginning with a letter, a digit or "_"'

export const isRendered = (value: unknown): value is string => typeof value === 'string' && value.startsWith('${')

export function renderNumber(field: keyof typeof NUMBERS, value: Rendered<number>, scope: () => Scope): number {
  if (typeof value === 'number') return value
  const { rule, fits } = NUMBERS[field]
  const found = render(value, scope())
  if (typeof found === 'number' && fits(found)) return found
  throw new RenderError(`${field}: ${value} must be ${rule}, but is ${describeValue(found)}`)
}

export function renderKeyField(field: 'rate.key' | 'concurrency.key', template: string, scope: () => Scope): string {
  try {
    return renderKey(template, scope())
  } catch (error) {
    throw error instanceof RenderError ? new RenderError(`${field}: ${error.message}`) : error
  }
}

export function renderName(field: 'pool' | 'definition', value: string, scope: () => Scope): string {
  if (!isRendered(value)) return value
  const found = render(value, scope())
  if (typeof found === 'string' && NAME.test(found)) return found
  throw new RenderError(`${field}: ${value} must be ${NAME_RULE}, but is ${describeValue(found)}`)
}
