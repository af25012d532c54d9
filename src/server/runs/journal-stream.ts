import { eventStream, type Frames, follower, frame, streamIsOver } from '../http/event-stream.ts'
import type { Call } from '../http/route.ts'
import { progressOfEntry } from '../tokens/views.ts'
import { readJournal } from './reads.ts'

/** One read outlasts many keep-alives, so that a quiet stream leaves its run asleep. */
const READ_WAIT_MS = 600_000

/** The stream closes once the run has ended. */
export async function streamJournal(
  call: Call,
  runId: string,
  firstAfter: number,
  values?: boolean,
): Promise<Response> {
  const { caller, gone } = follower(call)
  let after = firstAfter
  const read = async (waitMs: number): Promise<Frames> => {
    const { events, ended, has_more } = await readJournal(caller, runId, { after, values, waitMs })
    after = events.at(-1)?.seq ?? after
    const shown = call.token ? events.map(progressOfEntry) : events
    return { text: shown.map((event) => frame(event.kind, event, event.seq)).join(''), last: ended && !has_more }
  }
  const first = await read(0)
  return first.last && !first.text ? streamIsOver() : eventStream(call, gone, first, () => read(READ_WAIT_MS))
}
