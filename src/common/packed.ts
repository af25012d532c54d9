/**
 * Parsed JSON takes up to twelve times the memory of its text, and most large values are only passed on. So a large
 * array or object stays *packed*: a read-only stand-in that holds the text, and parses it only when a member is read.
 * Code that knows nothing of this still reads it correctly. `writeJson` copies the text without parsing it.
 */
import { LRUCache } from 'lru-cache'
import { type Choice, findContainers, type Outline, outlineOf } from './json-scan.ts'

/** Anything shorter is parsed at once. */
export const PACKED_CHARS = 4_096
/** The large members of a packed value are packed in turn, this many levels down. Each level is a copy of the text. */
const PACKED_LEVELS = 2
const MIB = 1024 * 1024
const PARSED_CACHE_BYTES = 36 * MIB
/** The largest value still leaves room for the small ones that are read along with it. */
const MOST_CHARGED_BYTES = 28 * MIB

export interface Packed {
  /** Compact JSON. */
  readonly text: string
  readonly id: number
  readonly level: number
  outline?: Outline
}

const packs = new WeakMap<object, Packed>()
/** By id, so that the cache keeps no text alive. */
const parsed = /* @__PURE__ */ new LRUCache<number, object>({ maxSize: PARSED_CACHE_BYTES })
let lastId = 0
let parsedChars = 0
/** While `writeJson` runs, it takes each packed value's text and answers with what to write in its place. */
let placeholderFor: ((text: string) => string) | undefined

/** `text` must be compact JSON, and no slice of a longer string, which it would keep alive. */
export function pack<Value>(text: string, level = 0): Value {
  if (text.length < PACKED_CHARS || (text[0] !== '[' && text[0] !== '{')) return JSON.parse(text)
  const packed: Packed = { text, id: ++lastId, level }
  const readOnly = (): boolean => false
  const standIn = new Proxy<object>(text[0] === '[' ? [] : {}, {
    get(_, key) {
      if (placeholderFor && key === 'toJSON') return () => placeholderFor?.(text)
      return Reflect.get(parse(packed), key)
    },
    has: (_, key) => Reflect.has(parse(packed), key),
    ownKeys: () => Reflect.ownKeys(parse(packed)),
    getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(parse(packed), key),
    set: readOnly,
    defineProperty: readOnly,
    deleteProperty: readOnly,
  })
  packs.set(standIn, packed)
  return standIn as Value
}

export function packedOf(value: unknown): Packed | undefined {
  return typeof value === 'object' && value !== null ? packs.get(value) : undefined
}

export function outlineOfPacked(packed: Packed): Outline {
  packed.outline ??= outlineOf(packed.text)
  return packed.outline
}

/** The array or object itself, for code that reads many of its members. Those may be packed still. */
export function unpack<Value>(value: Value): Value {
  const packed = packedOf(value)
  return packed ? (parse(packed) as Value) : value
}

/** Makes room for other work. */
export const forgetParsed = (): void => parsed.clear()

/** How much text this isolate has parsed for readers of packed values. */
export const unpackedChars = (): number => parsedChars

/** About how much memory JSON text takes once it is parsed. */
export function parsedSize(text: string, { containers, members } = outlineOf(text)): number {
  return text.length + 6 * members + 24 * containers
}

/** `JSON.stringify`, with no parsing of packed values. */
export function writeJson(value: unknown): string {
  const outer = placeholderFor
  const texts: string[] = []
  let mark = ''
  placeholderFor = (text) => {
    texts.push(text)
    // Random, so that no data can hold it.
    mark ||= crypto.randomUUID()
    return mark
  }
  try {
    const text = JSON.stringify(value)
    return mark ? text.split(`"${mark}"`).reduce((whole, part, index) => whole + texts[index - 1] + part) : text
  } finally {
    placeholderFor = outer
  }
}

/** Parses `text`, but hands the long arrays and objects that `choose` takes to `keep`, and puts its answers in their places. */
export function parseAround<Value>(
  text: string,
  choose: (key: string, depth: number) => Choice,
  keep: (part: string) => unknown,
  parseRest: typeof JSON.parse = JSON.parse,
): Value {
  const kept: unknown[] = []
  let mark = ''
  let rest = ''
  let copiedTo = 0
  for (const [start, end] of findContainers(text, choose)) {
    if (end - start < PACKED_CHARS) continue
    mark ||= crypto.randomUUID()
    rest += `${text.slice(copiedTo, start)}"${mark}${kept.push(keep(text.slice(start, end))) - 1}"`
    copiedTo = end
  }
  if (kept.length === 0) return parseRest(text)
  return parseRest(rest + text.slice(copiedTo), (_, value) =>
    typeof value === 'string' && value.startsWith(mark) ? kept[Number(value.slice(mark.length))] : value,
  )
}

/** A slice of a string keeps all of that string alive. This copy does not. */
export const detached = (slice: string): string => structuredClone(slice)

const takeMembers = (_: string, depth: number): Choice => (depth === 0 ? 'inside' : 'take')

function parse(packed: Packed): object {
  const { text, id, level } = packed
  const known = parsed.get(id)
  if (known) return known
  parsedChars += text.length
  let size = text.length
  const makeRoomAndParse: typeof JSON.parse = (rest, reviver) => {
    const outline = rest === text ? outlineOfPacked(packed) : outlineOf(rest)
    size = Math.min(text.length - rest.length + parsedSize(rest, outline), MOST_CHARGED_BYTES)
    // Before parsing, or the old and the new would be in memory together.
    while (parsed.calculatedSize + size > PARSED_CACHE_BYTES) parsed.pop()
    return JSON.parse(rest, reviver)
  }
  const value: object =
    level < PACKED_LEVELS
      ? parseAround(text, takeMembers, (part) => pack(detached(part), level + 1), makeRoomAndParse)
      : makeRoomAndParse(text)
  parsed.set(id, value, { size })
  return value
}
