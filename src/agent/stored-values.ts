/** Dates, bytes and URLs, which models and tools hand over and JSON has no form for. */
import { fromBase64, toBase64 } from '../common/base64.ts'
import { isPlainObject } from './copies.ts'

/** A member of the user's that is named like a tag gains a `$`. */
const TAG = /^\$+(date|bytes|url)$/

/** Text is taken to be base64 already. */
export function base64Of(data: Uint8Array | string): string {
  return typeof data === 'string' ? data : toBase64(data)
}

function mapMembers(object: object, map: (name: string, value: unknown) => [string, unknown]): object {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => map(name, value)))
}

/**
 * What JSON cannot hold even so, such as a cycle, is left as it is for the caller to refuse by name. With `exact`, so is
 * what would come back as its base class, such as a Buffer.
 */
export function encode(value: unknown, exact = false, around: readonly unknown[] = []): unknown {
  const tagged = taggedForm(value)
  if (tagged) return exact && ![Date, Uint8Array, URL].some((type) => type === value?.constructor) ? value : tagged
  if (around.includes(value)) return value
  const inner = (member: unknown): unknown => encode(member, exact, [...around, value])
  if (Array.isArray(value)) return value.map(inner)
  if (!isPlainObject(value)) return value
  return mapMembers(value, (name, member) => [TAG.test(name) ? `$${name}` : name, inner(member)])
}

function taggedForm(value: unknown): object | undefined {
  if (value instanceof Date && value.toJSON() !== null) return { $date: value.toJSON() }
  if (value instanceof Uint8Array) return { $bytes: base64Of(value) }
  return value instanceof URL ? { $url: value.href } : undefined
}

export function decode(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(decode)
  if (!isPlainObject(value)) return value
  if (typeof value.$date === 'string') return new Date(value.$date)
  if (typeof value.$bytes === 'string') return fromBase64(value.$bytes)
  if (typeof value.$url === 'string') return new URL(value.$url)
  return mapMembers(value, (name, member) => [TAG.test(name) ? name.slice(1) : name, decode(member)])
}
