/**
 * The steps that may need undoing, in the order they ended. Each entry also links to the one before it within every
 * container around it, so that a branch or an item finds its own without reading the rest.
 */
import { parentOf, ROOT, type Step } from '../../definition/plan.ts'
import { frameOf } from '../state/lookup.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { Outcome, Undone } from '../state/types/steps.ts'

/** The containers that hold the step, outermost first, without the run's root sequence. */
export function containersAround(step: Step): Step[] {
  const parent = parentOf(step)
  return parent && parent.key !== ROOT ? [...containersAround(parent), parent] : []
}

export function addToUndoList(run: RunRecords, step: Step, { status, inDoubt, undone }: Outcome): void {
  if (!step.position.compensation || undone || (status !== 'succeeded' && !inDoubt)) return
  const lastUndo = run.undo.length
  const containers = containersAround(step)
  const previous = containers.map((container) => frameOf(run, container).lastUndo ?? null)
  for (const holder of [...containers, step]) run.frames.set(holder.key, { ...frameOf(run, holder), lastUndo })
  run.undo.push({ key: step.key, previous: previous.length > 0 ? previous : undefined })
}

export const hasStepsToUndo = ({ undo, undone }: RunRecords): boolean => undo.length > undone.length

/** Whether the step's compensation has been dealt with, however that went. */
export function isDealtWith(run: RunRecords, key: string): boolean {
  run.memo.undone ??= new Set(Array.from(run.undone, (undone) => undone.key))
  return run.memo.undone.has(key)
}

export function addToUndone(run: RunRecords, compensation: Step, result: Omit<Undone, 'key' | 'node' | 'by'>): void {
  const { key } = parentOf(compensation) as Step
  run.undone.push({ key, node: compensation.node.id, by: compensation.key, ...result })
  run.memo.undone?.add(key)
}
