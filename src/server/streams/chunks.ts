import { Refusal } from '../../common/errors.ts'
import { checkValueSize, jsonBytes } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { MAX_CHUNK_BYTES } from '../../wire/streams.ts'

export function checkChunks(chunks: Json[]): void {
  for (const [index, chunk] of chunks.entries()) {
    const bytes = jsonBytes(chunk)
    if (bytes <= MAX_CHUNK_BYTES) continue
    const field = `chunks[${index}]`
    const message = `${field} is ${bytes} bytes; the limit is ${MAX_CHUNK_BYTES} (1 MiB). Write it as several chunks.`
    throw new Refusal('payload_too_large', message, { field })
  }
  checkValueSize('chunks', chunks)
}
