/** Reading the outline of JSON text without building its values. */

export const codeOf = (character: string): number => character.charCodeAt(0)
export const QUOTE = codeOf('"')
export const COMMA = codeOf(',')
export const COLON = codeOf(':')
export const OPEN_ARRAY = codeOf('[')
export const CLOSE_ARRAY = codeOf(']')
export const OPEN_OBJECT = codeOf('{')
export const CLOSE_OBJECT = codeOf('}')
const BACKSLASH = codeOf('\\')
const SPACE = codeOf(' ')

/** The offset just past the JSON string that opens at `start`, or the end of the text if it never closes. */
export function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0
    while (text.charCodeAt(quote - 1 - backslashes) === BACKSLASH) backslashes++
    if (backslashes % 2 === 0) return quote + 1
  }
  return text.length
}

export interface Outline {
  /** The offset just past its last character. */
  end: number
  /** `[[]]` has two. */
  levels: number
  /** Arrays and objects, itself included. */
  containers: number
  /** Array items and object fields, at every level. */
  members: number
}

/** Of the first array or object from `start` on. */
export function outlineOf(text: string, start = 0): Outline {
  let [depth, levels, containers, members] = [0, 0, 0, 0]
  let justOpened = false
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code <= SPACE) continue
    const closes = code === CLOSE_ARRAY || code === CLOSE_OBJECT
    if (code === COMMA || (justOpened && !closes)) members++
    justOpened = code === OPEN_ARRAY || code === OPEN_OBJECT
    if (justOpened) {
      containers++
      levels = Math.max(levels, ++depth)
    } else if (code === QUOTE) at = endOfString(text, at) - 1
    else if (closes && --depth <= 0) return { end: at + 1, levels, containers, members }
  }
  return { end: text.length, levels, containers, members }
}

/** `take` an array or object whole, `skip` it, or look `inside` it. */
export type Choice = 'take' | 'skip' | 'inside'

/** Where the arrays and objects lie that `choose` takes. It is given a field's name as written, or '' for an array's item. */
export function* findContainers(
  text: string,
  choose: (key: string, depth: number) => Choice,
): Generator<[start: number, end: number]> {
  let [depth, keyStart, keyEnd] = [0, 0, 0]
  let afterColon = false
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code <= SPACE) continue
    if (code === QUOTE) {
      keyStart = at + 1
      keyEnd = endOfString(text, at) - 1
      at = keyEnd
    } else if (code === OPEN_ARRAY || code === OPEN_OBJECT) {
      const choice = choose(afterColon ? text.slice(keyStart, keyEnd) : '', depth)
      const end = choice === 'inside' ? at + 1 : outlineOf(text, at).end
      if (choice === 'take') yield [at, end]
      if (choice === 'inside') depth++
      at = end - 1
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) depth--
    afterColon = code === COLON
  }
}
