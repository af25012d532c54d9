import { utf8Bytes } from '../definition/json.ts'
import { MAX_NESTING, MAX_VALUE_BYTES } from '../definition/limits.ts'
import { StepFailure } from './errors.ts'

/** The engine enforces the exact limit. This one leaves room for a request's envelope, and ends a cycle. */
const DEEPEST = MAX_NESTING + 10

interface Flaw {
  path: string
  problem: string
}

/** Finds what `JSON.stringify` would refuse, or worse, silently turn into `null` or `{}`. */
function findFlaw(value: unknown, depth: number): Flaw | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : { path: '', problem: `is ${value}` }
  if (value === null || value === undefined || typeof value === 'string' || typeof value === 'boolean') return undefined
  if (typeof value !== 'object') return { path: '', problem: `is a ${typeof value}` }
  if (depth > DEEPEST) return { path: '', problem: `is circular or nested more than ${MAX_NESTING} deep` }
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const flaw = findFlaw(value[index], depth + 1)
      if (flaw) return within(`[${index}]`, flaw, depth)
    }
    return undefined
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return undefined
  const tag = Object.prototype.toString.call(value)
  if (tag !== '[object Object]') return { path: '', problem: `is of type ${tag.slice(8, -1)}` }
  for (const key of Object.keys(value)) {
    const flaw = findFlaw(Reflect.get(value, key), depth + 1)
    if (flaw) return within(`.${key}`, flaw, depth)
  }
  return undefined
}

function within(segment: string, { path, problem }: Flaw, depth: number): Flaw {
  return { path: depth < 8 ? segment + path : '…', problem }
}

/** `JSON.stringify` that throws a `TypeError` naming the place of anything that is not JSON. */
export function jsonText(name: string, value: unknown): string {
  const flaw = findFlaw(value, 0)
  if (flaw) throw new TypeError(`${name}${flaw.path} ${flaw.problem}, which JSON cannot hold`)
  return JSON.stringify(value) ?? 'null'
}

/** As `jsonText`, for one value that the engine will store. */
export function storedText(name: string, value: unknown): string {
  const text = jsonText(name, value)
  // A UTF-16 unit takes at most three bytes, so most values need no counting.
  const bytes = text.length * 3 > MAX_VALUE_BYTES ? utf8Bytes(text) : 0
  if (bytes <= MAX_VALUE_BYTES) return text
  throw new StepFailure(
    `${name} is ${bytes} bytes; the limit is ${MAX_VALUE_BYTES}. Store the data elsewhere and pass its key.`,
    { class: 'invalid_input' },
  )
}
