/** What a run tells its children and its parent. */
import { expected } from '../../common/invariant.ts'
import { ROOT } from '../../definition/plan.ts'
import { governs } from '../ceilings.ts'
import type { RunState } from '../context.ts'
import type { ParentControl } from '../controls.ts'
import { unusedSignals } from '../events/signals.ts'
import type { ChildEnd } from '../nodes/subworkflow.ts'
import { hasNoFailedItems } from '../rerun/failed-items.ts'
import { heldAboveChild } from '../run-slot.ts'
import { inputAt } from '../scope.ts'
import type { Start } from '../start.ts'
import { isUnderCeilings } from '../state/attempt-rules.ts'
import type { Child } from '../state/types/run.ts'
import { bytesOf, load } from '../state/values.ts'
import { tagsOf } from '../tags.ts'
import { notUndone } from './run.ts'

export function childStartOf(
  run: RunState,
  child: Child,
  steering: ParentControl,
): Pick<Start, 'input' | 'correlation' | 'tags' | 'priority' | 'fairnessKey' | 'retry' | 'child'> {
  const { spec, values } = run
  const { key, span, retry } = child
  return {
    input: inputAt(run, run.step(key)),
    correlation: spec.correlation,
    tags: tagsOf(run),
    priority: child.priority ?? spec.priority,
    fairnessKey: spec.fairnessKey,
    retry: retry && { runId: retry.runId, options: values.get(retry.options) },
    child: {
      parent: { runId: spec.id, key, span },
      root: spec.root,
      depth: spec.depth + 1,
      traceId: spec.traceId,
      caller: spec.caller,
      governed: governs(run, child) || undefined,
      budgets: isUnderCeilings(run.plan, child)
        ? spec.budgets
        : spec.budgets?.map((budget) => ({ ...budget, chargeOnly: true })),
      heldAbove: heldAboveChild(run),
      steering,
      signals: (child.signals ?? []).map((signal) => ({ ...signal, payload: values.get(signal.payload) })),
    },
  }
}

/** About how large `endOf` would be. It loads nothing. */
export function bytesOfEnd(run: RunState): number {
  const output = run.frames.get(ROOT)?.output
  return [...run.signals.values()].reduce((sum, { payload }) => sum + bytesOf(payload), bytesOf(output))
}

export function endOf(run: RunState): ChildEnd {
  const { steps, cost, unpriced, descendants } = run.head
  const { status, error } = expected(run.head.ending, 'the ending')
  const output = status === 'succeeded' ? load(run.values, run.frames.get(ROOT)?.output) : undefined
  return {
    status,
    error,
    steps,
    cost,
    unpriced,
    runs: descendants + 1,
    signals: unusedSignals(run),
    notUndone: notUndone(run),
    noFailedItems: (status === 'succeeded' && hasNoFailedItems(run)) || undefined,
    output,
  }
}
