import { RE2JS } from 're2js'
import { cached } from '../../common/cached.ts'
import { admitPattern, compilePattern } from '../pattern.ts'

/** A text fits a pattern when each of its conditions gives the expected answer. */
interface Condition {
  source: string
  expected: boolean
}

const TOKEN = /\\.|\[(?:\\.|[^\]\\])*\]?|[()|]/gs
const LOOKAHEAD = /^\(\?[=!]/

/** Patterns that Zod writes and RE2 cannot read, each with conditions that take the same texts. */
const EQUIVALENTS = new Map<string, Condition[]>([
  [
    String.raw`^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$`,
    [
      { source: String.raw`^P(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$`, expected: true },
      { source: '[PT]$', expected: false },
    ],
  ],
  [
    String.raw`^(?=[\s\S]*[\p{Extended_Pictographic}\p{Regional_Indicator}\u20E3])[\p{Extended_Pictographic}\p{Emoji_Component}]+$`,
    [
      { source: String.raw`[\p{Extended_Pictographic}\x{1F1E6}-\x{1F1FF}\x{20E3}]`, expected: true },
      { source: String.raw`^[\p{Extended_Pictographic}\p{Emoji_Component}]+$`, expected: true },
    ],
  ],
])

/**
 * Rewrites a JavaScript pattern for RE2. RE2 has no lookahead, but the usual kind, `^(?!a)(?=b)c`, is the same as
 * three anchored searches, and schema generators write it for e-mail addresses and host names.
 */
const conditionsOf = cached((pattern): Condition[] => {
  const equivalent = EQUIVALENTS.get(pattern)
  if (equivalent) return equivalent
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
