/** What a chat's page and its workflow say to each other, beside the AI SDK's own chunks. */
import type { UIMessage } from 'ai'
import { isObject, jsonBytes } from '../../common/json.ts'
import { MAX_CHUNK_BYTES } from '../../wire/streams.ts'

export const MESSAGE_EVENT = 'message'
export const STOP_EVENT = 'stop'

/** The chunk that begins a turn. The AI SDK's `finish` ends it. */
export interface UserChunk {
  type: 'user-message'
  message: UIMessage
}

/** So that it fits in a chunk. */
const MAX_MESSAGE_BYTES = MAX_CHUNK_BYTES - 1_024

function userPartOf(part: unknown): UIMessage['parts'][number] {
  const { type, text, url, mediaType, filename } = isObject(part) ? part : ({} as Record<string, unknown>)
  if (type === 'text' && typeof text === 'string') return { type, text }
  if (type === 'file' && typeof url === 'string' && URL.canParse(url) && typeof mediaType === 'string')
    return { type, url, mediaType, ...(typeof filename === 'string' && { filename }) }
  throw new TypeError("each part of a user's message must be a text, or a file with a url and a mediaType")
}

/** A message comes from a browser, so only what a user may say is kept: no other role, tool result or provider option. */
export function userMessageOf(given: unknown): UIMessage {
  const { id, role, parts, metadata } = isObject(given) ? given : ({} as Record<string, unknown>)
  if (typeof id !== 'string' || role !== 'user' || !Array.isArray(parts) || parts.length === 0)
    throw new TypeError('a message needs an id, the role "user" and at least one part')
  const message: UIMessage = { id, role, parts: parts.map(userPartOf), ...(metadata !== undefined && { metadata }) }
  const bytes = jsonBytes(message)
  if (bytes > MAX_MESSAGE_BYTES)
    throw new RangeError(`the message is ${bytes} bytes; the limit is ${MAX_MESSAGE_BYTES}. Send a file by its URL.`)
  return message
}
