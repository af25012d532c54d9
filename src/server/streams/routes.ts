import type { StreamPage } from '../../wire/runs.ts'
import { eventStream, type Frames, follower, frame, lastEventId, streamIsOver } from '../http/event-stream.ts'
import type { Handlers } from '../http/route.ts'
import { StreamReader } from './reader.ts'

/** How soon an `EventSource` comes back after the answer has closed. Its own default is some seconds. */
const RECONNECT = 'retry: 250\n\n'

export const streamHandlers = {
  readStream: {
    summary: 'Follow the chunks of a run and of the runs under it, as server-sent events',
    access: ['read'],
    limits: 'hides',
    tokens: ['stream'],
    async handle(call) {
      const { after, from_step: fromStep, follow = true } = call.query
      const resumedAt = lastEventId(call.request)
      const { caller, gone } = follower(call)
      const reader = new StreamReader(caller, call.params.run_id, {
        after: resumedAt === undefined ? after : Math.max(resumedAt, 0),
        fromStep,
      })
      const framesOf = ({ events, ended, last_id }: StreamPage): Frames => ({
        text:
          events.map((event) => frame(event.type, event, event.id)).join('') +
          // An `EventSource` that has seen no id would come back as a new reader, for ever.
          (ended ? frame('end', { status: ended }, events.length === 0 ? last_id : undefined) : ''),
        last: ended !== undefined || reader.isSpent,
      })
      const page = await reader.read()
      if (!follow) return page
      if (resumedAt !== undefined && page.ended && page.events.length === 0) return streamIsOver()
      const first = framesOf(page)
      return eventStream(call, gone, { ...first, text: RECONNECT + first.text }, () => reader.follow().then(framesOf))
    },
  },
} satisfies Partial<Handlers>
