/** Parsing a request or a message between objects, with the users' values in a long one left packed. */
import { Refusal } from './errors.ts'
import { type Choice, outlineOf } from './json-scan.ts'
import { FULL_ANSWER_BYTES, MAX_MEMBERS } from './limits.ts'
import { detached, forgetParsed, pack, parseAround } from './packed.ts'

const LONG_MESSAGE_CHARS = 64 * 1024
const VALUE_FIELDS = new Set(['input', 'output', 'payload', 'checkpoint', 'state', 'details', 'chunks'])

/** A definition's `body` has fields of those names too, but all of it is read, and a plan relies on its parts' identity. */
function chooseValues(key: string): Choice {
  if (key === 'body') return 'skip'
  return VALUE_FIELDS.has(key) ? 'take' : 'inside'
}

/** For text that the engine wrote. */
export function readMessage<Message>(text: string): Message {
  if (text.length < LONG_MESSAGE_CHARS) return JSON.parse(text)
  return parseAround(text, chooseValues, (part) => pack(detached(part)))
}

/** For text from outside. Each value is parsed by itself, to check it and make it compact, and then let go. */
export function readRequest<Request>(text: string): Request {
  if (text.length < LONG_MESSAGE_CHARS) return JSON.parse(text)
  if (text.length > FULL_ANSWER_BYTES) forgetParsed()
  return parseAround(text, chooseValues, (part) => pack(JSON.stringify(parseWithinLimit(part))), parseWithinLimit)
}

/** `JSON.parse` that refuses text which might not fit in memory once it is parsed. */
export const parseWithinLimit: typeof JSON.parse = (text, reviver) => {
  const members = text.length > MAX_MEMBERS ? outlineOf(text).members : 0
  if (members <= MAX_MEMBERS) return JSON.parse(text, reviver)
  const found = `The JSON has ${members} array items and object fields in one part`
  const limit = `the limit is ${MAX_MEMBERS}, which is as many as fit in a value of 4 MiB`
  throw new Refusal('payload_too_large', `${found}; ${limit}. Store the data elsewhere and pass its key.`)
}
