import type { JournalEvent } from '../../wire/runs.ts'
import { sleep } from '../runtime.ts'
import type { CallOptions, Connection } from './connection.ts'
import { serverEventsOf } from './server-events.ts'

export interface WatchOptions extends CallOptions {
  /** The `seq` of the last entry that you have seen. Default -1: from the beginning. */
  after?: number
  /** `false` leaves out the steps' outputs. */
  values?: boolean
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
    const response = await connection.stream('readJournal', call, headers)
    for await (const { data } of serverEventsOf(connection, response, signal)) {
      const entry: JournalEvent = JSON.parse(data)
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
