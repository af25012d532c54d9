import type { StreamPage } from '../../wire/runs.ts'
import { eventStream, type Frames, follower, frame, lastEventId } from '../http/event-stream.ts'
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
      const framesOf = ({ events, ended }: StreamPage): Frames => ({
        text:
          events.map((event) => frame(event.type, event, event.id)).join('') +
          (ended ? frame('end', { status: ended }) : ''),
        last: ended !== undefined || reader.isSpent,
      })
      const page = await reader.read()
      if (!follow) return page
      // An `EventSource` reconnects whenever the answer closes, until it is answered 204.
      if (resumedAt !== undefined && page.ended && page.events.length === 0) return new Response(null, { status: 204 })
      const first = framesOf(page)
      return eventStream(call, gone, { ...first, text: RECONNECT + first.text }, () => reader.follow().then(framesOf))
    },
  },
} satisfies Partial<Handlers>
