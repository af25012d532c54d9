/** Answering with server-sent events, read as fast as the client takes them. */
import { refusalAt } from '../../common/field-path.ts'
import { writeJson } from '../../common/packed.ts'
import { KEEP_ALIVE_MS } from '../../wire/streams.ts'
import type { Caller } from '../platform/caller.ts'
import { errorBodyOf } from './answers.ts'
import type { Call } from './route.ts'

export interface Frames {
  text: string
  /** The answer closes after these. */
  last: boolean
}

const NO_NEWS: Frames = { text: '', last: false }

/** JSON holds no line break, so no data can end its frame or begin another. */
export function frame(event: string, data: unknown, id?: number): string {
  return `${id === undefined ? '' : `id: ${id}\n`}event: ${event}\ndata: ${writeJson(data)}\n\n`
}

export function lastEventId({ headers }: Request): number | undefined {
  const text = headers.get('last-event-id')
  if (!text) return undefined
  if (!/^(?:-1|\d{1,15})$/.test(text)) throw refusalAt(['Last-Event-ID'], 'must be the id of an event of this stream')
  return Number(text)
}

/** An `EventSource` connects again whenever an answer closes, until it gets this. */
export const streamIsOver = (): Response => new Response(null, { status: 204 })

/** The caller, with a signal that also aborts when the answer is over or cancelled. */
export function follower(call: Call): { caller: Caller & { signal: AbortSignal }; gone: AbortController } {
  const gone = new AbortController()
  call.request.signal.addEventListener('abort', () => gone.abort())
  return { caller: { ...call.caller, signal: gone.signal }, gone }
}

/** Read `first` before the headers go, so that a refusal still has its status. `next` may take as long as it likes. */
export function eventStream(call: Call, gone: AbortController, first: Frames, next: () => Promise<Frames>): Response {
  const encoder = new TextEncoder()
  let reading: Promise<Frames> | undefined

  const nextOrNoNews = async (): Promise<Frames> => {
    const read = reading ?? next()
    const frames = await new Promise<Frames>((resolve, reject) => {
      const cancelTimer = call.platform.setTimer(KEEP_ALIVE_MS, () => resolve(NO_NEWS))
      read.then(resolve, reject).finally(cancelTimer)
    })
    reading = frames === NO_NEWS ? read : undefined
    return frames
  }

  const send = (stream: ReadableStreamDefaultController, { text, last }: Frames): void => {
    stream.enqueue(encoder.encode(text || ': keep-alive\n\n'))
    if (!last) return
    stream.close()
    gone.abort()
  }

  const events = new ReadableStream({
    start: (stream) => send(stream, first),
    async pull(stream) {
      try {
        const frames = await nextOrNoNews()
        await call.authorizeAgain()
        if (!gone.signal.aborted) send(stream, frames)
      } catch (error) {
        if (gone.signal.aborted) return
        // A client resumes from its last id, and then gets this as a proper answer if it still holds.
        send(stream, { text: `: ${JSON.stringify(errorBodyOf(call.platform, error))}\n\n`, last: true })
      }
    },
    cancel: () => gone.abort(),
  })
  return new Response(events, {
    headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-cache, no-transform' },
  })
}
