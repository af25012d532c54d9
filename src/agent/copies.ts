import { canonicalJson } from '../common/json.ts'
import { MAX_NESTING } from '../common/limits.ts'
import { AgentError, kindOf, quote } from './errors.ts'

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false
  const prototype = Object.getPrototypeOf(value)
  // Compared by shape, since objects parsed in another realm have another Object.prototype.
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

/** Whether a spread takes the value's content. That of a Map, a Date or an array would be lost. */
export function hasFields(value: unknown): value is object {
  return isPlainObject(value) || Object.prototype.toString.call(value) === '[object Object]'
}

/**
 * A deep copy of data that must come back the same from storage. JSON.stringify would quietly turn a Date into text and
 * a Map into `{}`, so those are refused by path. Properties that are `undefined` are left out.
 */
export function copyJson<Value>(value: Value, name: string, levels = MAX_NESTING): Value {
  const path: (string | number)[] = [name]
  const refuse = (problem: string): never => {
    const where = path.slice(0, 12).join('.')
    throw new AgentError('NOT_SERIALIZABLE', `${where} ${problem}, so it cannot be saved. Keep only JSON data there.`)
  }
  const copyMember = (key: string | number, member: unknown): unknown => {
    if (path.push(key) > levels) refuse(`is circular or nested more than ${levels} deep`)
    const copied = copy(member)
    path.pop()
    return copied
  }
  const copy = (part: unknown): unknown => {
    if (part === null || typeof part === 'string' || typeof part === 'boolean' || Number.isFinite(part)) return part
    if (!Array.isArray(part) && !isPlainObject(part))
      return refuse(`is ${typeof part === 'number' ? part : kindOf(part)}`)
    const symbol = Object.getOwnPropertySymbols(part).find((key) =>
      Object.prototype.propertyIsEnumerable.call(part, key),
    )
    if (symbol) refuse(`has the key ${String(symbol)}`)
    if (Array.isArray(part)) {
      const items = Array.from(part, (item, index) => copyMember(index, item))
      const named = Object.keys(part)[part.length]
      return named === undefined ? items : refuse(`is an array with the named member ${quote(named)}`)
    }
    const present = Object.entries(part).filter(([, member]) => member !== undefined)
    return Object.fromEntries(present.map(([key, member]) => [key, copyMember(key, member)]))
  }
  return copy(value) as Value
}

/**
 * A deep copy for diagnostics. Unlike structuredClone it never throws: functions and instances of the app's own classes
 * are kept by reference. With `freeze`, the copied objects and arrays are frozen.
 */
export function snapshot<Value>(value: Value, freeze = false): Value {
  const copies = new Map<unknown, unknown>()
  const unfilled: [source: object, target: object][] = []
  const copy = (part: unknown): unknown => {
    if (typeof part !== 'object' || part === null) return part
    if (part instanceof Date || ArrayBuffer.isView(part)) return structuredClone(part)
    if (copies.has(part)) return copies.get(part)
    const target = emptyLike(part)
    if (!target) return part
    copies.set(part, target)
    unfilled.push([part, target])
    return target
  }
  const result = copy(value)
  for (const [source, target] of unfilled) {
    if (source instanceof Map && target instanceof Map) for (const [key, item] of source) target.set(key, copy(item))
    if (source instanceof Set && target instanceof Set) for (const item of source) target.add(copy(item))
    for (const [key, member] of Object.entries(source)) {
      Object.defineProperty(target, key, { value: copy(member), enumerable: true, writable: true, configurable: true })
    }
    if (freeze) Object.freeze(target)
  }
  return result as Value
}

function emptyLike(value: object): object | undefined {
  if (Array.isArray(value)) return []
  if (value instanceof Map) return new Map()
  if (value instanceof Set) return new Set()
  return isPlainObject(value) ? {} : undefined
}

/** Text that is equal for equal data, whatever the order of its keys. What JSON cannot hold is all alike. */
export function comparable(value: unknown): string {
  try {
    return canonicalJson(JSON.parse(JSON.stringify(value)))
  } catch {
    return ''
  }
}
