import { RE2JS } from 're2js'
import { cached } from '../cached.ts'
import { admitPattern, compilePattern } from '../pattern.ts'

/** A text fits a pattern when each of its conditions gives the expected answer. */
interface Condition {
  source: string
  expected: boolean
}

const TOKEN = /\\.|\[(?:\\.|[^\]\\])*\]?|[()|]/gs
const LOOKAHEAD = /^\(\?[=!]/

/**
 * Rewrites a JavaScript pattern for RE2. RE2 has no lookahead, but the usual kind, `^(?!a)(?=b)c`, is the same as
 * three anchored searches, and schema generators write it for e-mail addresses and host names.
 */
const conditionsOf = cached((pattern): Condition[] => {
  const conditions: Condition[] = []
  let start = 1
  let depth = 0
  for (const { 0: token, index } of pattern.startsWith('^') ? pattern.matchAll(TOKEN) : []) {
    if (token === '|' && depth === 0) return [{ source: RE2JS.translateRegExp(pattern), expected: true }]
    if (token === '(') depth++
    if (token !== ')' || --depth > 0 || !LOOKAHEAD.test(pattern.slice(start, start + 3))) continue
    const source = RE2JS.translateRegExp(`^(?:${pattern.slice(start + 3, index)})`)
    conditions.push({ source, expected: pattern[start + 2] === '=' })
    start = index + 1
  }
  const rest = conditions.length > 0 ? `^${pattern.slice(start)}` : pattern
  return [...conditions, { source: RE2JS.translateRegExp(rest), expected: true }]
})

/** Throws a RenderError unless the pattern can be searched in linear time. */
export function checkPattern(pattern: string, admitted: Set<string>): void {
  for (const { source } of conditionsOf(pattern)) admitPattern(source, admitted)
}

export function fitsPattern(pattern: string, text: string): boolean {
  return conditionsOf(pattern).every(({ source, expected }) => compilePattern(source).test(text) === expected)
}
