import { RenderError } from '../../common/errors.ts'
import { timestamp } from '../../common/time.ts'
import { holds } from '../../definition/guard.ts'
import type { LoopNode } from '../../definition/types.ts'
import { failure, updateStep } from '../outcomes.ts'
import { memberAt } from '../plan.ts'
import { keptFor } from '../retry/import.ts'
import { scopeAt } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import type { Outcome } from '../state/types.ts'
import { isSpent, record, type Transition } from '../transition.ts'
import { closeContainer, join, mayOpen, openNext, progressOf } from './container.ts'

export function driveLoop(tx: Transition, node: LoopNode): void {
  while (isReadyForRound(tx, node)) {
    if (isSpent(tx)) updateStep(tx.run, node.id, { dueAt: tx.now + 1 })
    else openNext(tx, node, latestRound(tx.run, node))
  }
  if (progressOf(tx.run, node).halted) join(tx, node)
}

function isReadyForRound(tx: Transition, node: LoopNode): boolean {
  const { opened, ended, halted, checked = 0 } = progressOf(tx.run, node)
  if (halted || ended < opened) return false
  if (checked < ended && checkRound(tx, node) === 'over') return false
  return tx.run.current?.dueAt === undefined && mayOpen(tx.run, node)
}

function latestRound(run: RunState, node: LoopNode): Outcome | undefined {
  const rounds = run.members(node.id)
  const latest = rounds.at(rounds.length - 1)
  return latest && { status: latest.status, output: latest.output, error: latest.error }
}

function checkRound(tx: Transition, node: LoopNode): 'over' | 'again' {
  const { run } = tx
  const progress = progressOf(run, node)
  const place = { key: node.id, node: node.body.id, index: progress.ended - 1, own: latestRound(run, node) }
  let satisfied: boolean
  try {
    satisfied = node.until !== undefined && holds(node.until, scopeAt(run, place))
  } catch (error) {
    if (!(error instanceof RenderError)) throw error
    closeContainer(tx, node, failure(run, { class: 'invalid_input', message: `until: ${error.message}` }))
    return 'over'
  }
  if (satisfied || progress.ended === progress.total) {
    const message = `${node.id} reached max_iterations (${progress.total}) and its until never held`
    const fails = !satisfied && node.on_max === 'fail'
    if (node.until && !satisfied) updateStep(run, node.id, { exhausted: true })
    closeContainer(tx, node, fails ? failure(run, { class: 'fatal', message }) : undefined)
    return 'over'
  }
  const nextIsKept = keptFor(run, memberAt(node, progress.ended).key)?.outcome !== undefined
  const dueAt = node.interval_ms && !nextIsKept ? tx.now + node.interval_ms : undefined
  updateStep(run, node.id, { dueAt, members: { ...progress, checked: progress.ended } })
  if (dueAt) record(tx, 'run_waiting', { step_key: node.id, attempt: 0, reason: 'interval', until: timestamp(dueAt) })
  return 'again'
}
