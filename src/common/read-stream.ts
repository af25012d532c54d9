/**
 * Reads to the end, or until more than `maxBytes` have come. Then it answers with their count, and unlocks the stream.
 * `pace` is told the count after each chunk, and may hold up the next.
 */
export async function readUpTo(
  stream: ReadableStream<Uint8Array> | null,
  maxBytes: number,
  pace?: (size: number) => Promise<void>,
): Promise<Uint8Array | number> {
  const reader = stream?.getReader()
  const chunks: Uint8Array[] = []
  let size = 0
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    size += chunk.value.length
    if (size > maxBytes) {
      reader?.releaseLock()
      return size
    }
    chunks.push(chunk.value)
    await pace?.(size)
  }
  const bytes = new Uint8Array(size)
  let offset = 0
  for (const chunk of chunks) {
    bytes.set(chunk, offset)
    offset += chunk.length
  }
  return bytes
}
