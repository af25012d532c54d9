import { holds } from '../../definition/guard.ts'
import { memberOf } from '../../definition/plan.ts'
import type { SwitchNode } from '../../definition/types.ts'
import type { NodeBehaviour } from '../context.ts'
import { endStep } from '../frames.ts'
import { scopeAt } from '../scope.ts'
import { hasMore } from '../state/frame-index.ts'
import { branchOf, closeContainer, containerBehaviour, hasLiveMembers, openContainer, openMember } from './container.ts'
import { progressOf } from './decide.ts'
import { outputOfLast } from './sequence.ts'

export const switchNode: NodeBehaviour<SwitchNode> = {
  ...containerBehaviour,

  open(tx, step) {
    const chosen = step.node.branches.findIndex(
      ({ when }, index) => !when || holds(when, scopeAt(tx.run, memberOf(step, index))),
    )
    if (chosen < 0) endStep(tx, step, { status: 'skipped' })
    else openContainer(tx, step, 1, { last: chosen })
  },

  advance(tx, step, frame) {
    if (hasMore(frame)) openMember(tx, step, { index: progressOf(frame).last })
    else if (!hasLiveMembers(tx.run, step)) closeContainer(tx, step)
  },

  expose: (run, step, state) => ({ ...outputOfLast(run, step, state), branch: () => branchOf(step, state) ?? null }),
}
