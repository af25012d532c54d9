import { timestamp } from '../../common/time.ts'
import { readInstant } from '../../definition/instant.ts'
import { renderStrict } from '../../definition/template.ts'
import type { SleepNode, SleepUntilNode } from '../../definition/types.ts'
import { finishStep, updateStep } from '../outcomes.ts'
import { scopeAt } from '../scope.ts'
import type { Outcome, Place, Step } from '../state/types.ts'
import { newSpanId, record, type Transition } from '../transition.ts'

export function openSleep(tx: Transition, node: SleepNode | SleepUntilNode, place: Place): void {
  const dueAt =
    node.kind === 'sleep'
      ? tx.now + node.ms
      : readInstant(renderStrict(node.at, scopeAt(tx.run, place)), node.time_zone)
  updateStep(tx.run, node.id, { dueAt, span: newSpanId(tx) })
  record(tx, 'run_waiting', { step_key: node.id, attempt: 0, reason: 'sleep', until: timestamp(dueAt) })
}

/** Ends a sleep or a wait. */
export function resume(tx: Transition, id: string, step: Step, outcome: Outcome): void {
  record(tx, 'run_resumed', { step_key: id, attempt: 0 })
  finishStep(tx, { key: id, node: id }, outcome, { span: step.span, createdAt: step.startedAt })
}
