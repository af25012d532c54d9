import { createParser } from 'eventsource-parser'
import type { JournalEvent } from '../../wire/runs.ts'
import { sleep } from '../runtime.ts'
import type { CallOptions, Connection } from './connection.ts'

export interface WatchOptions extends CallOptions {
  /** The `seq` of the last entry that you have seen. Default -1: from the beginning. */
  after?: number
  /** `false` leaves out the steps' outputs. */
  values?: boolean
}

/** A broken connection ends the entries just as a closed one does. */
async function* entriesOf(response: Response, signal?: AbortSignal): AsyncGenerator<JournalEvent> {
  const reader = response.body?.getReader()
  if (!reader) return
  const close = (): void => void reader.cancel().catch(() => undefined)
  const parsed: JournalEvent[] = []
  const parser = createParser({
    onEvent({ id, data }) {
      if (id !== undefined) parsed.push(JSON.parse(data))
    },
  })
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

export async function* watchRun(
  connection: Connection,
  runId: string,
  { after = -1, values, signal }: WatchOptions,
): AsyncGenerator<JournalEvent, void> {
  const call = { signal, params: { run_id: runId }, query: { values }, patient: () => connection.reached }
  let hadEnded = false
  for (let emptyStreams = 0; ; ) {
    const headers = { accept: 'text/event-stream', ...(after >= 0 && { 'last-event-id': String(after) }) }
    emptyStreams++
    for await (const entry of entriesOf(await connection.stream('readJournal', call, headers), signal)) {
      emptyStreams = 0
      after = entry.seq
      yield entry
      if (entry.kind === 'run_ended') return
    }
    signal?.throwIfAborted()
    if (emptyStreams === 0) continue
    // A watch that begins past `run_ended` never meets it.
    if (hadEnded) return
    const { run } = await connection.call('getRun', { ...call, query: { limit: 1, values: false } })
    hadEnded = run.status !== 'running'
    if (!hadEnded) await sleep(connection.runtime, connection.backoffMs(emptyStreams), signal)
  }
}
