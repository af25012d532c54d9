/** What `parallel`, `foreach` and `loop` share: opening members, halting and joining. */

import { expected } from '../../common/invariant.ts'
import { clip } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import type { ContainerNode } from '../../definition/types.ts'
import { endStep, failure, MAX_MESSAGE_CHARS, updateStep } from '../outcomes.ts'
import { memberAt } from '../plan.ts'
import type { RunState } from '../state/run-state.ts'
import type { Outcome, Progress } from '../state/types.ts'
import { newSpanId, record, type Transition } from '../transition.ts'
import { openMember, passOver } from './member.ts'
import { steerChild } from './subworkflow.ts'
import { dropAttempt } from './task.ts'

export function openContainer(tx: Transition, node: ContainerNode, total: number): void {
  updateStep(tx.run, node.id, { span: newSpanId(tx), members: { total, opened: 0, ended: 0, failed: 0, bytes: 0 } })
}

export function progressOf(run: RunState, node: ContainerNode): Progress {
  return expected(run.steps.get(node.id)?.members, `the progress of ${node.id}`)
}

export function mayOpen(run: RunState, node: ContainerNode): boolean {
  const { opened, total, halted } = progressOf(run, node)
  return opened < total && !halted && !run.head.ending && !run.head.draining
}

/** Returns the member's input: `null` if it was passed over, and nothing if it could not be rendered. */
export function openNext(tx: Transition, container: ContainerNode, own?: Outcome): Json | undefined {
  const progress = progressOf(tx.run, container)
  const index = progress.opened
  const { node, key } = memberAt(container, index)
  const place = { key, node: node.id, index, own }
  updateStep(tx.run, container.id, { members: { ...progress, opened: index + 1 } })
  return passOver(tx, node, place) ? null : openMember(tx, node, place)
}

/** Ends the container once its last member has. After a halt, that is the last one that a worker holds. */
export function join(tx: Transition, node: ContainerNode): void {
  const { run } = tx
  if (progressOf(run, node).halted) windDown(tx)
  const { opened, ended, total, halted } = progressOf(run, node)
  if (ended === opened && (halted || opened === total)) closeContainer(tx, node)
}

/** Gives up what no worker holds, and asks children to do the same. */
export function windDown(tx: Transition): void {
  const { attempts, index, children } = tx.run
  if (attempts.size > index.held) {
    for (const attempt of attempts.values()) if (attempt.status === 'pending') dropAttempt(tx, attempt)
  }
  // All are told together, so the first stands for the rest.
  if (children.values().next().value?.stop) return
  for (const child of children.values()) steerChild(tx, child, 'drain')
}

/** `own` is a failure of the container itself, to which its own `on_error` applies. */
export function closeContainer(tx: Transition, node: ContainerNode, own?: Outcome): void {
  const { run } = tx
  const progress = progressOf(run, node)
  const outcome = own ?? joinedOutcome(run, progress)
  run.members(node.id).seal()
  endStep(tx, node.id, outcome, progress.halted === true || (own !== undefined && node.on_error !== 'continue'))
  const { ended, failed } = progress
  record(tx, 'container_ended', { step_key: node.id, status: outcome.status, members: ended, failed })
}

function joinedOutcome(run: RunState, { failure: first, failed, ended, halted }: Progress): Outcome {
  if (!first) return { status: 'succeeded' }
  if (halted) return { status: 'failed', error: first.error }
  const error = run.values.get(first.error)
  const message = clip(`${failed} of ${ended} failed; ${first.key}: ${error.message}`, MAX_MESSAGE_CHARS)
  return failure(run, { class: error.class, message })
}
