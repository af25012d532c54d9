import { utf8Bytes } from '../common/json.ts'
import { MAX_NESTING, MAX_VALUE_BYTES } from '../common/limits.ts'
import { messageOf, StepFailure } from './errors.ts'

/** The engine enforces the exact limit. This one leaves room for a request's envelope, and ends a cycle. */
const DEEPEST = MAX_NESTING + 10
const READS_PRIVATE_FIELD = /\bthis\.#[\w$]+(?![\w$(])/

interface Flaw {
  path: string
  problem: string
}

const here = (problem: string): Flaw => ({ path: '', problem })

/** Finds what `JSON.stringify` would refuse, or worse, silently change or leave out. */
function findFlaw(value: unknown, depth: number): Flaw | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : here(`is ${value}`)
  if (value === null || value === undefined || typeof value === 'string' || typeof value === 'boolean') return undefined
  if (typeof value !== 'object') return here(`is a ${typeof value}`)
  if (depth > DEEPEST) return here(`is circular or nested more than ${MAX_NESTING} deep`)
  // A Buffer has a `toJSON`, but what it gives does not come back as bytes.
  if (ArrayBuffer.isView(value)) return here(`is of type ${value.constructor.name}`)
  if ('toJSON' in value && typeof value.toJSON === 'function') {
    const isInvalidDate = tagOf(value) === 'Date' && Number.isNaN(Number(value))
    return isInvalidDate ? here('is an invalid Date') : findFlaw(value.toJSON(), depth + 1)
  }
  return Array.isArray(value) ? flawOfArray(value, depth) : flawOfObject(value, depth)
}

function flawOfArray(array: unknown[], depth: number): Flaw | undefined {
  for (let index = 0; index < array.length; index++) {
    const flaw = array[index] === undefined ? here('is undefined') : findFlaw(array[index], depth + 1)
    if (flaw) return within(`[${index}]`, flaw, depth)
  }
  const named = Object.keys(array)[array.length]
  return named === undefined ? undefined : within(`.${named}`, here('is a named member of an array'), depth)
}

function flawOfObject(object: object, depth: number): Flaw | undefined {
  const tag = tagOf(object)
  if (tag !== 'Object') return here(`is of type ${tag}`)
  const hidden = hiddenData(Object.getPrototypeOf(object))
  if (hidden) return here(`is of type ${object.constructor?.name}, with ${hidden}`)
  for (const key of Object.keys(object)) {
    const flaw = findFlaw(Reflect.get(object, key), depth + 1)
    if (flaw) return within(`.${key}`, flaw, depth)
  }
  return undefined
}

const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1)

const hiddenByPrototype = new WeakMap<object, string | undefined>()

/** What instances of a class hold beyond their own members, which are all that JSON keeps. */
function hiddenData(prototype: object | null): string | undefined {
  // `Object.prototype` is told by its place in the chain, since a test runner's sandbox has its own.
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return undefined
  if (!hiddenByPrototype.has(prototype)) {
    const members = Object.entries(Object.getOwnPropertyDescriptors(prototype))
    const [name] = members.find(([, { get, value }]) => get || (value != null && typeof value !== 'function')) ?? []
    // Only a class's source shows that it has private fields.
    const privateFields = READS_PRIVATE_FIELD.test(String(prototype.constructor)) ? 'private fields' : undefined
    const own = name === undefined ? privateFields : `the getter or inherited member "${name}"`
    hiddenByPrototype.set(prototype, own ?? hiddenData(Object.getPrototypeOf(prototype)))
  }
  return hiddenByPrototype.get(prototype)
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

/** As `jsonText`, for one value that a step stores. Another attempt would fare no better, so it fails for good. */
export function storedText(name: string, value: unknown): string {
  try {
    const text = jsonText(name, value)
    // A UTF-16 unit takes at most three bytes, so most values need no counting.
    const bytes = text.length * 3 > MAX_VALUE_BYTES ? utf8Bytes(text) : 0
    if (bytes <= MAX_VALUE_BYTES) return text
    throw new RangeError(
      `${name} is ${bytes} bytes; the limit is ${MAX_VALUE_BYTES}. Store the data elsewhere and pass its key.`,
    )
  } catch (error) {
    throw new StepFailure(messageOf(error), { class: 'invalid_input' })
  }
}
