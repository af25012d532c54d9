import type { Json } from '../common/json-types.ts'
import { cancelByEvent, cancelRuleFor } from './cancel-on.ts'
import { currentWait, endWait, tellMailboxes } from './constructs/wait.ts'
import type { Transition } from './transition.ts'

/** An event that a mailbox has reserved for one wait of one run. */
export interface Delivery {
  runId: string
  waitId: string
  event: string
  uid: string
  payload: Json
}

/** Both answers are final and a repeat gets the same one, so the mailbox can act on whichever reaches it. */
export function receiveEvent(tx: Transition, { waitId, event, uid, payload }: Delivery): 'taken' | 'refused' {
  const { run } = tx
  const rule = cancelRuleFor(run, waitId)
  if ((rule ? run.head.cancelledBy : run.steps.get(waitId)?.tookEvent) === uid) return 'taken'
  if (run.head.ending) return 'refused'
  if (rule) {
    run.head.cancelledBy = uid
    cancelByEvent(tx, rule)
    return 'taken'
  }
  if (currentWait(run)?.node.id !== waitId) return 'refused'
  tellMailboxes(tx, 'close', uid)
  endWait(tx, event, run.values.put(payload), uid)
  return 'taken'
}
