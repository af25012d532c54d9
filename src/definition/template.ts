import { RenderError } from '../common/errors.ts'
import type { FieldPath } from '../common/field-path.ts'
import { clip, describeValue, isObject, jsonBytes, setMember, TOO_DEEP, utf8Bytes } from '../common/json.ts'
import type { Json, JsonObject } from '../common/json-types.ts'
import { MAX_KEY_BYTES, MAX_NESTING, MAX_VALUE_BYTES } from '../common/limits.ts'
import { outlineOfPacked, PACKED_CHARS, pack, packedOf, writeJson } from '../common/packed.ts'
import { parseTemplate, type Reference } from './parse-template.ts'
import { follow } from './path.ts'
import type { Scope, Template } from './types.ts'

/** Fills in a template. The result shares nothing with the scope but packed values, and is packed itself if it is large. */
export function render(template: Template, scope: Scope): Json {
  return new Rendering(scope, false).whole(template)
}

/** Like `render`, but a reference that is null or missing is an error. */
export function renderStrict(template: Template, scope: Scope): Json {
  return new Rendering(scope, true).whole(template)
}

export function renderKey(template: Template, scope: Scope): string {
  return keyText(renderStrict(template, scope))
}

/** Keys compare as text, so 123 is the same key as "123". */
export function keyText(value: Json): string {
  if (typeof value === 'object' || value === '') {
    const found = value === '' ? 'empty' : describeValue(value)
    throw new RenderError(`The key is ${found}; it must be a number, a boolean or text that is not empty.`)
  }
  const text = String(value)
  const bytes = utf8Bytes(text)
  if (bytes > MAX_KEY_BYTES) throw new RenderError(`The key is ${bytes} bytes; the limit is ${MAX_KEY_BYTES}.`)
  return text
}

/** The first operand that is neither null nor missing, or else the last. It is not copied. */
export function readReference({ operands }: Reference, scope: Scope): Json | undefined {
  let value: Json | undefined
  for (const operand of operands) value ??= 'path' in operand ? follow(scope, operand.path) : operand.literal
  return value
}

/** Counts bytes as it copies, so it stops at the size limit however much more the scope could give. */
class Rendering {
  private readonly scope: Scope
  private readonly strict: boolean
  private bytes = 0
  private current: Reference | undefined

  constructor(scope: Scope, strict: boolean) {
    this.scope = scope
    this.strict = strict
  }

  whole(template: Template): Json {
    const value = this.build(template, 0, true)
    const staysAsItIs = this.bytes < PACKED_CHARS || typeof value !== 'object' || packedOf(value)
    return staysAsItIs ? value : pack(writeJson(value))
  }

  /** Strings are expanded only while `isTemplate`: data is never rendered again. */
  private build(value: Json, depth: number, isTemplate: boolean): Json {
    if (isTemplate && typeof value === 'string' && value.includes('${')) return this.expand(value, depth)
    if (typeof value !== 'object' || value === null) {
      this.spend(jsonBytes(value))
      return value
    }
    const packed = isTemplate ? undefined : packedOf(value)
    if (depth + (packed ? outlineOfPacked(packed).levels : 1) > MAX_NESTING)
      throw new RenderError(`The rendered value ${TOO_DEEP}${this.whereabouts()}.`)
    this.spend(packed ? jsonBytes(value) : 2)
    if (packed) return value
    if (Array.isArray(value)) {
      // An array that grows by `push` keeps spare room: for a pair, eight times what it needs.
      const items = new Array<Json>(value.length)
      for (let index = 0; index < items.length; index++) {
        if (index > 0) this.spend(1)
        items[index] = this.build(value[index] ?? null, depth + 1, isTemplate)
      }
      return items
    }
    const object: JsonObject = {}
    let punctuation = 1
    for (const key of Object.keys(value)) {
      const member = value[key]
      if (member === undefined) continue
      this.spend(jsonBytes(key) + punctuation)
      punctuation = 2
      setMember(object, key, this.build(member, depth + 1, isTemplate))
    }
    return object
  }

  private expand(text: string, depth: number): Json {
    const parts = parseTemplate(text)
    const [first] = parts
    if (parts.length === 1 && typeof first === 'object') return this.build(this.resolve(first) ?? null, depth, false)
    const before = this.bytes
    let joined = ''
    for (const part of parts) {
      joined += typeof part === 'string' ? part : this.textOf(part)
      // Characters are a floor on bytes. The exact size, with escapes, is taken once from the whole.
      this.bytes = before
      this.spend(joined.length)
    }
    this.bytes = before
    return this.build(joined, depth, false)
  }

  private textOf(reference: Reference): string {
    const value = this.resolve(reference)
    if (typeof value === 'string') return value
    if (value === null) return ''
    if (value !== undefined) return writeJson(this.build(value, 0, false))
    const last = reference.operands.at(-1)
    if (last && 'path' in last && isExpectedToBeMissing(this.scope, last.path)) return ''
    throw new RenderError(`${spell(reference)} is missing. If it is optional, give it a fallback with ?? "".`)
  }

  private resolve(reference: Reference): Json | undefined {
    this.current = reference
    const value = readReference(reference, this.scope)
    if (this.strict && (value === undefined || value === null)) {
      throw new RenderError(
        `${spell(reference)} is ${value === null ? 'null' : 'missing'}, and a value is needed here.`,
      )
    }
    return value
  }

  private spend(bytes: number): void {
    this.bytes += bytes
    if (this.bytes <= MAX_VALUE_BYTES) return
    const size = `at least ${this.bytes} bytes${this.whereabouts()}; the limit is ${MAX_VALUE_BYTES} (4 MiB)`
    throw new RenderError(`The rendered value is ${size}. Read only the part you need, or pass a key to the data.`)
  }

  private whereabouts(): string {
    return this.current ? ` after reading ${spell(this.current)}` : ''
  }
}

function spell({ source }: Reference): string {
  return `\${${clip(source, 300)}}`
}

/** True for anything in a step or branch that did not succeed, and for the `error` of one that did. */
function isExpectedToBeMissing(scope: Scope, path: FieldPath): boolean {
  if (path[0] !== 'steps') return false
  let result = follow(scope, path.slice(0, 2))
  let inOutput = false
  // A branch is reached as steps.<id>.<branch> or as steps.<id>.output.<branch>, and may have branches of its own.
  for (const segment of path.slice(2)) {
    if (segment === 'output' && !inOutput) {
      inOutput = true
      continue
    }
    if (segment === 'error' && !inOutput) return true
    const branch = segment === 'output' || segment === 'error' ? undefined : follow(result, [segment])
    if (!isObject(branch)) break
    result = branch
  }
  return follow(result, ['status']) !== 'succeeded'
}
