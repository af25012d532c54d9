import { checkValueSize } from '../../common/json.ts'
import { checkedEvent } from '../http/inputs.ts'
import type { Handlers } from '../http/route.ts'
import { signalRun } from '../runs/signals.ts'
import { checkGranted } from '../tokens/run-tokens.ts'
import { publishEvent } from './publish.ts'

export const eventHandlers = {
  publishEvent: {
    summary: 'Send an event to whichever run waits for this name and key',
    access: ['execute'],
    handle: ({ caller, project, body }) => publishEvent(caller, checkedEvent(body, project)),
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
