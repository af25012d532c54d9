import { checkValueSize } from '../../common/json.ts'
import { checkedEvent } from '../http/inputs.ts'
import type { Handlers } from '../http/route.ts'
import { signalRun } from '../runs/signals.ts'
import { checkGranted } from '../tokens/run-tokens.ts'
import { deleteParkedEvent, getParkedEvent, listParkedEvents } from './parked.ts'
import { publishEvent } from './publish.ts'

export const eventHandlers = {
  publishEvent: {
    summary: 'Send an event to whichever run waits for this name and key',
    access: ['execute'],
    handle: ({ caller, project, body }) => publishEvent(caller, checkedEvent(body, project)),
  },
  listParkedEvents: {
    summary: 'List the events that no run has taken yet',
    access: ['read'],
    handle: ({ platform, project, query }) => listParkedEvents(platform, project, query),
  },
  getParkedEvent: {
    summary: 'Read a parked event with its payload',
    access: ['read'],
    handle: ({ platform, project, params }) => getParkedEvent(platform, project, params.parked_id),
  },
  deleteParkedEvent: {
    summary: 'Delete a parked event, so that no run takes it',
    access: ['execute'],
    handle: async ({ platform, project, params }) => ({
      deleted: await deleteParkedEvent(platform, project, params.parked_id),
    }),
  },
  signalRun: {
    summary: 'Send an event to one run',
    access: ['execute'],
    limits: 'hides',
    tokens: ['signal'],
    handle({ caller, params, body, token }) {
      if (token) checkGranted(token, `signal:${body.event}`)
      if (body.payload !== undefined) checkValueSize('payload', body.payload)
      return signalRun(caller, params.run_id, body)
    },
  },
} satisfies Partial<Handlers>
