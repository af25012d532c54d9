import type { JournalEvent, JournalPage } from '../../wire/runs.ts'
import { errorBodyOf } from '../http/answers.ts'
import type { Call } from '../http/route.ts'
import { readJournal } from './reads.ts'

/** Under the idle timeout of common proxies. A write is also the only way to learn that a client has gone. */
const KEEP_ALIVE_MS = 15_000
/** One read outlasts many keep-alives, so that a quiet stream leaves its run asleep. */
const READ_WAIT_MS = 600_000

type Entries = JournalPage & { ended: boolean }

const NO_NEWS: Entries = { events: [], has_more: false, ended: false }

const frame = (event: JournalEvent): string =>
  `id: ${event.seq}\nevent: ${event.kind}\ndata: ${JSON.stringify(event)}\n\n`

/** Server-sent events, read as fast as the client takes them. The stream closes once the run has ended. */
export async function streamJournal(
  call: Call,
  runId: string,
  firstAfter: number,
  values?: boolean,
): Promise<Response> {
  const gone = new AbortController()
  call.request.signal.addEventListener('abort', () => gone.abort())
  const caller = { ...call.caller, signal: gone.signal }
  const encoder = new TextEncoder()
  let after = firstAfter
  let reading: Promise<Entries> | undefined

  const nextPage = async (): Promise<Entries> => {
    const read = reading ?? readJournal(caller, runId, { after, values, waitMs: READ_WAIT_MS })
    const page = await new Promise<Entries>((resolve, reject) => {
      const cancelTimer = call.platform.setTimer(KEEP_ALIVE_MS, () => resolve(NO_NEWS))
      read.then(resolve, reject).finally(cancelTimer)
    })
    reading = page === NO_NEWS ? read : undefined
    return page
  }

  const send = (stream: ReadableStreamDefaultController, page: Entries): void => {
    stream.enqueue(encoder.encode(page.events.map(frame).join('') || ': keep-alive\n\n'))
    after = page.events.at(-1)?.seq ?? after
    if (page.ended && !page.has_more) stream.close()
  }

  // Read before the headers go, so that an unknown run is still a 404.
  const firstPage = await readJournal(caller, runId, { after, values })
  const events = new ReadableStream({
    start: (stream) => send(stream, firstPage),
    async pull(stream) {
      try {
        const page = await nextPage()
        await call.authorizeAgain()
        if (!gone.signal.aborted) send(stream, page)
      } catch (error) {
        if (gone.signal.aborted) return
        // A client resumes from its last id, and then gets this as a proper answer if it still holds.
        stream.enqueue(encoder.encode(`: ${JSON.stringify(errorBodyOf(call.platform, error))}\n\n`))
        stream.close()
        gone.abort()
      }
    },
    cancel: () => gone.abort(),
  })
  return new Response(events, {
    headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-cache, no-transform' },
  })
}
