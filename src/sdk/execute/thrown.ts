/** A bounded JSON copy of whatever a body throws. */
import { clip, setMember } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'

const MAX_TEXT_CHARS = 4_000
const MAX_TOTAL_CHARS = 32_000
const MAX_MEMBERS = 40
const MAX_DEPTH = 8

/** Read by name, since they are seldom enumerable. They come first, so that other members cannot crowd them out. */
const ERROR_MEMBERS = ['name', 'message', 'code', 'status', 'stack', 'cause', 'errors']
/** HTTP clients hang the whole request on their errors, with its keys and its prompt. */
const REQUEST_MEMBER = /^(_.*|config|request|req|options|requestBodyValues)$/
const SECRET_MEMBER = /authorization|cookie|password|secret|credential|api[-_]?key|token$/i

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

function isError(value: object): boolean {
  return value instanceof Error || Object.prototype.toString.call(value) === '[object Error]'
}

class Copier {
  readonly #seen = new Set<object>()
  #charsLeft = MAX_TOTAL_CHARS

  members(source: object, depth: number): JsonObject {
    this.#seen.add(source)
    const copy: JsonObject = {}
    for (const key of new Set([...ERROR_MEMBERS, ...Object.keys(source).slice(0, MAX_MEMBERS)])) {
      if (REQUEST_MEMBER.test(key) || this.#charsLeft <= 0) continue
      const value = this.#member(source, key, depth)
      if (value !== undefined) setMember(copy, this.#text(key), value)
    }
    return copy
  }

  #member(source: object, key: string, depth: number): Json | undefined {
    try {
      const value: unknown = Reflect.get(source, key)
      if (value === undefined || typeof value === 'function') return undefined
      return SECRET_MEMBER.test(key) ? '[redacted]' : this.#value(value, depth + 1, key === 'cause')
    } catch {
      return '[unreadable]'
    }
  }

  #value(value: unknown, depth: number, isCause = false): Json {
    this.#charsLeft -= 8
    if (this.#charsLeft <= 0) return '[left out]'
    if (value == null || typeof value === 'boolean' || Number.isFinite(value)) return (value ?? null) as Json
    if (typeof value !== 'object' || value instanceof URL) return this.#text(String(value))
    if (value instanceof Date) return value.toJSON()
    if (this.#seen.has(value)) return '[shown above]'
    if (depth > MAX_DEPTH) return '[left out]'
    if (Array.isArray(value)) return value.slice(0, MAX_MEMBERS).map((item) => this.#value(item, depth + 1))
    // Any other instance is a socket, a client or a buffer: large, and no part of the reason.
    const isData = isCause || isPlain(value) || isError(value) || value instanceof Response
    return isData ? this.members(value, depth) : `[${this.#text(value.constructor.name)}]`
  }

  #text(text: string): string {
    const kept = clip(text, MAX_TEXT_CHARS)
    this.#charsLeft -= kept.length
    return kept
  }
}

/** Its name, stack, code, causes and other members. The message is left to the error that this goes with. */
export function describeThrown(thrown: unknown): JsonObject | undefined {
  if (typeof thrown !== 'object' || thrown === null) return undefined
  const members = new Copier().members(thrown, 0)
  if (typeof members.message === 'string') delete members.message
  return members
}
