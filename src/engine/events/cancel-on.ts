import { END_OF_TIME } from '../../common/time.ts'
import { renderKey } from '../../definition/template.ts'
import type { CancelOn } from '../../definition/types.ts'
import { type RunState, requestEnd, type Transition } from '../context.ts'
import { scopeAtStart } from '../scope.ts'

const listenerId = (index: number): string => `cancel_on[${index}]`

export function cancelOnKeys(run: RunState): { event: string; key: string }[] {
  return (run.plan.body.cancel_on ?? []).map(({ event, key }) => ({ event, key: renderKey(key, scopeAtStart(run)) }))
}

export function announceCancelOn({ run, effects }: Transition, action: 'open' | 'close'): void {
  // The keys are those of the last input, which is not known yet.
  if (run.head.phase === 'debouncing') return
  for (const [index, address] of cancelOnKeys(run).entries()) {
    const period = { from: run.head.debounce?.lastAt ?? run.spec.createdAt, until: END_OF_TIME }
    effects.push({
      type: 'wait',
      action,
      waitId: listenerId(index),
      ...address,
      ...period,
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
