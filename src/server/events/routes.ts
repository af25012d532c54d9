import { checkValueSize } from '../../common/json.ts'
import { checkedEvent } from '../http/inputs.ts'
import { route } from '../http/route.ts'
import { signalRun } from '../runs/signals.ts'
import { publishEvent } from './publish.ts'

export const eventRoutes = [
  route({
    name: 'publishEvent',
    method: 'POST',
    path: '/events',
    summary: 'Send an event to whichever run waits for this name and key',
    access: ['execute'],
    body: 'EventRequest',
    answer: 'EventReceipt',
    handle: ({ caller, project, body }) => publishEvent(caller, checkedEvent(body, project)),
  }),
  route({
    name: 'signalRun',
    method: 'POST',
    path: '/runs/:run_id/signal',
    summary: 'Send an event to one run',
    access: ['execute'],
    limits: 'hides',
    body: 'SignalRequest',
    answer: 'EventReceipt',
    handle({ caller, params, body }) {
      if (body.payload !== undefined) checkValueSize('payload', body.payload)
      return signalRun(caller, params.run_id, body)
    },
  }),
]
