/** What an operator, or a parent, can tell a run to do. */
import { steerChild } from './constructs/subworkflow.ts'
import type { Stop } from './state/types.ts'
import { record, requestEnd, type Transition } from './transition.ts'

export interface Steering {
  revision: number
  paused: boolean
  stop?: Stop
}

export function stopRun(tx: Transition, stop: Stop): void {
  const { head } = tx.run
  if (tx.run.ended) return
  if (stop === 'drain') head.draining = true
  else requestEnd(tx, { status: 'cancelled', code: 'cancelled' })
  if (stop === 'abandon' && head.ending) head.ending = { ...head.ending, abandon: true }
}

export function setPaused(tx: Transition, paused: boolean): void {
  const { run } = tx
  if (run.ended || paused === (run.head.paused ?? false)) return
  run.head.paused = paused || undefined
  record(tx, paused ? 'run_paused' : 'run_unpaused')
  for (const child of run.children.values()) steerChild(tx, child)
}

/** A pause and a resume can overtake each other; a stop counts whenever it comes. */
export function steer(tx: Transition, { revision, paused, stop }: Steering): void {
  const { head } = tx.run
  if (tx.run.ended) return
  if (revision > (head.steered ?? 0)) {
    head.steered = revision
    setPaused(tx, paused)
  }
  if (stop) stopRun(tx, stop)
}

/** The run holds a concurrency slot now. */
export function admit(tx: Transition): void {
  const { run } = tx
  if (run.head.phase !== 'queued') return
  run.head.phase = 'walking'
  run.outbox.delete('slot')
}
