/** Dates, bytes and URLs, which models and tools hand over and JSON has no form for. */
import { DefaultGeneratedFile } from 'ai'
import { isPlainObject } from '../agent/copies.ts'

/** A member of the user's that is named like a tag gains a `$`. */
const TAG = /^\$+(date|bytes|url)$/

// The AI SDK's file converts in both directions, on every runtime.
const fileOf = (data: Uint8Array | string) => new DefaultGeneratedFile({ data, mediaType: '' })

export const base64Of = (data: Uint8Array | string): string => fileOf(data).base64

function mapMembers(object: object, map: (name: string, value: unknown) => [string, unknown]): object {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => map(name, value)))
}

/** What JSON cannot hold even so, such as a cycle, is left as it is for the step to refuse by name. */
export function encode(value: unknown, around: readonly unknown[] = []): unknown {
  if (value instanceof Date && value.toJSON() !== null) return { $date: value.toJSON() }
  if (value instanceof Uint8Array) return { $bytes: base64Of(value) }
  if (value instanceof URL) return { $url: value.href }
  if (around.includes(value)) return value
  if (Array.isArray(value)) return value.map((item) => encode(item, [...around, value]))
  if (!isPlainObject(value)) return value
  return mapMembers(value, (name, member) => [TAG.test(name) ? `$${name}` : name, encode(member, [...around, value])])
}

export function decode(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(decode)
  if (!isPlainObject(value)) return value
  if (typeof value.$date === 'string') return new Date(value.$date)
  if (typeof value.$bytes === 'string') return fileOf(value.$bytes).uint8Array
  if (typeof value.$url === 'string') return new URL(value.$url)
  return mapMembers(value, (name, member) => [TAG.test(name) ? name.slice(1) : name, decode(member)])
}
