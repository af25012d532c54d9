import type { StreamEvent } from '../../wire/runs.ts'
import { sleep } from '../runtime.ts'
import type { CallOptions, Connection } from './connection.ts'
import { serverEventsOf } from './server-events.ts'

export interface StreamOptions extends CallOptions {
  /** The `id` of the last event that you have seen. Default: from the beginning. */
  after?: number
  /** Begin at the first event of this step or of one inside it: `turns[41]`, or `turns[-1]` for the newest round. */
  fromStep?: string
  /** `false` stops after what is stored now. Default: go on until the run has ended. */
  follow?: boolean
}

export async function* readStream(
  connection: Connection,
  runId: string,
  { after, fromStep, follow = true, signal }: StreamOptions,
): AsyncGenerator<StreamEvent, void> {
  const call = { signal, params: { run_id: runId }, patient: () => follow && connection.reached }
  for (let more = !follow; more; ) {
    const page = await connection.call('readStream', { ...call, query: { after, from_step: fromStep, follow } })
    yield* page.events
    after = page.last_id
    more = page.has_more
  }
  for (let emptyAnswers = 1; follow; emptyAnswers++) {
    const query = { after, from_step: fromStep }
    const response = await connection.stream('readStream', { ...call, query }, { accept: 'text/event-stream' })
    for await (const { event, data } of serverEventsOf(connection, response, signal)) {
      if (event === 'end') return
      const read: StreamEvent = JSON.parse(data)
      emptyAnswers = 0
      after = read.id
      yield read
    }
    signal?.throwIfAborted()
    if (emptyAnswers > 0) await sleep(connection.runtime, connection.backoffMs(emptyAnswers), signal)
  }
}

/** The chunks among these events that no later `reset` has made void. */
export function validChunks(events: readonly StreamEvent[]): StreamEvent[] {
  const reset = new Set<string>()
  const kept = events.toReversed().filter(({ type, run_id, step_key }) => {
    if (type === 'reset') reset.add(`${run_id} ${step_key}`)
    return !reset.has(`${run_id} ${step_key}`)
  })
  return kept.reverse()
}
