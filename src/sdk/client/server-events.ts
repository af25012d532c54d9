import { createParser, type EventSourceMessage } from 'eventsource-parser'

/** An answer's server-sent events. A broken connection ends them just as a closed one does. */
export async function* serverEventsOf(response: Response, signal?: AbortSignal): AsyncGenerator<EventSourceMessage> {
  const reader = response.body?.getReader()
  if (!reader) return
  const close = (): void => void reader.cancel().catch(() => undefined)
  const parsed: EventSourceMessage[] = []
  const parser = createParser({ onEvent: (event) => parsed.push(event) })
  const decoder = new TextDecoder()
  signal?.addEventListener('abort', close)
  try {
    while (!signal?.aborted) {
      const chunk = await reader.read().catch(() => undefined)
      if (!chunk || chunk.done) return
      parser.feed(decoder.decode(chunk.value, { stream: true }))
      yield* parsed.splice(0)
    }
  } finally {
    signal?.removeEventListener('abort', close)
    close()
  }
}
