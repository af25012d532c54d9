import { cached } from '../common/cached.ts'
import { Refusal, RenderError } from '../common/errors.ts'
import type { FieldPath } from '../common/field-path.ts'
import { describeValue } from '../common/json.ts'
import { endOfString } from '../common/json-scan.ts'
import type { Json } from '../common/json-types.ts'
import { parseJson } from '../common/parse-json.ts'
import { parsePath } from './path.ts'

export type Operand = { path: FieldPath } | { literal: Json }

/** One `${a ?? b}`. `source` is what stands between the braces. */
export interface Reference {
  source: string
  operands: Operand[]
}

const LITERAL = /^(?:["[{\d-]|(?:true|false|null)$)/

/** Splits a template's string into plain text and references. Throws a RenderError if it is malformed. */
export const parseTemplate = cached((text): (string | Reference)[] => {
  const parts: (string | Reference)[] = []
  let at = 0
  for (let open = text.indexOf('${'); open !== -1; open = text.indexOf('${', at)) {
    if (open > at) parts.push(text.slice(at, open))
    const reference = referenceAt(text, open + 2)
    parts.push(reference)
    at = open + reference.source.length + 3
  }
  if (at < text.length) parts.push(text.slice(at))
  return parts
})

/** The reference that is all of a value. Anything else has none, and that includes text that is no valid template. */
export function loneReference(value: Json | undefined): Reference | undefined {
  if (typeof value !== 'string' || !value.startsWith('${')) return undefined
  try {
    const [first, second] = parseTemplate(value)
    return typeof first === 'object' && second === undefined ? first : undefined
  } catch (error) {
    if (error instanceof RenderError) return undefined
    throw error
  }
}

function referenceAt(text: string, start: number): Reference {
  const operands: Operand[] = []
  let operandStart = start
  let braces = 0
  for (let at = start; at < text.length; at++) {
    const character = text[at]
    if (character === '"') at = endOfString(text, at) - 1
    else if (character === '{') braces++
    else if (character === '}' && braces > 0) braces--
    else if (character === '}' || text.startsWith('??', at)) {
      operands.push(parseOperand(text.slice(operandStart, at).trim()))
      if (character === '}') return { source: text.slice(start, at), operands }
      operandStart = ++at + 1
    }
  }
  const escaped = 'For those two characters as text, write ${"${"}.'
  throw new RenderError(`${describeValue(text.slice(start - 2))} opens \${ and never closes it. ${escaped}`)
}

function parseOperand(text: string): Operand {
  if (text === '') throw new RenderError('A reference is empty. Write ${path} or ${path ?? fallback}.')
  if (!LITERAL.test(text)) return { path: parsePath(text) }
  try {
    const { value, flaws } = parseJson(text)
    if (flaws[0]) throw new RenderError(flaws[0].message)
    return { literal: value }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    throw new RenderError(`${describeValue(text)} is neither a path nor a JSON literal.`)
  }
}
