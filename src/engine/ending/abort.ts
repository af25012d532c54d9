/** Ends a run whose transitions throw. It renders nothing and asks no node, since either may be what throws. */
import { rememberCharge } from '../attempts/charges.ts'
import { returnSlot } from '../attempts/slots.ts'
import { requestEnd, type Transition } from '../context.ts'
import { stopChild } from '../nodes/subworkflow.ts'
import { failure, stopError } from '../outcomes.ts'
import { sealMade } from '../rerun/made-steps.ts'
import { isLive } from '../state/frame-index.ts'
import { archiveMade } from '../state/made-steps.ts'
import type { Stop } from '../state/types/run.ts'
import { finish } from './ending.ts'
import { compensationOfEntry } from './undo.ts'
import { addToUndone, isDealtWith } from './undo-list.ts'

export function abort(tx: Transition, stop: Stop): void {
  const { run } = tx
  if (run.ended) return
  requestEnd(tx, { status: 'cancelled', code: 'cancelled' })
  const { error } = failure(run, stopError(run))
  for (const [key, frame] of run.frames.entries()) {
    if (!isLive(frame)) continue
    const { wait, dueAt: until = 0 } = frame
    for (const event of wait?.key ? wait.events : []) {
      if (wait)
        tx.effects.push({ type: 'wait', action: 'close', waitId: key, event, key: wait.key, from: wait.from, until })
    }
    const attempt = run.attempts.get(key)
    const child = run.children.get(key)
    const ended = frame.undoing
      ? {}
      : ({ status: 'failed', error, origin: attempt?.origin, unknown: attempt?.lease && true } as const)
    run.frames.set(key, {
      ...frame,
      ...ended,
      ...(child && { lineage: [child.runId] }),
      endedAt: tx.now,
      dueAt: undefined,
      wait: undefined,
      undoing: undefined,
    })
  }
  for (const [key, frame] of [...run.frames.entries()])
    if (frame.code) archiveMade(run, run.step(key), { ...frame, stopped: true })
  for (const { key, code } of run.attempts.values()) {
    const frame = run.frames.get(key)
    if (frame && !code) run.frames.set(key, { ...frame, made: sealMade(run, key) })
  }
  for (const live of run.attempts.values()) {
    rememberCharge(tx, live)
    returnSlot(tx, live)
  }
  for (const { key, attempt, span, createdAt, code } of [...run.attempts.values()]) {
    run.attempts.delete(key)
    tx.journal.push({ ended: { key, attempt, span, createdAt, code, status: 'failed', error } })
  }
  for (const child of run.children.values()) stopChild(tx, child, stop === 'drain' ? 'cancel' : stop)
  const notRun = failure(run, {
    class: 'cancelled',
    message: 'the run was set aside, so this compensation was not run',
  })
  for (let position = run.undo.length - 1; position >= 0; position--) {
    if (!isDealtWith(run, run.undo.at(position)?.key ?? ''))
      addToUndone(run, compensationOfEntry(run, position), { error: notRun.error })
  }
  finish(tx)
}
