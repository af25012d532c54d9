import { createParser, type EventSourceMessage } from 'eventsource-parser'
import { KEEP_ALIVE_MS } from '../../wire/streams.ts'
import type { Connection } from './connection.ts'

/** An answer's server-sent events. A connection that breaks or goes silent ends them just as a closed one does. */
export async function* serverEventsOf(
  connection: Connection,
  response: Response,
  signal?: AbortSignal,
): AsyncGenerator<EventSourceMessage> {
  const reader = response.body?.getReader()
  if (!reader) return
  const close = (): void => void reader.cancel().catch(() => undefined)
  const parsed: EventSourceMessage[] = []
  const parser = createParser({ onEvent: (event) => parsed.push(event) })
  const decoder = new TextDecoder()
  signal?.addEventListener('abort', close)
  try {
    while (!signal?.aborted) {
      const cancelTimer = connection.limitWait(KEEP_ALIVE_MS, close)
      const chunk = await reader.read().catch(() => undefined)
      cancelTimer()
      if (!chunk || chunk.done) return
      parser.feed(decoder.decode(chunk.value, { stream: true }))
      yield* parsed.splice(0)
    }
  } finally {
    signal?.removeEventListener('abort', close)
    close()
  }
}
