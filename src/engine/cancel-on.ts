import { END_OF_TIME } from '../common/time.ts'
import { renderKey } from '../definition/template.ts'
import type { CancelOn } from '../definition/types.ts'
import { postWait } from './constructs/wait.ts'
import { scopeAfter } from './scope.ts'
import type { RunState } from './state/run-state.ts'
import { requestEnd, type Transition } from './transition.ts'

const listenerId = (index: number): string => `cancel_on[${index}]`

export function tellCancelListeners(tx: Transition, action: 'open' | 'close'): void {
  const { run } = tx
  for (const [index, { event, key }] of (run.plan.body.cancel_on ?? []).entries()) {
    postWait(tx, {
      type: 'wait',
      action,
      waitId: listenerId(index),
      event,
      key: renderKey(key, scopeAfter(run, 0)),
      from: run.spec.createdAt,
      until: END_OF_TIME,
      listener: true,
      took: run.head.cancelledBy,
    })
  }
}

export function cancelRuleFor(run: RunState, waitId: string): CancelOn | undefined {
  return run.plan.body.cancel_on?.find((_, index) => listenerId(index) === waitId)
}

export function cancelByEvent(tx: Transition, rule: CancelOn): void {
  const error = `cancelled by the event ${rule.event}`
  requestEnd(tx, { status: 'cancelled', code: 'cancelled', error, abandon: rule.compensate === false })
}
