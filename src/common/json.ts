import { Refusal } from './errors.ts'
import type { Json, JsonObject } from './json-types.ts'
import { MAX_NESTING, MAX_VALUE_BYTES } from './limits.ts'
import { outlineOfPacked, packedOf, unpack } from './packed.ts'

const NOT_ASCII = /[\u0080-\uffff]/
const NOT_WRITTEN_AS_ONE_BYTE = /[^ !#-[\]-~]/
const encoder = new TextEncoder()

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function utf8Bytes(text: string): number {
  return NOT_ASCII.test(text) ? encoder.encode(text).length : text.length
}

/** The UTF-8 size of the compact JSON. It stops reading once past `limit`, and then answers some larger number. */
export function jsonBytes(value: unknown, limit = Number.POSITIVE_INFINITY): number {
  if (typeof value === 'string') {
    return NOT_WRITTEN_AS_ONE_BYTE.test(value) ? utf8Bytes(JSON.stringify(value)) : value.length + 2
  }
  if (typeof value !== 'object' || value === null) return String(value ?? null).length
  const packed = packedOf(value)
  if (packed) return utf8Bytes(packed.text)
  // The opening bracket; each member then brings the comma or the bracket that follows it.
  let bytes = 1
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && bytes <= limit; index++) {
      bytes += jsonBytes(value[index], limit - bytes) + 1
    }
  } else {
    for (const key of Object.keys(value)) {
      if (bytes > limit) break
      const member = (value as JsonObject)[key]
      if (member !== undefined) bytes += jsonBytes(key) + jsonBytes(member, limit - bytes) + 2
    }
  }
  return Math.max(bytes, 2)
}

/** Size as JSON Schema counts it: code points, items or members. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') return value.replace(/[\ud800-\udbff][\udc00-\udfff]/g, '.').length
  return Array.isArray(value) ? value.length : Object.keys(value ?? {}).length
}

/** Compact JSON with sorted keys: RFC 8785, except that a lone surrogate is escaped where the RFC refuses it. */
export function canonicalJson(given: unknown): string {
  const value = unpack(given)
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`
  if (!isObject(value)) return JSON.stringify(value ?? null)
  const keys = Object.keys(value).filter((key) => value[key] !== undefined)
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`)
  return `{${members.join(',')}}`
}

/** Compares sizes before members, so a huge or lazily loaded value is read no further than the other one goes. */
export function jsonEqual(left: Json | undefined, right: Json | undefined): boolean {
  if (Array.isArray(left)) {
    if (!Array.isArray(right) || left.length !== right.length) return false
    for (let index = 0; index < left.length; index++) if (!jsonEqual(left[index], right[index])) return false
    return true
  }
  if (!isObject(left) || !isObject(right)) return left === right
  const keys = Object.keys(left)
  if (keys.length !== Object.keys(right).length) return false
  return keys.every((key) => Object.hasOwn(right, key) && jsonEqual(left[key], right[key]))
}

/** Assignment would take `__proto__` for the prototype. */
export function setMember(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true })
}

/** Well-formed text of at most `maxChars` UTF-16 units, which ends in an ellipsis if it was cut. */
export function clip(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text.toWellFormed()
  const kept = text.slice(0, Math.max(0, maxChars - 1)).replace(/[\ud800-\udbff]$/, '')
  return `${kept.toWellFormed()}…`
}

/** A value as an error message shows it: short, and with no container spelled out. */
export function describeValue(value: unknown): string {
  if (Array.isArray(value)) return 'an array'
  if (isObject(value)) return 'an object'
  return typeof value === 'string' ? JSON.stringify(clip(value, 120)) : String(value)
}

export function checkValueSize(field: string, value: unknown): void {
  const bytes = jsonBytes(value)
  if (bytes <= MAX_VALUE_BYTES) return
  const advice = 'Store the data elsewhere and pass its key.'
  const message = `${field} is ${bytes} bytes; the limit is ${MAX_VALUE_BYTES} (4 MiB). ${advice}`
  throw new Refusal('payload_too_large', message, { field })
}

/** Whether arrays and objects go more than `levels` deep. `[[]]` has two levels. */
function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  if (levels === 0) return true
  const packed = packedOf(value)
  if (packed) return outlineOfPacked(packed).levels > levels
  const members = Array.isArray(value) ? value : Object.values(value)
  return members.some((member) => nestsDeeperThan(member, levels - 1))
}

export const TOO_DEEP = `is nested deeper than the limit of ${MAX_NESTING} levels`

export function checkNesting(field: string, value: unknown): void {
  if (nestsDeeperThan(value, MAX_NESTING)) throw new Refusal('bad_request', `${field} ${TOO_DEEP}.`, { field })
}
