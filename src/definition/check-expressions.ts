import { RenderError } from '../common/errors.ts'
import { type FieldPath, refusalAt } from '../common/field-path.ts'
import { clip, describeValue } from '../common/json.ts'
import type { Json } from '../common/json-types.ts'
import { loneReference, parseTemplate } from './parse-template.ts'
import { parsePath } from './path.ts'
import { admitPattern } from './pattern.ts'
import { mayBeArray, mayBeScalar, type Reads, type Shape } from './shapes.ts'
import type { Comparison, Guard, Operator, Template } from './types.ts'

const ON_SCALARS: Operator[] = ['lt', 'lte', 'gt', 'gte', 'matches']

/** Runs a parser ahead of any run, and turns what would have failed a step into a refusal of the field. */
export function checkAt<Result>(place: FieldPath, parse: () => Result): Result {
  try {
    return parse()
  } catch (error) {
    throw error instanceof RenderError ? refusalAt(place, `is not valid: ${error.message}`) : error
  }
}

export function checkPath(text: string, place: FieldPath, reads: Reads): Shape {
  const wrapped = /^\$\{(.*)\}$/.exec(text)?.[1]
  if (wrapped) throw refusalAt(place, `must be a path, not a template: write ${describeValue(wrapped)}`)
  return checkAt(place, () => reads(parsePath(text)))
}

export function checkTemplate(template: Template | undefined, place: FieldPath, reads: Reads): void {
  visitTemplateTexts(template, place, (text, here) => checkAt(here, () => checkText(text, reads)))
}

/** Shows `inspect` each string that holds `${`. */
function visitTemplateTexts(
  root: Json | undefined,
  place: FieldPath,
  inspect: (text: string, here: FieldPath) => void,
): void {
  // One stack for the whole walk: a copy for each value would cost depth times size.
  const here = [...place]
  const visit = (value: Json | undefined): void => {
    if (typeof value === 'string' && value.includes('${')) inspect(value, here)
    if (typeof value !== 'object' || value === null) return
    for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      here.push(key)
      visit(member)
      here.pop()
    }
  }
  visit(root)
}

function checkText(text: string, reads: Reads): void {
  const parts = parseTemplate(text)
  const [first, second] = parts
  if (parts.length === 2 && first === '$' && typeof second === 'object') {
    const reference = clip(text.slice(1), 200)
    const spellings = `Write ${reference} for the value alone, or \${"$"}${reference} for a dollar sign and then the value.`
    throw new RenderError(`$${reference} could mean two things. ${spellings}`)
  }
  for (const part of parts) {
    if (typeof part === 'string') continue
    for (const operand of part.operands) if ('path' in operand) reads(operand.path)
  }
}

/** Checks the meaning of a guard whose form has passed the schema. `patterns` gathers those of the whole definition. */
export function checkGuard(
  guard: Guard | undefined,
  place: FieldPath,
  reads: Reads,
  patterns = new Set<string>(),
): void {
  if (guard === undefined) return
  if ('not' in guard) {
    checkGuard(guard.not, [...place, 'not'], reads, patterns)
  } else if ('path' in guard) {
    checkComparison(guard, place, reads, patterns)
  } else {
    const [name, parts] = 'all' in guard ? ['all', guard.all] : ['any', guard.any]
    for (const [index, part] of parts.entries()) checkGuard(part, [...place, name, index], reads, patterns)
  }
}

function checkComparison({ path, op, value }: Comparison, place: FieldPath, reads: Reads, patterns: Set<string>): void {
  const checkSide = (shape: Shape, side: 'path' | 'value'): void => {
    const needsArray = op === 'in' && side === 'value'
    if (needsArray ? mayBeArray(shape) : !ON_SCALARS.includes(op) || mayBeScalar(shape)) return
    const hint = Array.isArray(shape) ? '. For its size, add .length' : ''
    const complaint = `must lead to ${needsArray ? 'an array' : 'a single value'} for ${op}, and never does${hint}`
    throw refusalAt([...place, side], complaint)
  }
  checkSide(checkPath(path, [...place, 'path'], reads), 'path')
  const valuePlace = [...place, 'value']
  const reference = op === 'exists' ? undefined : loneReference(value)
  for (const operand of reference?.operands ?? []) {
    if ('path' in operand)
      checkSide(
        checkAt(valuePlace, () => reads(operand.path)),
        'value',
      )
    else if (operand.literal !== null) checkOperand(op, operand.literal, valuePlace, patterns)
  }
  if (reference) return
  checkOperand(op, value, valuePlace, patterns)
  visitTemplateTexts(value, valuePlace, (text, here) => {
    checkAt(here, () => parseTemplate(text))
    const rule = 'A value is a literal or one lone ${path}. For a literal that holds ${, write its JSON inside ${ }'
    throw refusalAt(here, `is ${describeValue(text)}, which would be compared as it is written. ${rule}`)
  })
}

function checkOperand(op: Operator, value: Json | undefined, place: FieldPath, patterns: Set<string>): void {
  const mustBe = (type: string) => refusalAt(place, `must be ${type} for ${op}, but is ${describeValue(value)}`)
  if (op === 'exists') {
    if (value !== undefined) throw refusalAt(place, 'must be left out: exists takes no value. To negate it, use not')
  } else if (value === undefined) {
    throw refusalAt(place, `is required for ${op}`)
  } else if (op === 'in') {
    if (!Array.isArray(value)) throw mustBe('an array')
  } else if (op === 'matches') {
    if (typeof value !== 'string') throw mustBe('a string')
    checkAt(place, () => admitPattern(value, patterns))
  } else if (op !== 'eq' && op !== 'ne' && typeof value !== 'number' && typeof value !== 'string') {
    throw mustBe('a number or a string')
  }
}
