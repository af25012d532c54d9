/** Parsing a request or a message between objects, with the users' values in a long one left packed. */
import { Refusal } from './errors.ts'
import { type Choice, outlineOf } from './json-scan.ts'
import { MAX_MEMBERS } from './limits.ts'
import { detached, forgetParsed, pack, parseAround } from './packed.ts'

const LONG_MESSAGE_CHARS = 64 * 1024
/** Such a message needs the room, and parsing the cached values again costs about as much as the message does. */
const CLEARS_CACHE_CHARS = 2 * 1024 * 1024
const VALUE_FIELDS = new Set(['input', 'output', 'payload', 'checkpoint', 'state', 'details', 'chunks', 'attributes'])

/** A definition's `body` has fields of those names too, but all of it is read, and a plan relies on its parts' identity. */
function chooseValues(key: string): Choice {
  if (key === 'body') return 'skip'
  return VALUE_FIELDS.has(key) ? 'take' : 'inside'
}

function read<Value>(text: string, ownText: (part: string) => string, parseRest = JSON.parse): Value {
  if (text.length < LONG_MESSAGE_CHARS) return JSON.parse(text)
  if (text.length >= CLEARS_CACHE_CHARS) forgetParsed()
  return parseAround(text, chooseValues, (part) => pack(ownText(part)), parseRest)
}

/** For text that the engine wrote. */
export function readMessage<Message>(text: string): Message {
  return read(text, detached)
}

/** For text from outside. Each value is parsed by itself, to check it and make it compact, and then let go. */
export function readRequest<Request>(text: string): Request {
  return read(text, (part) => JSON.stringify(parseWithinLimit(part)), parseWithinLimit)
}

/** `JSON.parse` that refuses text which might not fit in memory once it is parsed. */
export const parseWithinLimit: typeof JSON.parse = (text, reviver) => {
  const members = text.length > MAX_MEMBERS ? outlineOf(text).members : 0
  if (members <= MAX_MEMBERS) return JSON.parse(text, reviver)
  const found = `The JSON has ${members} array items and object fields in one part`
  const limit = `the limit is ${MAX_MEMBERS}, which is as many as fit in a value of 4 MiB`
  throw new Refusal('payload_too_large', `${found}; ${limit}. Store the data elsewhere and pass its key.`)
}
