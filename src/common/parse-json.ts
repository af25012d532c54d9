import { Refusal } from './errors.ts'
import { formatPlace } from './field-path.ts'
import { clip, TOO_DEEP } from './json.ts'
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  codeOf,
  endOfString,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from './json-scan.ts'
import type { Json } from './json-types.ts'
import { MAX_NESTING } from './limits.ts'
import { parseWithinLimit, readRequest } from './read-message.ts'

/** Valid JSON that cannot be kept as it was sent. The message names the place. */
export interface Flaw {
  path: (string | number)[]
  message: string
}

/** Each value this far down, such as `items[3].output`, reports only its first flaw. */
const GROUP_DEPTH = 3
const MAX_FLAWS = 5_000
/** Every whole number of up to this many digits is a double. */
const SAFE_DIGITS = 15
const WHOLE_NUMBER = /^-?\d+(?:\.0+)?(?:e\+?\d+)?$/i
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i

const MINUS = codeOf('-')
const PLUS = codeOf('+')
const POINT = codeOf('.')
const ZERO = codeOf('0')
const NINE = codeOf('9')
const LOWER_E = codeOf('e')
const UPPER_E = codeOf('E')

/**
 * Parses JSON, and lists what parsing alone would let through: numbers that change, and nesting past the limit.
 * `envelope` is how many levels may wrap a user's value: 1 for `{ input }`, 3 for `{ items: [{ output }] }`.
 * Large values in an envelope come back packed.
 * What lies at a flaw's path must not be used; a value that nests too deeply comes back emptied.
 */
export function parseJson(text: string, envelope = 0): { value: Json; flaws: Flaw[] } {
  try {
    const { shallow, flaws } = scan(text.replace(/^\ufeff/, ''), MAX_NESTING + envelope)
    return { value: envelope > 0 ? readRequest(shallow) : parseWithinLimit(shallow), flaws }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error
    throw new Refusal('bad_request', `The text is not valid JSON: ${clip(error.message, 200)}.`)
  }
}

export function refusalOfFlaw({ path, message }: Flaw): Refusal {
  return new Refusal('bad_request', message, path.length > 0 ? { field: formatPlace(path) } : {})
}

/**
 * Puts quotes around each number that parsing would change. Every integer past 2^53 gets them, even one that would
 * survive, so that a field of 64-bit ids always has one type.
 */
export function quoteInexactNumbers(text: string): string {
  const token = /"|-?\d[\d.e+-]*/gi
  let quoted = ''
  let copiedTo = 0
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [literal] = match
    if (literal === '"') token.lastIndex = endOfString(text, match.index)
    else if (needsQuotes(literal)) {
      quoted += `${text.slice(copiedTo, match.index)}"${literal}"`
      copiedTo = token.lastIndex
    }
  }
  return quoted + text.slice(copiedTo)
}

function needsQuotes(literal: string): boolean {
  if ((literal.length <= SAFE_DIGITS && !/e/i.test(literal)) || !JSON_NUMBER.test(literal)) return false
  return /[.e]/i.test(literal) ? !survivesParsing(literal) : !Number.isSafeInteger(Number(literal))
}

/** Whether the number has the same digits when it is parsed and written again. */
function survivesParsing(literal: string): boolean {
  const digitsOf = (number: string): string => number.replace(/^-|\.|e.*/gi, '').replace(/^0+/, '')
  const sent = digitsOf(literal)
  return sent === digitsOf(Number(literal).toExponential()).padEnd(sent.length, '0')
}

/** One pass that builds no values. It runs first, so that `JSON.parse` never builds a million nested arrays. */
function scan(text: string, maxDepth: number): { shallow: string; flaws: Flaw[] } {
  const flaws: Flaw[] = []
  // For each open container: where it opened, and its current index or the offset of its current key.
  const openings: number[] = []
  const members: number[] = []
  let depth = 0
  let lastString = 0
  let flawed = false
  let tooDeep = false
  let shallow = ''
  let copiedTo = 0

  const report = (levels: number, complaint: string): void => {
    if (flawed) return
    flawed = true
    const path = members.slice(0, levels).map((member, level): string | number => {
      return text[openings[level] ?? 0] === '['
        ? member
        : String(JSON.parse(text.slice(member, endOfString(text, member))))
    })
    const flaw = { path, message: `${formatPlace(path) || 'The value'} ${complaint}.` }
    if (flaws.push(flaw) > MAX_FLAWS) throw refusalOfFlaw(flaws[0] ?? flaw)
  }

  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code === QUOTE) {
      lastString = at
      at = endOfString(text, at) - 1
    } else if (code === COLON) {
      if (depth > 0 && !tooDeep) members[depth - 1] = lastString
    } else if (code === COMMA) {
      if (depth > 0 && !tooDeep) members[depth - 1] = (members[depth - 1] ?? 0) + 1
      if (depth <= GROUP_DEPTH) flawed = false
    } else if (code === OPEN_ARRAY || code === OPEN_OBJECT) {
      if (depth < maxDepth && !tooDeep) {
        openings[depth] = at
        members[depth] = 0
      } else if (!tooDeep) {
        report(GROUP_DEPTH, TOO_DEEP)
        tooDeep = true
        shallow += text.slice(copiedTo, (openings[GROUP_DEPTH] ?? 0) + 1)
        copiedTo = text.length
      }
      depth++
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      if (--depth < 0) break
      if (tooDeep && depth === GROUP_DEPTH) {
        tooDeep = false
        copiedTo = at
      }
    } else if (code === MINUS || isDigit(code)) {
      const start = at
      let hasExponent = false
      for (let next = text.charCodeAt(at + 1); ; next = text.charCodeAt(++at + 1)) {
        if (next === LOWER_E || next === UPPER_E) hasExponent = true
        else if (!isDigit(next) && next !== POINT && next !== MINUS && next !== PLUS) break
      }
      const complaint =
        !flawed && (hasExponent || at - start >= SAFE_DIGITS) && faultOfNumber(text.slice(start, at + 1))
      if (complaint) report(depth, complaint)
    }
  }
  // Cut off inside the deep value, the text is broken too; the nesting is the more useful thing to say.
  const last = flaws.at(-1)
  if (tooDeep && last) throw refusalOfFlaw(last)
  return { shallow: shallow + text.slice(copiedTo), flaws }
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE
}

function faultOfNumber(literal: string): string | undefined {
  const parsed = Math.abs(Number(literal))
  if (parsed === Number.POSITIVE_INFINITY) {
    return `is ${clip(literal, 40)}, which overflows a JSON number. Send it as a string`
  }
  if (parsed <= Number.MAX_SAFE_INTEGER || !WHOLE_NUMBER.test(literal) || survivesParsing(literal)) return undefined
  return `is ${clip(literal, 40)}, which JSON parsing would change to ${Number(literal)}. Send it as a string`
}
