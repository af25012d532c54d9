/** Lists of a model's parts or a page's chunks, which share the form of their deltas. */

interface Delta {
  type: string
  id?: string
  delta?: string
  providerMetadata?: unknown
}

/** Adds a part to the list. A delta that continues the one before becomes one with it. */
export function appendJoined<Part extends Delta>(parts: Part[], part: Part): void {
  const last = parts.at(-1)
  if (last?.delta !== undefined && last.type === part.type && last.id === part.id && !last.providerMetadata)
    parts[parts.length - 1] = { ...part, delta: last.delta + part.delta }
  else parts.push(part)
}

export function streamOf<Part>(parts: readonly Part[]): ReadableStream<Part> {
  return new ReadableStream({
    start(controller) {
      for (const part of parts) controller.enqueue(part)
      controller.close()
    },
  })
}
